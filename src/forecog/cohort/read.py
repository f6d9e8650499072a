"""Reading a cohort, whatever its layout."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, get_args

import numpy as np
import pandas as pd

from forecog.cohort.account import INVALID, ColumnUse, Tally
from forecog.cohort.arrays import Groups, each_text, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import Findings, Fix, Problem, count, printable, quoted, some
from forecog.cohort.layouts import usual_measures
from forecog.cohort.maps.draft import draft_map
from forecog.cohort.maps.table_map import NO_MAP, TableMap
from forecog.cohort.observations import DELAY, PERSON, STATED_YEARS, Observations
from forecog.cohort.pooling import cohort_names, pool_cohorts
from forecog.cohort.reading.assemble import assemble, check_map, extract_all, gather_imaging, gather_tables
from forecog.cohort.reading.combine import Combined
from forecog.cohort.reading.extract import Part, is_synthetic
from forecog.cohort.reading.gather import Table, relocate
from forecog.cohort.reading.samples import IMAGING_WINDOW
from forecog.cohort.sheets import DateOrder, Sources, as_sources, name_key
from forecog.cohort.vocabulary import planned_years
from forecog.errors import InputError
from forecog.files import PathLike

Columns = PathLike | Mapping[str, Any]

MOST_PROBLEMS_SHOWN = 100
_FEW_CELLS = 10
_MANY_ROWS = 100_000
"""A smaller frame is copied into one block, which makes each later operation on it quicker."""


@dataclass(frozen=True)
class Reading:
    """All that came of reading some tables."""

    cohort: Cohort | None
    """While there are problems, it lacks the cells at fault."""
    problems: tuple[Problem, ...]
    columns: tuple[ColumnUse, ...]
    oddities: tuple[Problem, ...] = ()
    """They stop nothing, and the cohort's notices give the first rows of each."""
    hints: tuple[Fix, ...] = ()
    """The roles that were found from names and values, as the lines of a map."""
    written: Mapping[str, Any] = field(default_factory=dict)
    """The user's own map."""

    @property
    def draft(self) -> str:
        """A map for these tables with a question for each doubt, or nothing if their IDs and all else are plain."""
        needs_one = any(hint.key == ("participant",) for hint in self.hints) or any(
            each.fixes for each in self.problems
        )
        return draft_map(self.written, self.hints, self.problems) if needs_one else ""

    @property
    def is_settled(self) -> bool:
        """Whether the cohort is the tables' own, but for cells that could be skipped."""
        return self.cohort is not None and all(problem.skippable for problem in self.problems)

    def asking(self, questions: Sequence[Problem]) -> Reading:
        """The same reading, in which these questions count as problems."""
        return replace(self, problems=(*self.problems, *questions))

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
    cohorts: bool = False,
) -> Cohort:
    """Read a cohort's tables, and check them.

    A known study's files need no options. For any other table, `forecog check TABLE` drafts the map for `columns`.

    Parameters
    ----------
    tables
        A file, a study's folder, a DataFrame or an open binary file, or a list of several.
    columns
        A map that says what the columns and their codes mean: the path of a TOML file, or the same as a dict.
    imaging
        MRI features to join to the visits: the output of `process_scans`, or FreeSurfer's tables.
    imaging_window
        How many days before or after a visit its scan may be taken.
    dates
        `"day-first"` or `"month-first"`. It is needed only for dates that could be either, such as 03/04/2020.
    encoding
        The encoding of text files that are not Unicode, such as `"cp1252"`.
    skip_invalid
        Whether to leave out impossible values and faulty rows, instead of raising an error. `Cohort.notices` lists
        them. This never loses a dementia or a death, and never takes most of a measure's values.
    cohorts
        Whether each table is a cohort of its own people, whatever their IDs. The file's name, without its extension,
        then goes in a column `cohort` and before each ID.

    Returns
    -------
    Cohort
        The visits and their measures, with an account of every cell.

    Raises
    ------
    InputError
        If the tables cannot be read as they are. The message lists every problem, with its remedy.

    Examples
    --------
    >>> cohort = forecog.read_cohort("clinic.xlsx", columns="map.toml")
    >>> cohort.visits.head()
    """
    return inspect_tables(
        tables,
        columns=columns,
        imaging=imaging,
        imaging_window=imaging_window,
        dates=dates,
        encoding=encoding,
        skip_invalid=skip_invalid,
        cohorts=cohorts,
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
    cohorts: bool = False,
) -> Reading:
    """As `read_cohort`, but return the problems, and what became of each column, instead of raising."""
    if dates not in (None, *get_args(DateOrder)):
        raise InputError(f"Dates cannot be read as {quoted([dates])}. Use day-first or month-first.")
    if not 0 <= imaging_window <= 3650:
        raise InputError(f"An imaging window of {imaging_window} days makes no sense. Give 0 to 3,650.")
    try:
        table_map = _load(columns)
        names = cohort_names(sources := as_sources(tables)) if cohorts else []
        if cohorts and imaging is not None:
            raise InputError(
                "A scan's ID cannot tell its cohort. Join each cohort's with `forecog check --tidy` first."
            )
    except InputError as error:
        return Reading(None, (Problem.fatal(str(error)),), ())
    reader = _Reader(table_map, imaging, imaging_window, dates, encoding, skip_invalid)
    readings = [reader.read(source) for source in sources] if cohorts else [reader.read(tables)]
    reading = _pooled(names, readings) if cohorts else readings[0]
    return reader.with_map_checked(reading)


