"""From a sheet and its layout to records."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import ColumnUse, Findings, Problem, count, printable, quoted
from forecog.cohort.layouts import ROLES, Field, Layout
from forecog.cohort.layouts.features import imaging_measure
from forecog.cohort.reading import inference
from forecog.cohort.reading.decode import Column
from forecog.cohort.records import Records
from forecog.cohort.sheets import Cells, DateOrder, DecimalMark, Sheet, decimal_mark, label_key, name_key
from forecog.cohort.vocabulary import SPELLINGS, YES_NO

_AGES = ("baseline_age", "onset_age", "death_age")
_UNBOUNDED = Measure("", "", "context")
_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True)
class _Selection:
    fields: dict[str, tuple[list[int], Field]]
    """By measure or role, the positions of its columns and how to read them."""
    unnamed: list[int]
    """Columns that are predictors if their cells allow."""


def extract(sheet: Sheet, layout: Layout, findings: Findings, dates: DateOrder | None = None) -> Records:
    reported = len(findings.problems)
    selection = _select(sheet, layout, findings)
    cells = sheet.load(sorted({at for places, _ in selection.fields.values() for at in places} | {*selection.unnamed}))
    if cells.ragged:
        what = f"{count(len(cells.ragged), 'row does', 'rows do')} not have the header's {len(sheet.header)} cells"
        remedy = "Quote cells that hold the separator, and check that the file is whole."
        findings.problems.append(Problem(sheet.name, what, remedy, rows=cells.ragged))
    mark = decimal_mark(cells.columns.values())
    records = Records({"_row": cells.rows.astype(float), "_file": np.full(len(cells.rows), sheet.name, object)})
    for name, (places, field) in _with_inferred(selection, sheet, cells, mark, findings).items():
        parts = [Column(sheet.name, sheet.header[at].strip(), cells.columns[at], cells.rows, findings) for at in places]
        column = _total(parts, field, layout, mark) if field.total else parts[0]
        records[name] = _decode(column, name, field, layout, mark, dates)
        if (measure := field.measure or CATALOGUE.get(name)) and not name.startswith("_"):
            records.measures[name] = replace(measure, source=field.source) if field.source else measure
        findings.columns += [ColumnUse(sheet.name, part.name, used_as=name.strip("_")) for part in parts]
    records = _identified(_without_trimmings(records, findings, reported), findings)
    findings.notes.extend(layout.notes.values())
    return layout.derive(records, findings) if layout.derive and len(records) else records


def is_synthetic(records: Records) -> bool:
    marks = set(records["synthetic"]) if "synthetic" in records else set()
    return any(mark and mark.lower() not in ("0", "false", "no") for mark in marks)


def _select(sheet: Sheet, layout: Layout, findings: Findings) -> _Selection:
    positions: dict[str, list[int]] = {}
    for at, column in enumerate(sheet.header):
        positions.setdefault(name_key(column), []).append(at)
    fields: dict[str, tuple[list[int], Field]] = {}
    for name, field in layout.choices:
        found = [positions[key][0] for key in field.keys if key in positions]
        if name not in fields and len(found) >= (len(field.keys) if field.total else 1):
            fields[name] = found if field.total else found[:1], field
    taken = {name_key(sheet.header[at]) for places, _ in fields.values() for at in places}
    unnamed = []
    for key, places in positions.items():
        column = sheet.header[places[0]]
        if key not in taken:
            if reason := _why_ignored(column, layout):
                findings.columns += [ColumnUse(sheet.name, sheet.header[at], "", reason) for at in places if key]
                continue
            unnamed.append(places[0])
        if len(places) > 1:
            what, remedy = f"{len(places)} columns have this name", "Rename or remove all but one."
            findings.problems.append(Problem(sheet.name, what, remedy, printable(column), skippable=False))
    return _Selection(fields, unnamed)


def _why_ignored(column: str, layout: Layout) -> str:
    key = name_key(column)
    stated = next((reason for pattern, reason in layout.ignored.items() if re.fullmatch(pattern, key)), "")
    return stated or (
        "another column gives it" if key in layout.keys else layout.others or inference.refused_by_name(column)
    )


def _with_inferred(
    selection: _Selection, sheet: Sheet, cells: Cells, mark: DecimalMark, findings: Findings
) -> dict[str, tuple[list[int], Field]]:
    fields = dict(selection.fields)
    for name, (places, field) in selection.fields.items():
        if not (field.measure or name in ROLES or name in CATALOGUE or name.startswith("_")):
            found = inference.infer(sheet.header[places[0]], cells.columns[places[0]], mark)
            measure = replace(found, name=name) if isinstance(found, Measure) else Measure(name, name, kind="category")
            fields[name] = places, _inferred(measure, field.missing)
    for at in selection.unnamed:
        column = sheet.header[at]
        found = imaging_measure(inference.measure_name(column)) or inference.infer(column, cells.columns[at], mark)
        if isinstance(found, Measure) and not any(found.name in each for each in (fields, ROLES, CATALOGUE)):
            fields[found.name] = [at], _inferred(found)
        else:
            reason = found if isinstance(found, str) else f"the name {found.name} is taken"
            findings.columns.append(ColumnUse(sheet.name, column, ignored_because=reason))
    return fields


def _inferred(measure: Measure, missing: Collection[float | str] | None = None) -> Field:
    yes_or_no = (measure.kind, measure.high) == ("whole", 1)
    return Field(measure=measure, codes=YES_NO if yes_or_no else None, missing=missing)


def _total(parts: list[Column], field: Field, layout: Layout, mark: DecimalMark) -> Column:
    """The sum of several columns, which is missing if any of them is."""
    values = [part.numbers(Field(missing=field.missing), _UNBOUNDED, layout, mark) for part in parts]
    return replace(parts[0], name=" + ".join(part.name for part in parts), cells=pa.array(np.sum(values, axis=0)))


def _decode(
    column: Column, name: str, field: Field, layout: Layout, mark: DecimalMark, dates: DateOrder | None
) -> np.ndarray:
    measure = field.measure or CATALOGUE.get("age" if name in _AGES else name)
    cells = field.cells or ROLES.get(name) or ("text" if measure and measure.kind == "category" else "number")
    missing = layout.missing if field.missing is None else field.missing
    codes = {**SPELLINGS.get(name, {}), **field.codes}
    if cells in ("date", "birth date"):
        return column.days(dates, missing, birth=cells == "birth date")
    if cells == "number" and codes:
        return column.labels(codes, missing, closed=True, dtype=float)
    if cells == "number":
        return column.numbers(field, measure or _UNBOUNDED, layout, mark)
    if measure:
        stated = {label_key(category): category for category in measure.categories}
        return column.labels(stated | codes, missing, closed=bool(measure.categories))
    return column.labels(codes, missing, closed=True) if codes else column.texts()


def _without_trimmings(records: Records, findings: Findings, reported: int) -> Records:
    """Leave out a first row of units and a last row of totals, and what was reported of their cells."""
    named = np.flatnonzero(~pd.isna(records["participant"]))
    trimmings = {}
    if len(named) > 1 and _SUMMARY.fullmatch(records["participant"][named[-1]].rstrip(":")):
        trimmings[int(records["_row"][named[-1]])] = "a summary of the others"
    if len(named) and named[0] == 1 and not records.take(np.array([0])).filled(["diagnosis", *records.measures]).any():
        trimmings[int(records["_row"][0])] = "empty or a row of units"
    for row, what in trimmings.items():
        findings.notices.append(f"{records['_file'][0]}: row {row} is {what}, and was left out.")
    if trimmings:
        rest = [
            (each, tuple(row for row in each.rows if row not in trimmings)) for each in findings.problems[reported:]
        ]
        findings.problems[reported:] = [replace(each, rows=rows) for each, rows in rest if rows or not each.rows]
    return records.take(~np.isin(records["_row"], list(trimmings)))


def _identified(records: Records, findings: Findings) -> Records:
    """The rows that name a participant. Any other row must be empty."""
    nameless = pd.isna(records["participant"])
    if nameless.any():
        strays = records.take(nameless)
        filled = strays.filled(strays.values.keys() - {"_row", "_file"})
        findings.problems += strays.problems(
            filled, "values have no participant", "Give every row its participant's ID."
        )
        records = records.take(~nameless)
    spellings = pd.unique(records["participant"])
    folded = [spelling.casefold() for spelling in spellings]
    if len(set(folded)) < len(folded):
        alike = spellings[pd.Index(folded).duplicated(keep=False)]
        rows = pd.Index(records["participant"]).isin(alike)
        what = f"IDs such as {quoted(sorted(alike, key=str.casefold), 2)} differ only in capitals"
        findings.problems += records.problems(rows, what, "Spell each ID one way.", skippable=False)
    return records
