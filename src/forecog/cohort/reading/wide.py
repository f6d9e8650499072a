"""Tables with a row a person and a column for each visit's value, such as `mmse_m12`, turned into a row a visit."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, quoted
from forecog.cohort.layouts import Field, Layout
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.reading.inference import measure_name, refused_by_name
from forecog.cohort.sheets import Cells, Sheet, distinct, name_key
from forecog.cohort.sheets.sheet import check_size
from forecog.cohort.vocabulary import TIMED_LABEL, planned_years
from forecog.errors import InputError

_WAVE = r"(?:w|wave|v|visit|t|time|tp|fu|follow_?up|round|ses)_?\d\d?|fu|follow_?up|pre|post|last|final|sc|screening"
_WORDED = re.compile(f"{TIMED_LABEL}|{_WAVE}")
_NUMBERED = re.compile(r"\d\d?|(19|20)\d\d")
_LONGEST_LABEL = 14
_CLOCKS = ("years", "date", "age")
# Two columns are added: when each visit was planned for, and its place among the visits.
WIDE_FIELDS = {"_planned": Field("planned years of the visit"), "_wide": Field("order of the visit")}


class _Column(NamedTuple):
    stem: str
    label: str
    role: str
    """What the layout reads the stem as, if anything."""


def lengthen(sheet: Sheet, layout: Layout, findings: Findings) -> tuple[Sheet, Layout]:
    """The sheet with a row a visit, if it is wide. In a long one, columns that hold other visits are ignored."""
    roles = {key: name for name, field in reversed(layout.choices) for key in field.keys}
    columns = _visit_columns(sheet.header, layout, roles)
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


def _visit_columns(header: Sequence[str], layout: Layout, roles: Mapping[str, str]) -> dict[int, _Column]:
    """By position, the columns that belong to one visit; or none, unless some of them prove the table wide."""
    open_to = [at for at, each in enumerate(header) if not layout.why_ignored(each) and refused_by_name(each) != FUTURE]
    split = {at: column for at in open_to if (column := _split(header[at], roles))}
    stems = {column.stem for at, column in split.items() if name_key(header[at]) not in roles}
    split = {at: column for at, column in split.items() if column.stem in stems}
    plain = {name_key(header[at]) for at in open_to if at not in split}
    timed = any(roles.get(key) in ("years", "date", "visit") for key in plain)

    labels: dict[str, set[str]] = {}
    for column in split.values():
        labels.setdefault(column.stem, {""} if name_key(column.stem) in plain else set()).add(column.label)
    several_numbered = len({each.stem for each in split.values() if each.role and each.label.isdigit()}) > 1

    def proves(column: _Column) -> bool:
        own = labels[column.stem]
        if column.label.isdigit():
            # Numbers may count a test's items instead.
            return bool(column.role) and len(own) > 1 and (several_numbered or not timed)
        if planned_years(column.label) == 0:
            return bool(column.role) and "" not in own and not timed
        if column.role:
            return len(own) > 1 or not re.fullmatch(r"\D+[01]", column.label) or planned_years(column.label) > 0
        return len(own) > 1 and not timed and not all(label[:1].isdigit() for label in own)

    proven = {column.label for column in split.values() if proves(column)}
    kinds = {re.sub(r"\d", "", label) for label in proven}
    if any(planned_years(label) != 0 for label in proven):
        kinds |= {column.label for column in split.values() if planned_years(column.label) == 0}
    return {
        at: column
        for at, column in split.items()
        if column.label in proven or re.sub(r"\d", "", column.label) in kinds - {""}
    }


def _split(column: str, roles: Mapping[str, str]) -> _Column | None:
    """A name as a stem and a visit's label. Only a stem that the layout knows may run into its label."""
    name = measure_name(column)
    found = []
    for size in range(1, min(len(name), _LONGEST_LABEL)):
        for label, rest, ends in ((name[-size:], name[:-size], True), (name[:size], name[size:], False)):
            apart = rest.endswith("_") if ends else rest.startswith("_")
            numbered = ends and _NUMBERED.fullmatch(label) and (apart or size == 1)
            if numbered or _WORDED.fullmatch(label):
                role = roles.get(name_key(rest), "")
                if _can_vary(role, bool(numbered)) and (role or apart) and not re.search(r"(kg|per)_m_?2$", name):
                    found.append(_Column(rest.strip("_"), re.sub(r"_|(?<!\d)0(?=\d)", "", label), role))
    return max(found, key=lambda each: (bool(each.role), len(each.label)), default=None)


