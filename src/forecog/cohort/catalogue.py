"""The measures that forecog knows by name, with the units and ranges that every layout lands in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

Modality = Literal[
    "demographics", "genetics", "cognitive", "mri", "radiomics", "pet", "csf", "plasma", "other", "context"
]
"""`context` measures (site, phase, field strength, race, ethnicity) serve audits, and are inputs only if named."""

Kind = Literal["continuous", "whole", "category"]

_GRADES = {
    "apoe4": (0, 1, 2),
    "cdr_global": (0, 0.5, 1, 2, 3),
    "cdr_sb": tuple(half / 2 for half in range(37)),
}


@dataclass(frozen=True)
class Measure:
    """A column that can be an input. Categories are held as text, and everything else as float64."""

    name: str
    """The name of the column in a cohort's visits."""
    label: str
    """What reports and the page call it."""
    modality: Modality = "other"
    kind: Kind = "continuous"
    unit: str = ""
    low: float | None = None
    """Values outside `low` to `high` are impossible."""
    high: float | None = None
    score: bool = False
    """Whether it is a test score, whose range is the test's own rather than a limit of what is plausible."""
    worse: Literal["low", "high"] | None = None
    """Which end of the range goes with disease, if either does."""
    categories: tuple[str, ...] = ()
    constant: bool = False
    """Whether it is fixed for a person, like sex or APOE4."""
    tests: tuple[str, ...] = ()
    """The tests that it is taken or composed from: `("ravlt",)`, or `("adas", "mmse", "logical_memory", ...)`."""
    source: str = ""
    """What made it, where that changes its scale: `freesurfer`, `forecog:<fingerprint>`, a CSF assay."""
    aliases: tuple[str, ...] = ()
    """Other names under which a table may hold it."""

    @property
    def is_volume(self) -> bool:
        """Whether it is the volume of a part of the head."""
        return self.modality == "mri" and self.unit == "ml"

    @property
    def describes_person(self) -> bool:
        """Whether it is known without examining anyone, so that it is no sign of a visit."""
        return self.modality in ("demographics", "genetics", "context")

    @property
    def possible_values(self) -> tuple[float, ...]:
        """The only numbers that it can be, such as the grades of a scale. Empty if it can be any in its range."""
        is_yes_or_no = (self.kind, self.low, self.high) == ("whole", 0, 1)
        return (0, 1) if is_yes_or_no else _GRADES.get(self.name, ())


def _score(
    name: str, label: str, low: float, high: float, worse: Any, test: str, *aliases: str, **more: Any
) -> Measure:
    defaults: dict[str, Any] = {"kind": "whole", "unit": "points", "score": True, "tests": (test,) if test else ()}
    return Measure(name, label, "cognitive", low=low, high=high, worse=worse, aliases=aliases, **defaults | more)


def _composite(name: str, label: str, test: str, alias: str) -> Measure:
    tests = ("adas", "logical_memory", "mmse", test)
    return Measure(name, label, "cognitive", unit="z", low=-100, high=30, worse="low", tests=tests, aliases=(alias,))


def _everyday_cognition() -> Iterator[Measure]:
    domains = {"memory": "Mem", "language": "Lang", "visuospatial": "Visspat", "planning": "Plan"}
    domains |= {"organisation": "Organ", "attention": "Divatt", "total": "Total"}
    for rater, prefix in (("self", "EcogPt"), ("partner", "EcogSP")):
        for domain, suffix in domains.items():
            label = f"ECog {domain} ({rater})"
            yield _score(f"ecog_{rater}_{domain}", label, 1, 4, "high", "ecog", prefix + suffix, kind="continuous")


def _volume(name: str, label: str, low: float, high: float, worse: Any, *aliases: str) -> Measure:
    return Measure(name, label, "mri", unit="ml", low=low, high=high, worse=worse, aliases=aliases)


def _uptake(name: str, label: str, worse: Any, *aliases: str, high: float = 5) -> Measure:
    return Measure(name, label, "pet", unit="SUVR", low=0.1, high=high, worse=worse, aliases=aliases)


def _protein(name: str, label: str, low: float, high: float, worse: Any, *aliases: str) -> Measure:
    return Measure(name, label, "csf", unit="pg/ml", low=low, high=high, worse=worse, aliases=aliases)


def _plasma(name: str, label: str, high: float, *aliases: str) -> Measure:
    return Measure(name, label, "plasma", unit="pg/ml", low=0, high=high, worse="high", aliases=aliases)


def _context(name: str, label: str, *aliases: str, constant: bool = False) -> Measure:
    return Measure(name, label, "context", "category", constant=constant, aliases=aliases)


_MARITAL_STATUSES = ("married", "widowed", "divorced", "never married")

