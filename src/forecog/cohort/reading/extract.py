"""From a sheet to observations: load it, reshape it, complete its map, and decode each column."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.account import INVALID, Origin
from forecog.cohort.arrays import DAYS_A_YEAR, each_text, either
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings, Problem, allowing, count, printable
from forecog.cohort.hints import complete_map
from forecog.cohort.hints.people import find_participants
from forecog.cohort.layouts import Field, Layout
from forecog.cohort.layouts.adni import nominal_years
from forecog.cohort.layouts.layout import IGNORED_BY_MAP
from forecog.cohort.maps.table_map import IGNORE, NO_MAP, TableMap, visit_key
from forecog.cohort.observations import DEATH_PRECISION, OUTCOME_ROLES, PLANNED, WAVE, Observations
from forecog.cohort.reading.clock import add_up_intervals
from forecog.cohort.reading.decoding import Decoder, decoder_for
from forecog.cohort.reading.identity import check_spellings
from forecog.cohort.roles import Roles, Unexplained, Witness, assign_facts
from forecog.cohort.shapes import repeat_ids, reshape, trim
from forecog.cohort.sheets import DateOrder, Facts, Sheet, date_margins, name_key
from forecog.cohort.table import Table, load_table, measure_name
from forecog.cohort.vocabulary import DEMENTIA_LABELS, planned_years

NO_ROWS = "it has a header and no rows"
# The share of the skull that a brain can fill, from the most atrophied to the youngest.
_BRAIN_SHARES = (0.5, 1)
_UNBOUNDED = Measure("", "", "context")


@dataclass(frozen=True)
class Part:
    """One table's observations, and what later stages need to know of the table."""

    layout: Layout
    observations: Observations
    clock: str = ""
    """What the map or a hint says times the visits, in place of the layout's clock."""
    witnesses: tuple[Witness, ...] = ()
    unexplained: tuple[Unexplained, ...] = ()
    event_column: str = ""
    """The name of its flag of dementia, unless a map has explained the codes."""
    keys: frozenset[str] = frozenset()
    """Every name by which a map may speak of its columns."""


def extract(
    sheet: Sheet,
    layout: Layout,
    findings: Findings,
    dates: DateOrder | None = None,
    table_map: TableMap = NO_MAP,
    *,
    is_only_table: bool = True,
) -> Part | Problem:
    """The observations in a sheet, or the problem that no column is known to name its participants."""
    table = load_table(sheet, partial(_why_unread, layout, table_map))
    keys = set(map(name_key, sheet.header))
    if layout.is_general:
        if not len(table.rows):
            return Problem(sheet.name, NO_ROWS, "Give a table that has some.", skippable=False)
        ids = find_participants(table, layout, table_map, findings)
        if isinstance(ids, Problem):
            return ids
        table.ids, table.columns = ids, [column for column in table.columns if column is not ids]
        trim(table, ids, findings)
        repeat_ids(table, findings)
        table = reshape(table, sheet.part, layout, table_map, findings, is_alone=is_only_table)
    elif named := [column for column in table.columns if layout.roles.get(column.key) == "participant"]:
        trim(table, named[0], findings)
    keys |= {column.key for column in table.columns}

    roles = Roles(table, layout, table_map, findings, is_only_table)
    _refuse_repeated_names(table, layout, findings)
    assign_facts(roles)
    complete_map(roles)
    _refuse_ragged(roles, len(sheet.header))
    observations = _identified(_decoded(roles, dates), table_map, findings)
    add_up_intervals(observations, findings)

    findings.notes.extend(
        note for name, note in layout.notes.items() if name not in {e.role for e in table_map.entries}
    )
    if layout.derive and len(observations):
        observations = layout.derive(observations, findings)
    if not layout.holds_samples:
        check_spellings(observations, findings)
    _check_head_size(observations, layout, findings)
    event = roles.column("event")
    event_column = event.name if event and not table_map.about(event.keys, "event").codes else ""
    return Part(
        layout,
        observations,
        roles.clock,
        tuple(roles.witnesses),
        tuple(roles.unexplained),
        event_column,
        frozenset(keys),
    )


def is_synthetic(observations: Observations) -> bool:
    marks = set(observations["synthetic"]) if "synthetic" in observations else set()
    return any(mark and mark.lower() not in ("0", "false", "no") for mark in marks)


def _why_unread(layout: Layout, table_map: TableMap, column: str) -> str:
    """The reason that a name alone gives for not loading a column, or nothing."""
    key = name_key(column)
    roles = table_map.roles_of([key])
    if IGNORE in roles:
        return IGNORED_BY_MAP
    if roles or key in layout.keys or (layout.by_pattern and layout.by_pattern(column)):
        return ""
    return layout.why_ignored(column) or layout.others or ("" if column else "it has no name")


def _refuse_repeated_names(table: Table, layout: Layout, findings: Findings) -> None:
    names = [column.key if column.key in layout.keys else measure_name(column.name) for column in table.columns]
    for name, columns in Counter(names + [table.ids.key] * bool(table.ids) if table.ids else names).items():
        if columns > 1 and name:
            what, remedy = f"{columns} columns have this name", "Rename or remove all but one."
            column = printable(table.columns[names.index(name)].name)
            findings.problems.append(Problem(table.name, what, remedy, column, skippable=False))