def _load(columns: Columns | None) -> TableMap:
    if columns is None:
        return NO_MAP
    # Pydantic takes longer to import than a small table takes to read.
    from forecog.cohort.maps.toml_map import load_map

    return load_map(columns)


@dataclass
class _Reader:
    """Reads one cohort after another with the same options."""

    table_map: TableMap
    imaging: Sources | None
    window: float
    dates: DateOrder | None
    encoding: str | None
    skip_invalid: bool
    tables: list[Table] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    def read(self, sources: Sources) -> Reading:
        findings, cohort, tables = Findings(), None, []
        try:
            tables = gather_tables(sources, self.table_map, self.encoding, findings)
            cohort = self._cohort_of(tables, findings)
        except InputError as error:
            findings.problems.append(Problem.fatal(str(error)))
        for table in tables:
            findings.problems = relocate(findings.problems, table.sheet)
            findings.oddities = relocate(findings.oddities, table.sheet)
        columns = cohort.columns if cohort else findings.ledger.columns()
        problems = _sparing_measures(list(dict.fromkeys(findings.problems)), columns)
        if cohort and self.skip_invalid:
            cohort, problems = _skipping(cohort, problems)
        hints = tuple(findings.hints)
        return Reading(cohort, tuple(problems), columns, tuple(findings.oddities), hints, self.table_map.written)

    def _cohort_of(self, tables: list[Table], findings: Findings) -> Cohort | None:
        scan_tables = gather_imaging(self.imaging, self.encoding, findings)
        were_opened = not findings.problems
        parts, is_whole = extract_all(tables, self.dates, self.table_map, findings)
        scans, _ = extract_all(scan_tables, self.dates, NO_MAP, findings)
        self.tables += tables
        self.parts += parts
        if not (were_opened and is_whole) or (findings.problems and all(part.layout.holds_samples for part in parts)):
            return None
        synthetic = any(is_synthetic(part.observations) for part in parts + scans)
        rows = sum(len(part.observations) for part in parts if not part.layout.holds_samples)
        combined, visits, outcomes = assemble(parts, scans, self.window, self.table_map, findings)
        cohort = _build_cohort(visits, combined, synthetic, findings)
        people = Tally(len(combined.everyone), len(combined.everyone) - len(cohort.empty_participants))
        return replace(cohort, tallies={"people": people, "rows": Tally(rows, len(visits)), **outcomes})

    def with_map_checked(self, reading: Reading) -> Reading:
        findings = Findings(hints=list(reading.hints))
        if self.parts and self.table_map.entries:
            check_map(self.table_map, self.tables, self.parts, findings)
        cohort = reading.cohort
        if cohort and findings.notices:
            cohort = replace(cohort, notices=(*findings.notices, *cohort.notices))
        return replace(reading, cohort=cohort, problems=(*findings.problems, *reading.problems))


def _pooled(names: Sequence[str], readings: Sequence[Reading]) -> Reading:
    joined: dict[str, Any] = {
        name: tuple(each for reading in readings for each in getattr(reading, name))
        for name in ("problems", "columns", "oddities", "hints")
    }
    reading = replace(readings[0], cohort=None, **joined)
    cohorts = {name: each.cohort for name, each in zip(names, readings, strict=True) if each.cohort}
    try:
        return replace(reading, cohort=pool_cohorts(cohorts)) if len(cohorts) == len(names) else reading
    except InputError as error:
        return replace(reading, problems=(*reading.problems, Problem.fatal(str(error))))