# fmt: off
_MEASURES = (
    Measure("age", "Age", "demographics", unit="years", low=16, high=120, worse="high", aliases=("age at visit",)),
    Measure("sex", "Sex", "demographics", "category", categories=("F", "M"), constant=True,
            aliases=("gender", "PTGENDER", "M/F")),
    Measure("education", "Education", "demographics", "whole", "years", 0, 36, worse="low", constant=True,
            aliases=("PTEDUCAT", "years of education")),
    Measure("marital_status", "Marital status", "demographics", "category", categories=_MARITAL_STATUSES,
            aliases=("PTMARRY",)),
    Measure("apoe4", "APOE ε4 alleles", "genetics", "whole", "", 0, 2, worse="high", constant=True,
            aliases=("APOE e4",)),
    _score("mmse", "MMSE", 0, 30, "low", "mmse", "MMSCORE", "MMSE total", "MMSE score"),
    _score("moca", "MoCA", 0, 30, "low", "moca", "MoCA total", "MoCA score"),
    _score("cdr_sb", "CDR sum of boxes", 0, 18, "high", "cdr", "CDRSUM", "CDR-SOB", "sumbox", kind="continuous"),
    _score("cdr_global", "Global CDR", 0, 3, "high", "cdr", "CDR", "CDGLOBAL", "CDRGLOB", kind="continuous"),
    _score("adas11", "ADAS-Cog 11", 0, 70, "high", "adas", "ADAS-Cog 11", kind="continuous"),
    _score("adas13", "ADAS-Cog 13", 0, 85, "high", "adas", "ADAS-Cog 13", kind="continuous"),
    _score("adas_q4", "ADAS delayed word recall", 0, 10, "high", "adas"),
    _score("ravlt_immediate", "RAVLT immediate", 0, 75, "low", "ravlt"),
    _score("ravlt_learning", "RAVLT learning", -15, 15, "low", "ravlt"),
    _score("ravlt_forgetting", "RAVLT forgetting", -15, 15, "high", "ravlt"),
    _score("ravlt_percent_forgetting", "RAVLT percent forgetting", -1400, 100, "high", "ravlt",
           "RAVLT_perc_forgetting", kind="continuous", unit="%", score=False),
    _score("logical_memory_delayed", "Logical Memory delayed recall", 0, 25, "low", "logical_memory", "LDELTOTAL"),
    _score("digit_symbol", "Digit symbol substitution", 0, 93, "low", "digit_symbol", "DIGITSCOR"),
    _score("trails_b", "Trail Making B", 0, 300, "high", "trails", "TRABSCOR", unit="s"),
    _score("faq", "Functional Activities Questionnaire", 0, 30, "high", "faq", "FAQTOTAL"),
    _composite("mpacc_digit", "mPACC with digit symbol", "digit_symbol", "mPACCdigit"),
    _composite("mpacc_trails", "mPACC with Trails B", "trails", "mPACCtrailsB"),
    *_everyday_cognition(),
    _volume("ventricles", "Ventricles", 1, 500, "high"),
    _volume("hippocampus", "Hippocampus", 0.5, 20, "low"),
    _volume("whole_brain", "Whole brain", 300, 2500, "low"),
    _volume("entorhinal", "Entorhinal cortex", 0.2, 20, "low"),
    _volume("fusiform", "Fusiform gyrus", 2, 60, "low"),
    _volume("middle_temporal", "Middle temporal gyrus", 2, 80, "low", "MidTemp"),
    _volume("icv", "Intracranial volume", 800, 2600, None, "eTIV", "TIV"),
    _volume("gm", "Grey matter", 100, 1500, "low"),
    _volume("wm", "White matter", 100, 1500, "low"),
    _volume("csf", "CSF volume", 10, 1500, "high"),
    Measure("nwbv", "Whole brain as a share of ICV", "mri", low=0.4, high=1, worse="low"),
    _uptake("fdg", "FDG PET", "low"),
    _uptake("pib", "PiB PET", "high"),
    _uptake("av45", "Florbetapir PET", "high", "florbetapir"),
    _uptake("fbb", "Florbetaben PET", "high", "florbetaben"),
    _uptake("nav4694", "NAV4694 PET", "high"),
    Measure("centiloids", "Centiloids", "pet", unit="CL", low=-100, high=500, worse="high", aliases=("centiloid",)),
    _uptake("tau_pet", "Tau PET, temporal (flortaucipir)", "high"),
    _uptake("tau_pet_mk6240", "Tau PET, temporal (MK-6240)", "high", high=10),
    _uptake("tau_pet_pi2620", "Tau PET, temporal (PI-2620)", "high", high=10),
    _protein("abeta", "CSF Aβ42", 10, 10_000, "low", "ABETA42"),
    _protein("tau", "CSF total tau", 5, 10_000, "high", "t-tau"),
    _protein("ptau", "CSF p-tau181", 1, 1000, "high", "ptau181"),
    _plasma("plasma_ptau217", "Plasma p-tau217", 200),
    _plasma("plasma_ptau181", "Plasma p-tau181", 1000),
    Measure("plasma_abeta42_40", "Plasma Aβ42/40", "plasma", low=0, high=2, worse="low"),
    _plasma("plasma_nfl", "Plasma NfL", 2000),
    _plasma("plasma_gfap", "Plasma GFAP", 5000),
    _context("site", "Site", "centre", "center"),
    _context("phase", "Study phase", "COLPROT"),
    _context("field_strength", "Field strength", "FLDSTRENG"),
    _context("resolution", "Scan resolution"),
    _context("freesurfer_version", "FreeSurfer version"),
    _context("race", "Race", "PTRACCAT", constant=True),
    _context("ethnicity", "Ethnicity", "PTETHCAT", constant=True),
    Measure("mmse_converted", "MMSE converted from MoCA", "context", "whole", low=0, high=1),
)
# fmt: on

CATALOGUE: Mapping[str, Measure] = MappingProxyType({measure.name: measure for measure in _MEASURES})
