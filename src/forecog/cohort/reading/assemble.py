"""The stages of reading, in order: from tables to records, and from records to visits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, Problem, count, quoted
from forecog.cohort.layouts import IMAGING_LAYOUTS, KNOWN_KEYS, Layout, recognise
from forecog.cohort.reading.combine import Part, combine
from forecog.cohort.reading.extract import extract
from forecog.cohort.reading.gather import Gatherer, Table
from forecog.cohort.reading.samples import join_samples
from forecog.cohort.reading.timeline import into_visits
from forecog.cohort.records import Records, stack
from forecog.cohort.sheets import DateOrder, Sources, name_key
from forecog.errors import InputError
from forecog.files import PathLike

Columns = PathLike | Mapping[str, Any]

# By education-adjusted MoCA, from 0 to 30. Monsell et al. 2016, Results from the NACC Uniform Data Set
# Neuropsychological Battery Crosswalk Study, Table 3. doi:10.1097/WAD.0000000000000111
MMSE_BY_MOCA = (6, 9, 10, 11, 12, 12, 13, 14, 15, 15, *range(16, 28), 28, 28, 29, 29, 29, 30, 30, 30, 30)


def gather_tables(tables: Sources, columns: Columns | None, encoding: str | None, findings: Findings) -> list[Table]:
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


def extract_all(tables: Sequence[Table], dates: DateOrder | None, findings: Findings) -> list[Part]:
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


def assemble(
    parts: list[Part], scans: list[Part], window: float, findings: Findings
) -> tuple[Layout, Records, set[str]]:
    """The layout of the visits, the visits with their samples joined, and everyone whom the tables name."""
    clinical = [part for part in parts if not part[0].holds_samples]
    if not clinical:
        raise InputError("No table holds visits. Give the cohort's table, and pass tables of scans with --imaging.")
    layout, records, everyone = combine(clinical, findings)
    visits = into_visits(records, layout.clock, findings)
    if layout.converts_moca:
        _convert_moca(visits, findings)
    for samples in _by_kind([part for part in parts if part[0].holds_samples], findings):
        join_samples(visits, samples, window, findings)
    for samples in _by_kind(scans, findings):
        if not join_samples(visits, samples, window, findings):
            theirs, ours = (quoted(each["participant"][:1]) for each in (samples, visits))
            what = f"no scan matches a visit. Its IDs are like {theirs}, and the table's like {ours}"
            remedy = "Check the IDs, sessions and dates, or widen --imaging-window."
            findings.problems.append(Problem(samples["_file"][0], what, remedy))
    return layout, visits, everyone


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


def _convert_moca(visits: Records, findings: Findings) -> None:
    """Fill gaps in MMSE from the same visit's MoCA, unless the table already says which scores are converted."""
    if "moca" in visits and "mmse_converted" not in visits:
        mmse = visits.numbers("mmse")
        converted = np.isnan(mmse) & ~np.isnan(visits["moca"])
        mmse = np.where(converted, np.interp(np.round(visits["moca"]), range(31), MMSE_BY_MOCA), mmse)
        visits.add(visits.measures.get("mmse", CATALOGUE["mmse"]), mmse)
        visits.add(CATALOGUE["mmse_converted"], np.where(np.isnan(mmse), np.nan, converted))
    if total := int(np.nansum(visits.numbers("mmse_converted"))):
        findings.notes.append(f"MMSE at {count(total, 'visit')} is converted from MoCA (Monsell et al. 2016).")
