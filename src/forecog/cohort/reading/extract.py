"""From a sheet and its layout to records."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import ColumnUse, Findings, Problem, count, printable, quoted
from forecog.cohort.layouts import ROLES, Field, Layout
from forecog.cohort.layouts.features import imaging_measure
from forecog.cohort.layouts.tidy import UNITS
from forecog.cohort.reading import inference
from forecog.cohort.reading.decode import Column
from forecog.cohort.reading.identity import check_spellings
from forecog.cohort.reading.wide import WIDE_FIELDS
from forecog.cohort.records import Records
from forecog.cohort.sheets import DateOrder, DecimalMark, Sheet, decimal_mark, distinct, label_key, name_key
from forecog.cohort.vocabulary import SPELLINGS, YES_NO

_AGES = ("baseline_age", "onset_age", "death_age", "alive_age")
_OUTCOMES = {"event", "died"} | {role for role in ROLES if role.startswith(("onset_", "death_"))}
# The share of the skull that a brain can fill, from the most atrophied to the youngest.
_BRAIN_SHARES = (0.5, 1)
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
    sheet = _with_distinct_names(sheet)
    selection = _select(sheet, layout, findings)
    cells = sheet.load(sorted({at for places, _ in selection.fields.values() for at in places} | {*selection.unnamed}))
    if cells.ragged:
        what = f"{count(len(cells.ragged), 'row does', 'rows do')} not have the header's {len(sheet.header)} cells"
        remedy = "Quote cells that hold the separator, and check that the file is whole."
        findings.problems.append(Problem(sheet.name, what, remedy, rows=cells.ragged))
    mark = decimal_mark(cells.columns.values())

    def column_at(at: int, name: str = "", field: Field | None = None) -> Column:
        title = sheet.header[at]
        column = Column(sheet.name, title.strip(), cells.columns[at], cells.rows, findings, name not in _OUTCOMES)
        facts = sheet.about(title)
        if facts.missing:
            texts, places = distinct(column.cells)
            column = replace(column, cells=pc.if_else(np.isin(texts, list(facts.missing))[places], None, column.cells))
        if facts.conversion:
            findings.notes.append(printable(f"In {title}, {facts.conversion}."))
        return _with_labels(column, facts.levels, name, field) if facts.levels else column

    records = Records({"_row": cells.rows.astype(float), "_file": np.full(len(cells.rows), sheet.name, object)})
    for name, (parts, field) in _with_inferred(selection, column_at, mark, findings).items():
        column = _total(parts, field, layout, mark) if field.total else parts[0]
        field = _in_stated_unit(column, name, field, sheet.about(column.name).unit)
        records[name] = _decode(column, name, field, layout, mark, dates)
        if (measure := field.measure or CATALOGUE.get(name)) and not name.startswith("_"):
            records.measures[name] = replace(measure, source=field.source) if field.source else measure
        if name not in WIDE_FIELDS:
            findings.columns += [ColumnUse(sheet.name, part.name, used_as=name.strip("_")) for part in parts]
        if name == "event":
            records["_event_column"] = np.full(len(records), column.name if not field.codes else None, object)
    records = _identified(_without_trimmings(records, findings, reported), findings)
    findings.notes.extend(layout.notes.values())
    records = layout.derive(records, findings) if layout.derive and len(records) else records
    if not layout.holds_samples:
        check_spellings(records, findings)
    _check_head_size(records, layout, findings)
    return records


def is_synthetic(records: Records) -> bool:
    marks = set(records["synthetic"]) if "synthetic" in records else set()
    return any(mark and mark.lower() not in ("0", "false", "no") for mark in marks)


def _with_distinct_names(sheet: Sheet) -> Sheet:
    """`neutrophils_%` is told from `neutrophils` by spelling out its sign."""
    repeated = {key for key, columns in Counter(map(name_key, sheet.header)).items() if columns > 1}
    return replace(
        sheet, header=tuple(inference.spelt_out(each) if name_key(each) in repeated else each for each in sheet.header)
    )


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
            if layout.by_pattern and (matched := layout.by_pattern(column)) and matched.measure:
                fields[matched.measure.name] = places[:1], matched
            elif reason := "it is an outcome" if sheet.about(column).outcome else _why_ignored(column, layout):
                findings.columns += [ColumnUse(sheet.name, sheet.header[at], "", reason) for at in places if key]
                continue
            elif len({inference.measure_name(sheet.header[at]) for at in places}) == len(places):
                unnamed += places
                continue
        if key and len(places) > 1:
            what, remedy = f"{len(places)} columns have this name", "Rename or remove all but one."
            findings.problems.append(Problem(sheet.name, what, remedy, printable(column), skippable=False))
    return _Selection(fields, unnamed)


def _why_ignored(column: str, layout: Layout) -> str:
    if reason := layout.why_ignored(column):
        return reason
    if name_key(column) in layout.keys:
        return "another column gives it"
    return layout.others or inference.refused_by_name(column)


def _with_labels(column: Column, labels: Mapping[Any, str], name: str, field: Field | None) -> Column:
    # A code in letters, such as `AD` or `left`, says what it means better than a description does.
    spellings = SPELLINGS.get(name)
    labels = {
        code: label
        for code, label in labels.items()
        if not any(map(str.isalpha, str(code))) or (spellings and label_key(str(code)) not in spellings)
    }
    if field is None or _is_undescribed(name, field):
        return column.labelled(labels, Field(), None, numeric=not inference.can_be_categories(list(labels.values())))
    measure = field.measure or CATALOGUE.get(name)
    if _cell_type(name, field, measure) == "text" or field.codes or name in SPELLINGS:
        return column.labelled(labels, Field(codes=field.codes, cells="text"), measure, numeric=False)
    return column.labelled(labels, field, measure, numeric=True)


def _in_stated_unit(column: Column, name: str, field: Field, unit: str) -> Field:
    wanted = "years" if name.endswith(("years", "age")) else CATALOGUE[name].unit if name in CATALOGUE else ""
    if not unit or wanted not in UNITS:
        return field
    stated = unit.lower().replace("³", "3").replace("^", "")
    stated = {"min": "minutes", "mins": "minutes", "secs": "s", "year": "years", "y": "years"}.get(stated, stated)
    field = field.under(column.name)
    if stated in UNITS[wanted]:
        field.scale = UNITS[wanted][stated]
    else:
        what, remedy = f"its unit, {quoted([unit])}, cannot be converted to {wanted}", "Convert it, or rename it."
        column.findings.problems.append(Problem(column.file, what, remedy, printable(column.name), skippable=False))
    return field


def _is_undescribed(name: str, field: Field) -> bool:
    return not (field.measure or name in ROLES or name in CATALOGUE or name.startswith("_"))


def _with_inferred(
    selection: _Selection, column_at: Callable[..., Column], mark: DecimalMark, findings: Findings
) -> dict[str, tuple[list[Column], Field]]:
    """The columns to read and how, once their cells have told what the layout does not."""
    fields = {}
    for name, (places, field) in selection.fields.items():
        parts = [column_at(at, name, field) for at in places]
        if _is_undescribed(name, field):
            found = inference.infer(parts[0].name, parts[0].cells, mark)
            measure = replace(found, name=name) if isinstance(found, Measure) else Measure(name, name, kind="category")
            field = _inferred(measure, field.missing)
        fields[name] = parts, field
    for column in map(column_at, selection.unnamed):
        found = imaging_measure(inference.measure_name(column.name)) or inference.infer(column.name, column.cells, mark)
        if isinstance(found, Measure) and not any(found.name in each for each in (fields, ROLES, CATALOGUE)):
            fields[found.name] = [column], _inferred(found)
        else:
            reason = found if isinstance(found, str) else f"the name {found.name} is taken"
            findings.columns.append(ColumnUse(column.file, column.name, ignored_because=reason))
    return fields


def _cell_type(name: str, field: Field, measure: Measure | None) -> str:
    return field.cells or ROLES.get(name) or ("text" if measure and measure.kind == "category" else "number")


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
    cells = _cell_type(name, field, measure)
    missing = layout.missing if field.missing is None else field.missing
    # A map that explains a flag explains all of it: where 2 is the event, 1 is not.
    codes = field.codes if field.codes and name in _OUTCOMES else {**SPELLINGS.get(name, {}), **field.codes}
    if cells.endswith("date"):
        return column.days(dates, missing, cells)
    if cells == "number" and codes:
        return column.labels(codes, missing, closed=True, dtype=float)
    if cells == "number":
        return column.numbers(field, measure or _UNBOUNDED, layout, mark)
    if measure:
        stated = {label_key(category): category for category in measure.categories}
        return column.labels({**stated, **codes}, missing, closed=bool(measure.categories))
    return column.labels(codes, missing, closed=True) if codes else column.texts(mark)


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
        filled = strays.filled(strays.values.keys() - {"_row", "_file", "_event_column", *WIDE_FIELDS})
        findings.problems += strays.problems(
            filled, "values have no participant", "Give every row its participant's ID."
        )
        records = records.take(~nameless)
    return records


def _check_head_size(records: Records, layout: Layout, findings: Findings) -> None:
    """FreeSurfer estimates the ICV from an atlas's scaling, which can fail while the brain is measured well."""
    if "icv" not in records or "whole_brain" not in records:
        return
    share = records["whole_brain"] / records["icv"]
    wrong = (share >= _BRAIN_SHARES[1]) | ((share < _BRAIN_SHARES[0]) & layout.has_outliers)
    what = "the intracranial volume is smaller than the brain, or over twice its size"
    if layout.has_outliers:
        findings.oddities += records.problems(wrong, what, "That ICV was left out.")
    else:
        findings.problems += records.problems(wrong, what, "Correct one of the two volumes.")
    records["icv"] = np.where(wrong, np.nan, records["icv"])