def _decoded(roles: Roles, dates: DateOrder | None) -> Observations:
    table, ledger = roles.table, roles.findings.ledger
    lines = ledger.open(table.name, table.rows)
    values: dict[str, np.ndarray] = {}
    measures = {}
    for name, (columns, field) in roles.given.items():
        # The terms of a sum have no range of their own.
        each = Field(missing=field.missing, measure=_UNBOUNDED) if field.total else field
        decoders = [decoder_for(column, f"_{name}" if field.total else name, each, roles, dates) for column in columns]
        decoded = [decoder.decode() for decoder in decoders]
        for column, decoder in zip(columns, decoders, strict=True):
            ledger.track(name, decoder.fates, column.origins, named=bool(roles.table_map.roles_of(column.keys)))
        values[name] = _total(decoded, decoders, name, field, roles) if field.total else _one_of(decoded, name)
        if (measure := field.measure or CATALOGUE.get(name)) and not name.startswith("_"):
            source = decoders[0].stated.source or field.source
            measures[name] = replace(measure, source=source) if source else measure
        if name == "death_date" and (margins := date_margins(columns[0].cells)).any():
            values[DEATH_PRECISION] = np.where(margins > 0, margins / DAYS_A_YEAR, np.nan)
    for origin, reason in table.unread.items():
        ledger.leave_unread(origin, reason)
    if table.wave is not None:
        values[WAVE] = table.wave
    if roles.layout.is_general and "visit" in values:
        values[PLANNED] = each_text(values["visit"], partial(_planned, roles.table_map), float)
    return Observations.of(values, lines, measures, ledger)


def _one_of(columns: list[np.ndarray], name: str) -> np.ndarray:
    """Of several columns with one role, any flag that is set, the earliest onset or death, or else the first value."""
    if name not in OUTCOME_ROLES:
        return either(*columns)
    return reduce(np.fmin if name.startswith(("onset_", "death_")) else np.fmax, columns)


def _total(terms: list[np.ndarray], decoders: list[Decoder], name: str, field: Field, roles: Roles) -> np.ndarray:
    """The sum of several columns, which is missing if any of them is. It is checked as one column would be."""
    first = decoders[0].column
    title = " + ".join(each.column.name for each in decoders)
    column = replace(
        first, name=title, cells=pa.array(np.sum(terms, axis=0)), facts=Facts(), origins=(Origin(title, 0),), blanked={}
    )
    total = decoder_for(column, name, field, roles).decode()
    ledger = roles.findings.ledger
    for decoder, term in zip(decoders, terms, strict=True):
        decoder.fates[~np.isnan(term)] = ledger.rule("converted", "added to a total")
        decoder.fates[~np.isnan(term) & np.isnan(total)] = ledger.rule(
            "blanked", "its total is incomplete or impossible"
        )
    return total


def _planned(table_map: TableMap, label: str) -> float:
    years = table_map.visits.get(visit_key(label), planned_years(label))
    if re.fullmatch(r"(19|20)\d\d", label) and np.isnan(years):
        return float(label)
    return nominal_years(label) if np.isnan(years) else years


def _identified(observations: Observations, table_map: TableMap, findings: Findings) -> Observations:
    """The rows that name a participant. Any other row must be empty."""
    nameless = pd.isna(observations["participant"])
    if not nameless.any():
        return observations
    made_up = {WAVE, PLANNED, *["visit"] * (WAVE in observations or len(set(observations.texts("visit"))) == 1)}
    strays = nameless & observations.filled(set(observations.names) - made_up)
    findings.problems += observations.problems(
        strays, "values have no participant", "Give every row its participant's ID."
    )
    diagnoses = observations.texts("diagnosis")
    told = {
        "dementias": np.isin(diagnoses, DEMENTIA_LABELS) | (observations.numbers("event") == 1),
        "deaths": (diagnoses == "dead") | (observations.numbers("died") == 1) | observations.filled(["death_date"]),
    }
    for outcome in told.keys() - table_map.allowed:
        what = f"{outcome} would be lost with the rows that have no participant"
        findings.problems += observations.problems(
            nameless & told[outcome], what, "", skippable=False, fixes=[allowing(outcome)]
        )
    return observations.without(nameless, f"{INVALID}the row has no participant")


def _refuse_ragged(roles: Roles, width: int) -> None:
    if not (rows := roles.table.ragged):
        return
    what = f"{count(len(rows), 'row does', 'rows do')} not have the header's {width} cells"
    remedy = "Quote cells that hold the separator, and check that the file is whole."
    may_lose = ("diagnosis" in roles or "event" in roles) and "dementias" not in roles.table_map.allowed
    if may_lose:
        remedy += " They may hold diagnoses, so they can be skipped only if a map has allow.lost_dementias = true."
    roles.findings.problems.append(Problem(roles.table.name, what, remedy, rows=rows, skippable=not may_lose))


def _check_head_size(observations: Observations, layout: Layout, findings: Findings) -> None:
    """FreeSurfer estimates the ICV from an atlas's scaling, which can fail while the brain is measured well."""
    if "icv" not in observations or "whole_brain" not in observations:
        return
    share = observations["whole_brain"] / observations["icv"]
    wrong = (share >= _BRAIN_SHARES[1]) | ((share < _BRAIN_SHARES[0]) & layout.has_outliers)
    what = "the intracranial volume is smaller than the brain, or over twice its size"
    if layout.has_outliers:
        findings.oddities += observations.problems(wrong, what, "That ICV was left out.")
    else:
        findings.problems += observations.problems(wrong, what, "Correct one of the two volumes.")
    observations.blank("icv", wrong, f"{INVALID * (not layout.has_outliers)}the ICV does not fit the brain")
