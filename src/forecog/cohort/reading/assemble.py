"""The stages of reading, in order: from files to sheets, from sheets to observations, and from those to visits."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from forecog.cohort.account import Tally
from forecog.cohort.findings import Findings, Problem, printable, quoted
from forecog.cohort.hints.people import NO_IDS
from forecog.cohort.layouts import IMAGING_LAYOUTS, KNOWN_KEYS, TIDY, Layout, recognise
from forecog.cohort.layouts.adni.samples import ADNI_SAMPLES
from forecog.cohort.maps.table_map import NO_MAP, Entry, TableMap
from forecog.cohort.observations import Observations, stack
from forecog.cohort.reading.combine import Combined, combine
from forecog.cohort.reading.extract import NO_ROWS, Part, extract
from forecog.cohort.reading.gather import Gatherer, Table
from forecog.cohort.reading.samples import join_samples
from forecog.cohort.reading.timeline import end_with_vital_status, into_visits
from forecog.cohort.reading.unexplained import open_questions
from forecog.cohort.sheets import DateOrder, Sources, name_key
from forecog.cohort.sheets.redcap import DICTIONARY_KEYS
from forecog.errors import InputError

MAPPED = replace(TIDY, name="mapped")
"""For a table of the user's own whose IDs are not under a documented name."""


def gather_tables(tables: Sources, table_map: TableMap, encoding: str | None, findings: Findings) -> list[Table]:
    """The sheets of the tables. One that has the map's column of IDs is read by the map, whatever else it resembles."""

    def layout_for(header: Sequence[str], file_name: str) -> Layout | None:
        layout = recognise(header, file_name)
        is_mapped = "participant" in table_map.roles_of(map(name_key, header))
        return MAPPED if is_mapped and not (layout and layout.name == "REDCap") else layout

    return Gatherer(layout_for, KNOWN_KEYS | DICTIONARY_KEYS | table_map.keys, encoding, findings).tables(tables)


def gather_imaging(imaging: Sources | None, encoding: str | None, findings: Findings) -> list[Table]:
    if imaging is None:
        return []
    found = Gatherer(partial(recognise, among=IMAGING_LAYOUTS), KNOWN_KEYS, encoding, findings).tables(imaging)
    remedy = "Give the features.csv of `forecog mri`, or tables from asegstats2table and aparcstats2table."
    for sheet in (table.sheet for table in found if not table.layout):
        columns = quoted((column for column in sheet.header if name_key(column)), 6) or "none"
        what = f"its columns ({columns}) are not those of imaging features"
        findings.problems.append(Problem(sheet.name, what, remedy, skippable=False))
    return [table for table in found if table.layout]


def extract_all(
    tables: Sequence[Table], dates: DateOrder | None, table_map: TableMap, findings: Findings
) -> tuple[list[Part], bool]:
    """The observations of each table, and whether every table gave some."""
    parts, failures = [], []
    for table in tables:
        try:
            found = _extract_one(table, dates, table_map, findings, is_only_table=len(tables) == 1)
        except InputError as error:
            found = Problem.fatal(str(error))
        if isinstance(found, Problem):
            failures.append((table, found))
        elif len(found.observations):
            parts.append(found)
    for table, problem in list(failures):
        # A workbook's other worksheets are often a cover or a codebook.
        book = table.sheet.name.removesuffix(f"[{table.sheet.part}]")
        if (
            table.sheet.part
            and problem.what.startswith((NO_IDS, NO_ROWS))
            and any(part.observations.file.startswith(book) for part in parts)
        ):
            findings.notices.append(printable(f"{table.sheet.name} has no rows with an ID, and is passed over."))
            failures.remove((table, problem))
    findings.problems += [problem for _, problem in failures]
    # Arrow would keep the memory of the cells, which the later stages need.
    pa.default_memory_pool().release_unused()
    return parts, not failures


def _extract_one(
    table: Table, dates: DateOrder | None, table_map: TableMap, findings: Findings, *, is_only_table: bool
) -> Part | Problem:
    layout = table.layout or MAPPED
    if layout.unread:
        remedy = "Leave it out, or give the study's folder, in which it is passed over."
        return Problem(table.sheet.name, layout.unread, remedy, skippable=False)
    own_map = NO_MAP if layout.holds_samples else table_map
    part = extract(table.sheet, layout, findings, dates, own_map, is_only_table=is_only_table)
    if isinstance(part, Problem) and part.fixes and is_only_table:
        findings.problems += [part, *_other_questions(table, layout, dates, own_map, part)]
    if isinstance(part, Part) and not len(part.observations) and (is_only_table or not layout.has_outliers):
        raise InputError(f"{table.sheet.name} has a header and no rows with an ID. Give a table that has some.")
    return part