def _can_vary(role: str, numbered: bool) -> bool:
    """A number after APOE or a protein is part of its name."""
    measure = CATALOGUE.get(role)
    return role != "participant" and not (numbered and measure and (measure.constant or measure.unit == "pg/ml"))


def _with_one_name_each(sheet: Sheet, columns: dict[int, _Column], layout: Layout) -> tuple[Sheet, dict[int, _Column]]:
    """`dx_m12` follows on from `diagnosis`."""
    usual = {key: field.columns[0] for _, field in reversed(layout.choices) for key in field.keys}
    columns = {at: each._replace(stem=usual.get(name_key(each.stem), each.stem)) for at, each in columns.items()}
    stems = {each.stem for each in columns.values()}
    header = tuple(
        usual[name_key(name)] if at not in columns and usual.get(name_key(name)) in stems else name
        for at, name in enumerate(sheet.header)
    )
    labels = {new: sheet.labels[old] for new, old in zip(header, sheet.header, strict=True) if old in sheet.labels}
    return replace(sheet, header=header, labels=labels), columns


def _has_row_a_person(sheet: Sheet, roles: Mapping[str, str]) -> bool:
    at = next(at for at, column in enumerate(sheet.header) if roles.get(name_key(column)) == "participant")
    texts, places = distinct(sheet.load([at]).columns[at])
    return all(rows == 1 for text, rows in zip(texts, np.bincount(places), strict=True) if text)


def _years(label: str, stated: Mapping[str, float]) -> float:
    if label in stated:
        return stated[label]
    return int(label) if re.fullmatch(r"\d{4}", label) else planned_years(label or "baseline")


def _visits(header: Sequence[str], columns: Mapping[int, _Column]) -> dict[str, dict[str, int]]:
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
    columns: Mapping[int, _Column],
    visits: Mapping[str, Mapping[str, int]],
    years: Mapping[str, float],
    roles: Mapping[str, str],
) -> Sheet:
    keys = {name_key(column.stem): column.stem for column in columns.values()}
    plain = [at for at, each in enumerate(sheet.header) if at not in columns and name_key(each) not in keys]
    header = (*(sheet.header[at] for at in plain), *keys.values())
    lasting = {key for key, role in roles.items() if role in ("participant", "site", "phase", "marital_status")}

    def positions(order: int, visit: Mapping[str, int]) -> list[int | None]:
        repeated = (at if not order or name_key(sheet.header[at]) in lasting else None for at in plain)
        return [*repeated, *map(visit.get, keys)]

    def load(wanted: Sequence[int]) -> Cells:
        sources = [positions(order, visit) for order, visit in enumerate(visits.values())]
        cells = sheet.load(sorted({at for each in sources for at in each if at is not None}))
        size = len(cells.rows)
        check_size(sheet.name, rows=size * len(visits), columns=len(wanted))
        stacked = [_joined([cells.columns.get(each[at]) for each in sources], size) for at in range(len(header))]  # type: ignore[arg-type]
        stacked += [pa.array(np.repeat([float(years[label]) for label in visits], size))]
        stacked += [pa.array(np.repeat(np.arange(len(visits), dtype=float), size))]
        return Cells({at: stacked[at] for at in wanted}, np.tile(cells.rows, len(visits)), cells.ragged)

    labels = {
        each.stem: sheet.labels[sheet.header[at]] for at, each in columns.items() if sheet.header[at] in sheet.labels
    }
    return Sheet(
        sheet.name, (*header, *(each.columns[0] for each in WIDE_FIELDS.values())), load, {**sheet.labels, **labels}
    )


def _joined(parts: Sequence[pa.Array | None], size: int) -> pa.Array:
    numeric = all(pa.types.is_float64(part.type) for part in parts if part is not None)
    kind = pa.float64() if numeric else pa.string()
    return pa.concat_arrays([pa.nulls(size, kind) if part is None else part.cast(kind) for part in parts])
