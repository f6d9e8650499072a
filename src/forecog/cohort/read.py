"""Reading a cohort, whatever its layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol, get_args

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import ColumnUse, Findings, Problem, count, printable, quoted, some
from forecog.cohort.layouts import usual_measures
from forecog.cohort.reading.assemble import Columns, assemble, extract_all, gather_imaging, gather_tables
from forecog.cohort.reading.extract import is_synthetic
from forecog.cohort.reading.gather import relocate
from forecog.cohort.reading.samples import IMAGING_WINDOW
from forecog.cohort.records import Records
from forecog.cohort.sheets import DateOrder, Sheet, Sources, name_key
from forecog.errors import InputError

MOST_PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class Reading:
    """All that came of reading some tables."""

    cohort: Cohort | None
    """While there are problems, it lacks the cells at fault."""
    problems: tuple[Problem, ...]
    columns: tuple[ColumnUse, ...]
    unrecognised: tuple[Sheet, ...] = ()
    oddities: tuple[Problem, ...] = ()
    """They stop nothing, and the cohort's notices give the first rows of each."""

    def result(self) -> Cohort:
        """The cohort, or one error that lists every problem."""
        if self.cohort is None or self.problems:
            raise InputError(self.complaint())
        return self.cohort

    def complaint(self) -> str:
        lines = [printable(str(problem)) for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if len(self.problems) > len(lines):
            lines.append(f"`forecog check --json` lists the other {len(self.problems) - len(lines):,}.")
        if all(problem.skippable for problem in self.problems):
            lines.append("To leave these out and go on, pass --skip-invalid.")
        heading = [f"The tables have {len(self.problems):,} problems."] if len(self.problems) > 1 else []
        return "\n".join(heading + lines)

    def renamed(self) -> list[str]:
        """Such as `PTEDUCAT as education`."""
        used = (each for each in self.columns if each.used_as and name_key(each.column) != name_key(each.used_as))
        return list(dict.fromkeys(printable(f"{each.column} as {each.used_as}") for each in used))

    def absent(self) -> list[str]:
        """The measures that this layout usually has, and these tables do not."""
        cohort = self.cohort
        return [name for name in usual_measures(cohort.layout) if name not in cohort.measures] if cohort else []

    def ignored(self, limit: int) -> list[str]:
        """A sentence for each reason, which names up to `limit` columns."""
        reasons: dict[str, dict[str, None]] = {}
        for each in self.columns:
            if each.ignored_because:
                reasons.setdefault(each.ignored_because, {})[printable(each.column)] = None
        return [f"{some(list(columns), limit)}: {reason}." for reason, columns in reasons.items()]


def read_cohort(
    tables: Sources,
    *,
    columns: Columns | None = None,
    imaging: Sources | None = None,
    imaging_window: float = IMAGING_WINDOW,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
) -> Cohort:
    """Read a cohort in any layout that forecog knows, or raise one `InputError` that lists every problem.

    Parameters
    ----------
    tables
        One or several of: a file (CSV, TSV, gzip, xlsx, Parquet), a study's folder, a DataFrame, a binary file object.
    columns
        A map of the names and codes of any other layout: a TOML file, or the same as a dict.
    imaging
        Features to join to the visits: the output of `forecog mri`, or FreeSurfer tables.
    imaging_window
        How many days before or after a visit its scan may be taken.
    dates
        `"day-first"` or `"month-first"`, for dates such as 03/04/2020.
    encoding
        The encoding of text files that are not Unicode.
    skip_invalid
        Leave out impossible values and faulty rows, and list them in `Cohort.notices`, instead of raising.
    """
    return inspect_tables(
        tables,
        columns=columns,
        imaging=imaging,
        imaging_window=imaging_window,
        dates=dates,
        encoding=encoding,
        skip_invalid=skip_invalid,
    ).result()


def inspect_tables(
    tables: Sources,
    *,
    columns: Columns | None = None,
    imaging: Sources | None = None,
    imaging_window: float = IMAGING_WINDOW,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
) -> Reading:
    """As `read_cohort`, but return the problems, and what became of each column, instead of raising."""
    if dates not in (None, *get_args(DateOrder)):
        raise InputError(f"Dates cannot be read as {quoted([dates])}. Use day-first or month-first.")
    if not 0 <= imaging_window <= 3650:
        raise InputError(f"An imaging window of {imaging_window} days makes no sense. Give 0 to 3,650.")
    findings, cohort, found = Findings(), None, []
    try:
        found = gather_tables(tables, columns, encoding, findings)
        scans = gather_imaging(imaging, encoding, findings)
        whole = not findings.problems
        parts, scan_parts = (extract_all(each, dates, findings) for each in (found, scans))
        if whole and (not findings.problems or any(not layout.holds_samples for layout, _ in parts)):
            layout, visits, everyone = assemble(parts, scan_parts, imaging_window, findings)
            synthetic = any(is_synthetic(records) for _, records in parts + scan_parts)
            cohort = _build_cohort(visits, layout.name, synthetic, everyone, findings)
    except InputError as error:
        findings.problems.append(Problem.fatal(str(error)))
    for table in found:
        findings.problems = relocate(findings.problems, table.sheet)
        findings.oddities = relocate(findings.oddities, table.sheet)
    problems = findings.problems
    if cohort and skip_invalid:
        cohort, problems = _skipping(cohort, problems)
    unrecognised = tuple(table.sheet for table in found if not table.layout)
    return Reading(
        cohort, tuple(dict.fromkeys(problems)), tuple(findings.columns), unrecognised, tuple(findings.oddities)
    )


class HasCohort(Protocol):
    """A `Simulation`."""

    @property
    def cohort(self) -> Cohort: ...


CohortLike = Cohort | HasCohort | Sources


def as_cohort(source: CohortLike) -> Cohort:
    """The cohort that `source` is, holds or names."""
    held = source.cohort if hasattr(type(source), "cohort") else source  # type: ignore[union-attr]
    return held if isinstance(held, Cohort) else read_cohort(held)


def _build_cohort(visits: Records, layout: str, synthetic: bool, everyone: set[str], findings: Findings) -> Cohort:
    """Measures come in the catalogue's order and then by name, whatever the order of the table's columns."""
    measures = {name: visits.measures[name] for name in CATALOGUE if name in visits.measures}
    measures |= dict(sorted(visits.measures.items()))
    for name, measure in measures.items():
        if measure.kind == "category" and not measure.categories:
            measures[name] = replace(measure, categories=tuple(sorted(set(visits[name]) - {None})))
    columns = {
        "participant": visits["participant"],
        "years": visits["years"],
        "origin": visits["years"] + np.fmax(visits.numbers("_delay"), 0),
        "date": visits.numbers("date").astype("datetime64[D]").astype("datetime64[s]"),
        **{name: visits[name] for name in ("diagnosis", "mci_stage", "cause", *measures)},
    }
    typed = {name: pd.array(values, "str") if values.dtype == object else values for name, values in columns.items()}
    shifted = (visits["years"] == 0) & (np.abs(visits["_stated_years"]) > 0)
    return Cohort(
        pd.DataFrame(typed),
        measures,
        layout,
        synthetic,
        empty_participants=tuple(sorted(everyone.difference(visits["participant"]))),
        notes=tuple(dict.fromkeys(findings.notes)),
        columns=tuple(findings.columns),
        notices=tuple(dict.fromkeys([*map(str, findings.oddities), *findings.notices])),
        entry_years=dict(zip(visits["participant"][shifted], visits["_stated_years"][shifted], strict=True)),
    )


def _skipping(cohort: Cohort, problems: list[Problem]) -> tuple[Cohort, list[Problem]]:
    skipped = [problem for problem in problems if problem.skippable]
    notices = tuple(printable(f"Left out: {problem.statement}") for problem in skipped)
    rows = len({(problem.file, row) for problem in skipped for row in problem.rows})
    notes = (f"Invalid values in {count(rows, 'row')} of the tables were left out.",) if rows else ()
    cohort = replace(cohort, notes=cohort.notes + notes, notices=cohort.notices + notices)
    return cohort, [problem for problem in problems if not problem.skippable]