def _other_questions(
    table: Table, layout: Layout, dates: DateOrder | None, table_map: TableMap, about_ids: Problem
) -> list[Problem]:
    """What would be asked about the other columns if the likeliest column held the IDs."""
    ids, findings = str(about_ids.fixes[0].value), Findings()
    supposed = replace(table_map, entries=(*table_map.entries, Entry(ids, "participant")))
    with suppress(InputError):
        extract(table.sheet, layout, findings, dates, supposed)
    return [each for each in findings.problems if each.fixes and each.column not in ("", ids)]


def check_map(table_map: TableMap, tables: Sequence[Table], parts: Sequence[Part], findings: Findings) -> None:
    """A column may be absent, as outcomes are from a table to forecast. One that is misspelt is a problem."""
    present = {name_key(column): column for table in tables for column in table.sheet.header}
    absent = table_map.keys.difference(present, *(part.keys for part in parts))
    spare = present.keys() - table_map.keys - TIDY.keys if absent else set()
    has_guessed_ids = any(hint.key == ("participant",) for hint in findings.hints)
    for column in dict.fromkeys(entry.column for entry in table_map.entries if name_key(entry.column) in absent):
        statement = f'The map names a column "{column}", which no table has.'
        if near := difflib.get_close_matches(name_key(column), spare, 1, 0.75):
            findings.problems.append(Problem.fatal(printable(f'{statement} Did you mean "{present[near[0]]}"?')))
        elif "participant" in table_map.roles_of([name_key(column)]) and has_guessed_ids:
            findings.problems.append(Problem.fatal(printable(f"{statement} Name its column of IDs in the map.")))
        else:
            findings.notices.append(printable(statement))


def assemble(
    parts: list[Part], scans: list[Part], window: float, table_map: TableMap, findings: Findings
) -> tuple[Combined, Observations, dict[str, Tally]]:
    """The tables combined, their visits with the samples joined, and the outcomes that went in and came out."""
    clinical = [part for part in parts if not part.layout.holds_samples]
    if not clinical:
        raise InputError("No table holds visits. Give the cohort's table, and pass tables of scans with --imaging.")
    combined = combine(clinical, findings)
    visits, tallies = into_visits(combined, table_map, findings)
    if combined.layout.complete:
        combined.layout.complete(visits, findings)
    for samples in _by_kind([part for part in parts if part.layout.holds_samples], findings):
        join_samples(visits, samples, window, findings)
    for samples in _by_kind(scans, findings):
        if not join_samples(visits, samples, window, findings):
            theirs, ours = (quoted(each["participant"][:1]) for each in (samples, visits))
            what = f"no scan matches a visit. Its IDs are like {theirs}, and the table's like {ours}"
            remedy = "Check the IDs, sessions and dates, or widen --imaging-window."
            findings.problems.append(Problem(samples.file, what, remedy))
    visits = end_with_vital_status(visits, combined.layout, findings)
    # While the clock is in question, most people are missing, and so is all that a column could be held against.
    is_settled = all(problem.skippable for problem in findings.problems)
    if is_settled or Tally(len(combined.everyone), len(set(visits["participant"]))).is_nearly_whole:
        asked = {problem.column for problem in findings.problems if not problem.skippable}
        unexplained = [each for part in clinical for each in part.unexplained if each.column.name not in asked]
        findings.questions += open_questions(unexplained, visits, table_map.allowed, is_settled=is_settled)
    return combined, visits, tallies


def _by_kind(parts: list[Part], findings: Findings) -> list[Observations]:
    """The tables of each kind of sample as one, with the rules of that kind applied."""
    kinds: dict[tuple[str, object], list[Part]] = {}
    for part in parts:
        kinds.setdefault((part.layout.name, part.layout.combine or part.layout.keys), []).append(part)
    stacked = [(same[0].layout, stack([part.observations for part in same])) for same in kinds.values()]
    stacked.sort(key=lambda kind: ADNI_SAMPLES.index(kind[0]) if kind[0] in ADNI_SAMPLES else len(ADNI_SAMPLES))
    kept = [layout.combine(samples, findings) if layout.combine else samples for layout, samples in stacked]
    for samples in (samples for samples in kept if not samples.measures):
        raise InputError(f"{samples.file} holds no measure that forecog reads. Give a table with a row a scan.")
    return kept
