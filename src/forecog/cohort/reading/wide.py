"""Tables with a row a person and a column for each visit's value, such as `mmse_m12`, turned into a row a visit."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from forecog.cohort.findings import Findings, quoted
from forecog.cohort.layouts import Field, Layout
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.reading.visit_columns import VisitColumn, visit_columns, with_stems
from forecog.cohort.sheets import Cells, Sheet, distinct, name_key
from forecog.cohort.sheets.sheet import check_size
from forecog.cohort.vocabulary import planned_years
from forecog.errors import InputError

_NOWHERE = -1
_CLOCKS = ("years", "date", "age")
# Two columns are added: when each visit was planned for, and its place among the visits.
WIDE_FIELDS = {"_planned": Field("planned years of the visit"), "_wide": Field("order of the visit")}


def lengthen(sheet: Sheet, layout: Layout, findings: Findings) -> tuple[Sheet, Layout]:
    """The sheet with a row a visit, if it is wide. In a long one, columns that hold other visits are ignored."""
    layout = with_stems(layout)
    roles = layout.roles
    columns = visit_columns(sheet.header, layout, roles)
    if not columns:
        return sheet, layout
    if not _has_row_a_person(sheet, roles):
        later = [name_key(sheet.header[at]) for at, each in columns.items() if planned_years(each.label) != 0]
        return sheet, replace(layout, ignored={**layout.ignored, "|".join(later): FUTURE})

    sheet, columns = _with_one_name_each(sheet, columns, layout)
    visits = _visits(sheet.header, columns)
    years = {label: _years(label, layout.visit_years) for label in visits}
    clocks = {label: {roles.get(key) for key in visit} for label, visit in visits.items()}
    shared = [clock for clock in _CLOCKS if all(clock in each for each in clocks.values())]
    untimed = [label for label in visits if math.isnan(years[label])] if len(visits) > 1 else []
    examples = quoted((sheet.header[at] for at in columns), 3)
    if untimed and not shared:
        lines = ", ".join(f"{label} = ?" for label in untimed)
        raise InputError(
            f"{sheet.name}: columns such as {examples} seem to hold different visits, whose times are not given. "
            f"Add each visit's date or age, or give its years since baseline in a --columns map: "
            f"visits = {{ {lines} }}. If they are not visits, list them in the map under ignore or measures."
        )
    findings.notes.append(f"Columns such as {examples} are read as the visits that they name.")
    fields = {**layout.fields, **WIDE_FIELDS}
    clock = "age" if untimed and shared == ["age"] else layout.clock
    return _stacked(sheet, columns, visits, years, roles), replace(layout, fields=fields, clock=clock)


def _with_one_name_each(
    sheet: Sheet, columns: dict[int, VisitColumn], layout: Layout
) -> tuple[Sheet, dict[int, VisitColumn]]:
    """`dx_m12` follows on from `diagnosis`."""
    usual = {key: field.columns[0] for _, field in reversed(layout.choices) for key in field.keys}
    columns = {at: each._replace(stem=usual.get(name_key(each.stem), each.stem)) for at, each in columns.items()}
    stems = {each.stem for each in columns.values()}
    header = tuple(
        usual[name_key(name)] if at not in columns and usual.get(name_key(name)) in stems else name
        for at, name in enumerate(sheet.header)
    )
    labels = {new: sheet.facts[old] for new, old in zip(header, sheet.header, strict=True) if old in sheet.facts}
    return replace(sheet, header=header, facts=labels), columns


def _has_row_a_person(sheet: Sheet, roles: Mapping[str, str]) -> bool:
    at = next(at for at, column in enumerate(sheet.header) if roles.get(name_key(column)) == "participant")
    texts, places = distinct(sheet.load([at]).columns[at])
    return all(rows == 1 for text, rows in zip(texts, np.bincount(places), strict=True) if text)


def _years(label: str, stated: Mapping[str, float]) -> float:
    if label in stated:
        return stated[label]
    return int(label) if re.fullmatch(r"\d{4}", label) else planned_years(label or "baseline")


def _visits(header: Sequence[str], columns: Mapping[int, VisitColumn]) -> dict[str, dict[str, int]]:
    """For each visit, the positions of its columns by key. The columns with no label are those of the first."""
    visits: dict[str, dict[str, int]] = {}
    for at, column in columns.items():
        label = "bl" if planned_years(column.label) == 0 else column.label
        other = visits.setdefault(label, {}).setdefault(name_key(column.stem), at)
        if other != at:
            raise InputError(f"The columns {quoted([header[other], header[at]])} name the same visit. Keep one.")
    plain = {name_key(each): at for at, each in enumerate(header) if at not in columns}
    firsts = [label for label in visits if re.fullmatch(r"bl|pre|(19|20)\d\d|\D*[01]", label)]
    firsts = [label for label in firsts if not planned_years(label) > 0]
    first = min(firsts, key=lambda label: (label != "bl", int(re.sub(r"\D", "", label) or 0)), default="")
    if first == "bl" and (twice := visits[first].keys() & plain.keys()):
        pair = quoted(header[each[min(twice)]] for each in (plain, visits[first]))
        raise InputError(
            f"Of the columns {pair}, the first names no visit. Rename it, or ignore it in a --columns map."
        )
    first = "" if visits.get(first, {}).keys() & plain.keys() else first
    return {first: plain | visits.pop(first, {}), **visits}


def _stacked(
    sheet: Sheet,
    columns: Mapping[int, VisitColumn],
    visits: Mapping[str, Mapping[str, int]],
    years: Mapping[str, float],
    roles: Mapping[str, str],
) -> Sheet:
    keys = {name_key(column.stem): column.stem for column in columns.values()}
    plain = [at for at, each in enumerate(sheet.header) if at not in columns and name_key(each) not in keys]
    header = (*(sheet.header[at] for at in plain), *keys.values())
    lasting = {key for key, role in roles.items() if role in ("participant", "site", "phase", "marital_status")}

    def positions(order: int, visit: Mapping[str, int]) -> list[int]:
        repeated = (at if not order or name_key(sheet.header[at]) in lasting else _NOWHERE for at in plain)
        return [*repeated, *(visit.get(key, _NOWHERE) for key in keys)]

    def load(wanted: Sequence[int]) -> Cells:
        sources = [positions(order, visit) for order, visit in enumerate(visits.values())]
        cells = sheet.load(sorted({at for each in sources for at in each} - {_NOWHERE}))
        size = len(cells.rows)
        check_size(sheet.name, rows=size * len(visits), columns=len(wanted))
        stacked = [_joined(list(map(cells.columns.get, places)), size) for places in zip(*sources, strict=True)]
        stacked += [pa.array(np.repeat([float(years[label]) for label in visits], size))]
        stacked += [pa.array(np.repeat(np.arange(len(visits), dtype=float), size))]
        return Cells({at: stacked[at] for at in wanted}, np.tile(cells.rows, len(visits)), cells.ragged)

    stems_of = ((each.stem, sheet.header[at]) for at, each in columns.items())
    labels = {stem: sheet.facts[name] for stem, name in stems_of if name in sheet.facts}
    added = (field.columns[0] for field in WIDE_FIELDS.values())
    return Sheet(sheet.name, (*header, *added), load, {**sheet.facts, **labels})


def _joined(parts: Sequence[pa.Array | None], size: int) -> pa.Array:
    numeric = all(pa.types.is_float64(part.type) for part in parts if part is not None)
    kind = pa.float64() if numeric else pa.string()
    return pa.concat_arrays([pa.nulls(size, kind) if part is None else part.cast(kind) for part in parts])
