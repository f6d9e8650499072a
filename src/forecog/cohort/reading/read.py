"""Reading a cohort, whatever its layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import Findings, Problem, count, printable, quoted
from forecog.cohort.layouts import IMAGING_LAYOUTS, KNOWN_KEYS, recognise
from forecog.cohort.reading.combine import Part, combine
from forecog.cohort.reading.crosswalk import convert_moca
from forecog.cohort.reading.extract import extract
from forecog.cohort.reading.finish import build_cohort, is_synthetic
from forecog.cohort.reading.gather import Gatherer, Table, relocate
from forecog.cohort.reading.result import Reading
from forecog.cohort.reading.samples import join_samples
from forecog.cohort.reading.timeline import into_visits
from forecog.cohort.records import Records, stack
from forecog.cohort.sheets import DateOrder, Sources, name_key
from forecog.errors import InputError
from forecog.files import PathLike

IMAGING_WINDOW = 90

Columns = PathLike | Mapping[str, Any]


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
        found = _gather(tables, columns, encoding, findings)
        scans = _gather_imaging(imaging, encoding, findings)
        whole = not findings.problems
        parts, scan_parts = (_extract(each, dates, findings) for each in (found, scans))
        cohort = _assemble(parts, scan_parts, imaging_window, findings) if whole else None
    except InputError as error:
        findings.problems.append(Problem.fatal(str(error)))
    for table in found:
        findings.problems, findings.oddities = (
            relocate(each, table.sheet) for each in (findings.problems, findings.oddities)
        )
    problems = findings.problems
    if cohort and skip_invalid:
        cohort, problems = _skipping(cohort, problems)
    unrecognised = tuple(table.sheet for table in found if not table.layout)
    return Reading(
        cohort, tuple(dict.fromkeys(problems)), tuple(findings.columns), unrecognised, tuple(findings.oddities)
    )


def _gather(tables: Sources, columns: Columns | None, encoding: str | None, findings: Findings) -> list[Table]:
    if columns is None:
        found = Gatherer(recognise, KNOWN_KEYS, encoding, findings).tables(tables)
        remedy = 'Name the column of IDs "participant", or pass --columns with a map, which `forecog check` drafts.'
    else:
        from forecog.cohort.layouts.column_map import ColumnMap

        column_map = ColumnMap.load(columns)
        named = {key for field in column_map.fields().values() for key in field.keys}
        found = Gatherer(column_map.layout_for, KNOWN_KEYS | named, encoding, findings).tables(tables)
        if found:
            column_map.check_against([column for table in found for column in table.sheet.header], findings)
        remedy = 'Name its column of IDs in the map, as in participant = "ID".'
    _refuse_unrecognised(found, "make no layout that forecog knows", remedy, findings)
    return found


def _gather_imaging(imaging: Sources | None, encoding: str | None, findings: Findings) -> list[Table]:
    gatherer = Gatherer(partial(recognise, among=IMAGING_LAYOUTS), KNOWN_KEYS, encoding, findings)
    found = [] if imaging is None else gatherer.tables(imaging)
    remedy = "Give the features.csv of `forecog mri`, or tables from asegstats2table and aparcstats2table."
    _refuse_unrecognised(found, "are not those of imaging features", remedy, findings)
    return found


def _refuse_unrecognised(tables: Sequence[Table], what: str, remedy: str, findings: Findings) -> None:
    for sheet in (table.sheet for table in tables if not table.layout):
        columns = quoted((column for column in sheet.header if name_key(column)), 6) or "none"
        findings.problems.append(Problem(sheet.name, f"its columns ({columns}) {what}", remedy, skippable=False))


def _extract(tables: Sequence[Table], dates: DateOrder | None, findings: Findings) -> list[Part]:
    parts = []
    for table in tables:
        try:
            if table.layout and len(records := extract(table.sheet, table.layout, findings, dates)):
                parts.append((table.layout, records))
            elif table.layout and (len(tables) == 1 or not table.layout.holds_samples):
                raise InputError(f"{table.sheet.name} has a header and no rows with an ID. Give a table that has some.")
        except InputError as error:
            findings.problems.append(Problem.fatal(str(error)))
    return parts


def _assemble(parts: list[Part], scans: list[Part], window: float, findings: Findings) -> Cohort | None:
    clinical = [part for part in parts if not part[0].holds_samples]
    if not clinical and findings.problems:
        return None
    if not clinical:
        raise InputError("No table holds visits. Give the cohort's table, and pass tables of scans with --imaging.")
    layout, records, everyone = combine(clinical, findings)
    visits = into_visits(records, layout.clock, findings)
    if layout.converts_moca:
        convert_moca(visits, findings)
    for samples in _by_kind([part for part in parts if part[0].holds_samples], findings):
        join_samples(visits, samples, window, findings)
    for samples in _by_kind(scans, findings):
        if not join_samples(visits, samples, window, findings):
            theirs, ours = (quoted(each["participant"][:1]) for each in (samples, visits))
            what = f"no scan matches a visit. Its IDs are like {theirs}, and the table's like {ours}"
            remedy = "Check the IDs, sessions and dates, or widen --imaging-window."
            findings.problems.append(Problem(samples["_file"][0], what, remedy))
    synthetic = any(is_synthetic(records) for _, records in parts + scans)
    return build_cohort(visits, layout.name, synthetic, everyone, findings)


def _by_kind(parts: list[Part], findings: Findings) -> list[Records]:
    """The samples of each kind of table, from all the files of that kind."""
    kinds: dict[frozenset[str], list[Part]] = {}
    for layout, records in parts:
        kinds.setdefault(layout.keys, []).append((layout, records))
    stacked = [(same[0][0], stack([records for _, records in same])) for same in kinds.values()]
    kept = [layout.combine(records, findings) if layout.combine else records for layout, records in stacked]
    for records in (records for records in kept if not records.measures):
        raise InputError(f"{records['_file'][0]} holds no measure that forecog reads. Give a table with a row a scan.")
    return kept


def _skipping(cohort: Cohort, problems: list[Problem]) -> tuple[Cohort, list[Problem]]:
    skipped = [problem for problem in problems if problem.skippable]
    notices = tuple(printable(f"Left out: {problem.statement}") for problem in skipped)
    rows = len({(problem.file, row) for problem in skipped for row in problem.rows})
    notes = (f"Invalid values in {count(rows, 'row')} of the tables were left out.",) if rows else ()
    cohort = replace(cohort, notes=cohort.notes + notes, notices=cohort.notices + notices)
    return cohort, [problem for problem in problems if not problem.skippable]
