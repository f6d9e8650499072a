"""What forecog knows about one column of a cohort."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Modality = Literal["demographics", "genetics", "cognitive", "mri", "radiomics", "pet", "csf", "other", "context"]
"""`context` measures (site, phase, field strength, race, ethnicity) serve audits, and are inputs only if named."""

Kind = Literal["continuous", "whole", "category"]


@dataclass(frozen=True)
class Measure:
    """A column that can be an input. Categories are held as text, and everything else as float64."""

    name: str
    label: str
    modality: Modality = "other"
    kind: Kind = "continuous"
    unit: str = ""
    low: float | None = None
    """Values outside `low` to `high` are impossible."""
    high: float | None = None
    score: bool = False
    """A test score, whose range is the test's own rather than a limit of what is plausible."""
    worse: Literal["low", "high"] | None = None
    categories: tuple[str, ...] = ()
    constant: bool = False
    """Fixed for a person, like sex or APOE4."""
    tests: tuple[str, ...] = ()
    """The tests that it is taken or composed from: `("ravlt",)`, or `("adas", "mmse", "logical_memory", ...)`."""
    source: str = ""
    """What made it, where that changes its scale: `freesurfer`, `forecog:<fingerprint>`, a CSF assay."""
    aliases: tuple[str, ...] = ()

    @property
    def is_volume(self) -> bool:
        return self.modality == "mri" and self.unit == "ml"
