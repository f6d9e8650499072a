"""The stages of reading, in order: from tables to records, and from records to visits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from forecog.cohort.findings import Findings, Problem, quoted
from forecog.cohort.layouts import IMAGING_LAYOUTS, KNOWN_KEYS, Layout, recognise
from forecog.cohort.layouts.adni_samples import ADNI_SAMPLES
from forecog.cohort.reading.combine import Part, combine
from forecog.cohort.reading.extract import extract
from forecog.cohort.reading.gather import Gatherer, Table
from forecog.cohort.reading.samples import join_samples
from forecog.cohort.reading.timeline import end_with_vital_status, into_visits
from forecog.cohort.reading.wide import lengthen
from forecog.cohort.records import Records, stack
from forecog.cohort.sheets import DateOrder, Sources, name_key
from forecog.errors import InputError
from forecog.files import PathLike

Columns = PathLike | Mapping[str, Any]


def gather_tables(tables: Sources, columns: Columns | None, encoding: str | None, findings: Findings) -> list[Table]:
    if columns is None:
        found = Gatherer(recognise, KNOWN_KEYS, encoding, findings).tables(tables)
        remedy = 'Name the column of IDs "participant", or pass --columns with a map, which `forecog check` drafts.'
    else:
        from forecog.cohort.layouts.column_map import ColumnMap

        column_map = ColumnMap.load(columns)
        named = {key for field in column_map.fields().values() for key in field.keys}
        found = Gatherer(column_map.layout_for, KNOWN_KEYS | named, encoding, findings).tables(tables)
        remedy = 'Name its column of IDs in the map, as in participant = "ID".'
    _refuse_unrecognised(found, "make no layout that forecog knows", remedy, findings)
    long = [
        Table(*lengthen(table.sheet, table.layout, findings)) if table.layout and table.layout.may_be_wide else table
        for table in found
    ]
    if columns is not None and found:
        column_map.check_against([column for table in found + long for column in table.sheet.header], findings)
    return long


def gather_imaging(imaging: Sources | None, encoding: str | None, findings: Findings) -> list[Table]:
    gatherer = Gatherer(partial(recognise, among=IMAGING_LAYOUTS), KNOWN_KEYS, encoding, findings)
    found = [] if imaging is None else gatherer.tables(imaging)
    remedy = "Give the features.csv of `forecog mri`, or tables from asegstats2table and aparcstats2table."
    _refuse_unrecognised(found, "are not those of imaging features", remedy, findings)
    return found


def _refuse_unrecognised(tables: Sequence[Table], what: str, remedy: str, findings: Findings) -> None:
    for sheet in (table.sheet for table in tables if not table.layout):
        columns = quoted((column for column in sheet.header if name_key(column)), 6) or "none"
        findings.problems.append(Problem(sheet.name, f"its columns ({columns}) {what}", remedy, skippable=False))
    for table in tables:
        if table.layout and table.layout.unread:
            remedy = "Leave it out, or give the study's folder, in which it is passed over."
            findings.problems.append(Problem(table.sheet.name, table.layout.unread, remedy, skippable=False))


def extract_all(tables: Sequence[Table], dates: DateOrder | None, findings: Findings) -> list[Part]:
    parts = []
    for table in tables:
        try:
            if not table.layout or table.layout.unread:
                continue
            if len(records := extract(table.sheet, table.layout, findings, dates)):
                parts.append((table.layout, records))
            elif len(tables) == 1 or not table.layout.has_outliers:
                raise InputError(f"{table.sheet.name} has a header and no rows with an ID. Give a table that has some.")
        except InputError as error:
            findings.problems.append(Problem.fatal(str(error)))
    return parts


def assemble(
    parts: list[Part], scans: list[Part], window: float, findings: Findings
) -> tuple[Layout, Records, set[str]]:
    """The layout of the visits, the visits with their samples joined, and everyone whom the tables name."""
    clinical = [part for part in parts if not part[0].holds_samples]
    if not clinical:
        raise InputError("No table holds visits. Give the cohort's table, and pass tables of scans with --imaging.")
    layout, records, everyone = combine(clinical, findings)
    visits = into_visits(records, layout, findings)
    if layout.complete:
        layout.complete(visits, findings)
    for samples in _by_kind([part for part in parts if part[0].holds_samples], findings):
        join_samples(visits, samples, window, findings)
    for samples in _by_kind(scans, findings):
        if not join_samples(visits, samples, window, findings):
            theirs, ours = (quoted(each["participant"][:1]) for each in (samples, visits))
            what = f"no scan matches a visit. Its IDs are like {theirs}, and the table's like {ours}"
            remedy = "Check the IDs, sessions and dates, or widen --imaging-window."
            findings.problems.append(Problem(samples["_file"][0], what, remedy))
    return layout, end_with_vital_status(visits, layout, findings), everyone


def _by_kind(parts: list[Part], findings: Findings) -> list[Records]:
    """The samples of each kind of table, from all the files of that kind."""
    kinds: dict[tuple[str, object], list[Part]] = {}
    for layout, records in parts:
        kinds.setdefault((layout.name, layout.combine or layout.keys), []).append((layout, records))
    stacked = [(same[0][0], stack([records for _, records in same])) for same in kinds.values()]
    stacked.sort(key=lambda part: ADNI_SAMPLES.index(part[0]) if part[0] in ADNI_SAMPLES else len(ADNI_SAMPLES))
    kept = [layout.combine(records, findings) if layout.combine else records for layout, records in stacked]
    for records in (records for records in kept if not records.measures):
        raise InputError(f"{records['_file'][0]} holds no measure that forecog reads. Give a table with a row a scan.")
    return kept
