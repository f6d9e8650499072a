"""The options of every command that reads cohort tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from forecog.cli.console import tell

if TYPE_CHECKING:
    from forecog.cohort import Cohort


@Parameter(name="*", group="Reading tables")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read cohort tables.

    Parameters
    ----------
    columns
        A TOML map that says what columns and codes mean. `forecog check` drafts one.
    imaging
        Features to join to the visits: the output of `forecog mri`, or FreeSurfer tables.
    imaging_window
        How many days before or after a visit its scan may be taken.
    dates
        Which comes first in dates such as 03/04/2020.
    encoding
        The encoding of text files that are not Unicode, such as cp1252.
    skip_invalid
        Leave out impossible values and faulty rows, and list them, instead of stopping.
    cohorts
        Each table is a cohort of its own people, named by its file in a column "cohort".
    """

    columns: Path | None = None
    imaging: tuple[Path, ...] | None = None
    imaging_window: float = 90
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    skip_invalid: bool = False
    cohorts: bool = False

    def read(self, tables: Sequence[Path], *, audit: bool = True) -> Cohort:
        """Read the cohort, and tell the user what they should know of it: with `audit`, any sign of leakage too."""
        from forecog.cohort import read_cohort

        cohort = read_cohort(tables, **asdict(self))
        for remark in remarks(cohort) if audit else (*cohort.notes, *cohort.notices):
            tell(f"Note: {remark}")
        return cohort


def remarks(cohort: Cohort) -> list[str]:
    """The choices made in reading, what was left out, and any column that seems to hold the outcome."""
    from forecog.evaluation import cohort_leakage

    return [*cohort.notes, *cohort.notices, *cohort_leakage(cohort).values()]
