"""Wide tables, which have a column for each visit's value, such as `mmse_m12`. Their visits are stacked as rows."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from forecog.cohort.account import Origin
from forecog.cohort.arrays import Groups
from forecog.cohort.findings import Findings, Fix, Problem, printable, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.diagnosis import diagnosed_share
from forecog.cohort.hints.times import visits_fix
from forecog.cohort.layouts import Layout
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.maps.table_map import INPUT, TableMap, visit_key
from forecog.cohort.observations import OUTCOME_ROLES
from forecog.cohort.roles import is_fixed
from forecog.cohort.shapes.labels import Cut, VisitColumns, stated_cuts
from forecog.cohort.shapes.repeats import Repeats, likely_repeats
from forecog.cohort.sheets import Facts, check_size
from forecog.cohort.table import Column, Table
from forecog.cohort.vocabulary import planned_years
from forecog.errors import InputError

_MADE_UP = Origin("", 0)
_LASTING = ("site", "phase", "marital_status")
_MAY_HAVE_LABEL = re.compile(r"[\d\W_]|bl|base|fu|follow|pre|post|last|final|(?-i:[a-z][A-Z])", re.IGNORECASE)
Visit = dict[str, Column]
"""The columns of one visit, by their stems."""


def lengthen(table: Table, layout: Layout, table_map: TableMap, findings: Findings) -> Table:
    """A wide table with its visits stacked. In a long one, columns that hold later visits are left unread."""
    ids = table.ids
    unknown = [each for each in table.columns if each.key not in layout.keys]
    if ids is None or not (unknown or table_map.repeated):
        return table
    by_key = {column.key: column for column in table.columns}
    stated = stated_cuts({stem: list(map(by_key.get, keys)) for stem, keys in table_map.repeated.items()})
    # A wide table may repeat a few of its people by mistake.
    if not stated and len(ids.labels) < 0.9 * ids.filled.sum():
        if any(_MAY_HAVE_LABEL.search(column.name) for column in unknown):
            _leave_out_later_visits(table, ids, VisitColumns(table.columns, layout, table_map), table_map)
        return table

    others = [column for column in table.columns if column not in stated]
    found = VisitColumns(others, layout, table_map)
    has_outcomes = _has_outcomes(table, table_map)
    repeats = likely_repeats([each for each in others if not table_map.roles_of(each.keys)], found)
    if repeats and (has_outcomes or stated or "diagnosis" in map(found.role, repeats)):
        findings.problems.append(_question_of_repeats(table.name, repeats))
        # The table is read as if the answer were yes, so that the questions that would follow are asked with this one.
        stated |= stated_cuts(repeats)
        found = VisitColumns([column for column in others if column not in stated], layout, table_map)
    if has_outcomes:
        findings.problems += [_question(table.name, family) for family in found.doubtful]
        _leave_out_last_values(table, found)
    found.cuts |= stated
    if not found.cuts:
        return table
    examples = quoted((column.name for column in found.cuts), 3)
    findings.notes.append(f"Columns such as {examples} are read as the visits that they name.")
    return _stacked(table, ids, _visits(table, found, table_map), found, layout)


def _leave_out_later_visits(table: Table, ids: Column, found: VisitColumns, table_map: TableMap) -> None:
    people = Groups(ids.distinct[1])
    for column, cut in found.cuts.items():
        is_later = planned_years(cut.label) != 0 and not table_map.roles_of(column.keys)
        # Later diagnoses are left for the hints, which hold them against those of the visits.
        if is_later and is_fixed(column, people) and diagnosed_share(column) <= 0.5:
            table.leave_unread(column, FUTURE)


def _has_outcomes(table: Table, table_map: TableMap) -> bool:
    """Only beside an outcome can a later value that passes for a baseline's mislead a model."""
    told = f"{names.OUTCOME}|^status$"
    mapped = any(role in OUTCOME_ROLES for column in table.columns for role in table_map.roles_of(column.keys))
    return mapped or any(column.mentions(told) and not column.mentions(names.NO_OUTCOME) for column in table.columns)


def _leave_out_last_values(table: Table, found: VisitColumns) -> None:
    """Beside an outcome, a last score with no date or diagnosis of its own is a result, and cannot be a visit."""
    last = {column: cut for column, cut in found.cuts.items() if cut.label in ("last", "latest", "final")}
    if not any(cut.role in ("clock", "diagnosis") for cut in last.values()):
        for column in last:
            table.leave_unread(column, FUTURE)
            del found.cuts[column]


def _question(file: str, family: Mapping[str, Column]) -> Problem:
    inputs = {column.name: {"role": INPUT} for column in family.values()}
    fixes = (visits_fix(list(family)), Fix(("columns",), inputs, "If all were measured at baseline"))
    what = f"columns such as {quoted(inputs, 3)} may hold one measure at different visits"
    return Problem(file, what, "", skippable=False, fixes=fixes)


def _question_of_repeats(file: str, repeats: Repeats) -> Problem:
    listed = {stem: [column.name if column else "" for column in row] for stem, row in repeats.items()}
    inputs = {name: {"role": INPUT} for row in listed.values() for name in row if name}
    fixes = (
        Fix(("repeated",), listed, "If these are the columns of each visit in turn"),
        Fix(("columns",), inputs, "If all were measured at baseline"),
    )
    what = f"columns such as {quoted(inputs, 3)} seem to belong to different visits"
    remedy = "A column that the map does not list belongs to the first."
    return Problem(file, what, remedy, skippable=False, fixes=fixes)