class HasCohort(Protocol):
    """A `Simulation`."""

    @property
    def cohort(self) -> Cohort: ...


CohortLike = Cohort | HasCohort | Sources


def as_cohort(source: CohortLike) -> Cohort:
    """The cohort that `source` is, holds or names."""
    held = source.cohort if hasattr(type(source), "cohort") else source  # type: ignore[union-attr]
    return held if isinstance(held, Cohort) else read_cohort(held)


def _build_cohort(visits: Observations, combined: Combined, synthetic: bool, findings: Findings) -> Cohort:
    """Measures come in the catalogue's order and then by name, whatever the order of the table's columns."""
    measures = {name: visits.measures[name] for name in CATALOGUE if name in visits.measures}
    measures |= dict(sorted(visits.measures.items()))
    for name, measure in measures.items():
        if measure.kind == "category" and not measure.categories:
            measures[name] = replace(measure, categories=tuple(sorted(set(visits[name]) - {None})))
    columns = {
        "participant": visits["participant"],
        "years": visits["years"],
        "origin": visits["years"] + np.fmax(visits.numbers(DELAY), 0),
        "date": visits.numbers("date").astype("datetime64[D]").astype("datetime64[s]"),
        **{name: visits[name] for name in ("diagnosis", "mci_stage", "cause", *measures)},
    }
    typed = {name: pd.array(values, "str") if values.dtype == object else values for name, values in columns.items()}
    return Cohort(
        pd.DataFrame(typed, copy=len(visits) < _MANY_ROWS),
        measures,
        combined.layout.name,
        synthetic,
        empty_participants=tuple(sorted(combined.everyone.difference(visits["participant"]))),
        notes=tuple(dict.fromkeys(findings.notes)),
        columns=findings.ledger.columns(),
        notices=tuple(dict.fromkeys([*map(str, findings.oddities), *findings.notices])),
        questions=tuple(findings.questions),
        entry_years=_entry_years(visits, combined.layout.is_general),
    )


def _entry_years(visits: Observations, by_label: bool) -> dict[str, float]:
    """The time of each first visit that is not at 0. A screening comes before the visit that is labelled baseline."""
    entry = visits[STATED_YEARS]
    if by_label and "visit" in visits:
        is_baseline = each_text(visits["visit"], _is_baseline, float) == 1
        baseline = Groups(visits[PERSON]).lowest(only(is_baseline, visits["years"]))
        entry = np.where((baseline > 0) & ~(entry < 0), -baseline, entry)
    shifted = (visits["years"] == 0) & (np.abs(entry) > 0)
    return dict(zip(visits["participant"][shifted], entry[shifted].tolist(), strict=True))


def _is_baseline(label: str) -> bool:
    return planned_years(label) == 0 or bool(re.match("randomi", label, re.IGNORECASE))


def _sparing_measures(problems: list[Problem], columns: Sequence[ColumnUse]) -> list[Problem]:
    """The problems, none of them skippable if skipping would take most of the values of what it is about."""
    if not problems:
        return problems
    kept: Counter[str] = Counter()
    invalid: Counter[str] = Counter()
    for column in columns:
        kept[column.used_as] += column.used + sum(column.converted.values())
        invalid[column.used_as] += sum(cells for rule, cells in column.blanked.items() if rule.startswith(INVALID))
    gutted = {name for name, cells in invalid.items() if cells > (max(kept[name], _FEW_CELLS) if kept[name] else 0)}
    places = {(each.file, name) for each in columns if each.used_as in gutted for name in (each.column, "")}
    # A problem in a wide table names its columns of several visits.
    return [
        replace(each, skippable=False) if (each.file, each.column.split(", ")[0]) in places else each
        for each in problems
    ]


def _skipping(cohort: Cohort, problems: list[Problem]) -> tuple[Cohort, list[Problem]]:
    skipped = [problem for problem in problems if problem.skippable]
    notices = tuple(printable(f"Left out: {problem.statement}") for problem in skipped)
    rows = len({(problem.file, row) for problem in skipped for row in problem.rows})
    notes = (f"Invalid values in {count(rows, 'row')} of the tables were left out.",) if rows else ()
    cohort = replace(cohort, notes=cohort.notes + notes, notices=cohort.notices + notices)
    return cohort, [problem for problem in problems if not problem.skippable]