def _visits(table: Table, found: VisitColumns, table_map: TableMap) -> dict[str, Visit]:
    """The visits in order, by label. The columns with no label are those of the first."""
    visits: dict[str, Visit] = {}
    for column, cut in found.cuts.items():
        other = visits.setdefault(cut.label, {}).setdefault(found.identity(cut.stem), column)
        if other is not column:
            raise InputError(f"{table.name}: the columns {quoted([other.name, column.name])} name one visit. Keep one.")
    plain: Visit = {}
    for at, column in enumerate(column for column in table.columns if column not in found.cuts):
        identity = found.identity(column.name)
        plain[f"{identity} {at}" if identity in plain else identity] = column

    def place(label: str) -> float:
        years = table_map.visits.get(visit_key(label), planned_years(label))
        return years if not math.isnan(years) else _place_by_name(label)

    labels = sorted(visits, key=place)
    first = labels[0]
    twice = visits[first].keys() & plain.keys()
    if first == "bl" and twice:
        pair = quoted(each[min(twice)].name for each in (plain, visits[first]))
        raise InputError(
            printable(f"Of the columns {pair}, the first names no visit. Rename it, or ignore it in a map.")
        )
    is_later = planned_years(first) > 0 or re.match(r"fu|follow|post|last|latest|final|end|\D*([2-9]|1\d)$", first)
    # HRS's waves may begin at 10, and then no measure of theirs stands without a label.
    begins_late = len(labels) > 1 and re.fullmatch(r"[rw]\d+|wave\d+", first)
    if twice or (is_later and not begins_late and table_map.visits.get(visit_key(first)) != 0):
        return {"bl": plain, **{label: visits[label] for label in labels}}
    return {label: (plain if label == first else {}) | visits[label] for label in labels}


def _place_by_name(label: str) -> float:
    if label in ("sc", "screening", "pre", "first"):
        return -1
    number = re.search(r"\d+", label)
    return int(number[0]) / 1e4 if number else 1e3 if re.match("fu|follow|post|last|latest|final|end", label) else 1


def _stacked(table: Table, ids: Column, visits: Mapping[str, Visit], found: VisitColumns, layout: Layout) -> Table:
    size = len(table.rows)
    stems = dict.fromkeys(stem for visit in visits.values() for stem in visit)
    check_size(table.name, rows=size * len(visits), columns=len(stems))
    columns = []
    for stem in stems:
        parts = [visit.get(stem) for visit in visits.values()]
        own = [part for part in parts if part]
        if len(own) == 1 and parts[0] and layout.roles.get(parts[0].key) in _LASTING:
            columns.append(_repeated(parts[0], len(visits)))
        else:
            columns.append(_joined(_name_of(own[0], found.cuts), parts, size))
    labels = pa.array(list(visits)).take(np.repeat(np.arange(len(visits)), size))
    return replace(
        table,
        columns=columns,
        rows=np.tile(table.rows, len(visits)),
        ids=_repeated(ids, len(visits)),
        visit=Column("visit", labels, Facts(), (_MADE_UP,)),
        wave=np.repeat(np.arange(len(visits), dtype=float), size),
    )


def _name_of(column: Column, cuts: Mapping[Column, Cut]) -> str:
    return cuts[column].stem if column in cuts else column.name


def _repeated(column: Column, times: int) -> Column:
    joined = _joined(column.name, [column] * times, len(column.cells))
    return replace(joined, origins=(*column.origins, *[_MADE_UP] * (times - 1)))


def _joined(name: str, parts: Sequence[Column | None], size: int) -> Column:
    """One column from each visit's, with the labels and missing codes of them all."""
    own = [part for part in parts if part]
    if len({part.facts.unit for part in own} - {""}) > 1:
        raise InputError(f"The columns {quoted(part.name for part in own)} have different units. Convert them to one.")
    levels = {code: label for part in own for code, label in part.facts.levels.items()}
    # A code that means one thing at one visit and another at the next is replaced by its label.
    is_recoded = any(levels[code] != label for part in own for code, label in part.facts.levels.items())
    cells = [None if part is None else _labelled(part) if is_recoded else part.cells for part in parts]
    kind = pa.float64() if all(each is None or pa.types.is_float64(each.type) for each in cells) else pa.string()
    facts = replace(
        own[0].facts,
        label=own[0].facts.label * (own[0].name == name),
        levels={} if is_recoded else levels,
        missing=frozenset().union(*(part.facts.missing for part in own)),
    )
    nothing = np.zeros(size, bool)
    blanked = {
        rule: np.concatenate([part.blanked.get(rule, nothing) if part else nothing for part in parts])
        for rule in {rule for part in own for rule in part.blanked}
    }
    joined = pa.concat_arrays([pa.nulls(size, kind) if each is None else each.cast(kind) for each in cells])
    origins = tuple(part.origins[0] if part else _MADE_UP for part in parts)
    return Column(name, joined, facts, origins, own[0].mark, blanked)


def _labelled(column: Column) -> pa.Array:
    texts, places = column.distinct
    labels = [text if text in column.facts.missing else column.facts.levels.get(text, text) for text in texts]
    return pa.array(labels, pa.string()).take(places)
