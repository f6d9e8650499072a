"""From a sheet and its layout to records."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.cohort import others
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.decode import Column
from forecog.cohort.findings import ColumnUse, Findings, Problem, count, printable, quoted
from forecog.cohort.layouts import ROLES, Field, Layout
from forecog.cohort.measures import Measure
from forecog.cohort.records import Records
from forecog.cohort.sheets import DateOrder, Sheet, decimal_mark, label_key, name_key
from forecog.cohort.sheets.numbers import DecimalMark
from forecog.cohort.vocabulary import SPELLINGS, YES_NO

_AGES = ("baseline_age", "onset_age", "death_age")
_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True)
class _Plan:
    fields: dict[str, tuple[int, Field]]
    """By measure or role, the position of its column and how to read it."""
    unnamed: list[int]
    """Columns that are predictors if their cells allow."""


def extract(sheet: Sheet, layout: Layout, findings: Findings, dates: DateOrder | None = None) -> Records:
    plan = _plan(sheet, layout, findings)
    cells = sheet.load(sorted({at for at, _ in plan.fields.values()} | {*plan.unnamed}))
    if cells.ragged:
        what = f"{count(len(cells.ragged), 'row does', 'rows do')} not have the header's {len(sheet.header)} cells"
        remedy = "Quote cells that hold the separator, and check that the file is whole."
        findings.problems.append(Problem(sheet.name, what, remedy, rows=cells.ragged))
    mark = decimal_mark(cells.columns.values())
    fields = dict(plan.fields)
    for at in plan.unnamed:
        found = others.imaging_measure(sheet.header[at]) or others.infer(sheet.header[at], cells.columns[at], mark)
        if isinstance(found, Measure) and found.name not in fields and found.name not in ROLES:
            yes_or_no = (found.kind, found.high) == ("whole", 1)
            fields[found.name] = at, Field(measure=found, codes=YES_NO if yes_or_no else None)
        else:
            reason = found if isinstance(found, str) else f"the name {found.name} is taken"
            findings.columns.append(ColumnUse(sheet.name, sheet.header[at], ignored_because=reason))

    records = Records({"_row": cells.rows.astype(float), "_file": np.full(len(cells.rows), sheet.name, object)})
    reported = len(findings.problems)
    for name, (at, field) in fields.items():
        column = Column(sheet.name, sheet.header[at].strip(), cells.columns[at], cells.rows, findings)
        records[name] = _decode(column, name, field, layout, mark, dates)
        if measure := field.measure or CATALOGUE.get(name):
            records.measures[name] = replace(measure, source=field.source) if field.source else measure
        findings.columns.append(ColumnUse(sheet.name, column.name, used_as=name.strip("_")))
    records = _without_summary(records, findings, reported)
    records = _identified(records, findings) if "participant" in records else records
    findings.notes.extend(layout.notes)
    return layout.derive(records, findings) if layout.derive and len(records) else records


def _plan(sheet: Sheet, layout: Layout, findings: Findings) -> _Plan:
    positions: dict[str, list[int]] = {}
    for at, column in enumerate(sheet.header):
        positions.setdefault(name_key(column), []).append(at)
    fields: dict[str, tuple[int, Field]] = {}
    for name, field in layout.choices:
        if name not in fields and (key := next((key for key in field.keys if key in positions), None)):
            fields[name] = positions[key][0], field
    taken = {name_key(sheet.header[at]) for at, _ in fields.values()}
    patterns = [(re.compile(pattern), reason) for pattern, reason in layout.ignored.items()]
    unnamed = []
    for key, places in positions.items():
        column = sheet.header[places[0]]
        if key not in taken:
            reason = next((reason for pattern, reason in patterns if pattern.fullmatch(key)), layout.others)
            if reason := reason or (key in layout.keys and "another column gives it") or others.refused_by_name(column):
                findings.columns.extend(ColumnUse(sheet.name, sheet.header[at], "", reason) for at in places if key)
                continue
            unnamed.append(places[0])
        if len(places) > 1:
            what, remedy = f"{len(places)} columns have this name", "Rename or remove all but one."
            findings.problems.append(Problem(sheet.name, what, remedy, printable(column), skippable=False))
    return _Plan(fields, unnamed)


def _decode(
    column: Column, name: str, field: Field, layout: Layout, mark: DecimalMark, dates: DateOrder | None
) -> np.ndarray:
    measure = field.measure or CATALOGUE.get("age" if name in _AGES else name)
    cells = field.cells or ROLES.get(name) or ("text" if measure and measure.kind == "category" else "number")
    missing = (*field.missing, *layout.missing)
    codes = {**SPELLINGS.get(name, {}), **field.codes}
    if cells in ("date", "rough date"):
        return column.days(dates, missing, partial=cells == "rough date")
    if cells == "number" and codes:
        return column.labels(codes, missing, closed=True, dtype=float)
    if cells == "number":
        return column.numbers(field, measure or Measure(name, name, "context"), layout.missing, mark)
    if measure:
        stated = {label_key(category): category for category in measure.categories}
        return column.labels(stated | codes, missing, closed=bool(measure.categories))
    return column.labels(codes, missing, closed=True) if codes else column.texts()


def _without_summary(records: Records, findings: Findings, reported: int) -> Records:
    """Leave out a last row of totals, and what was reported of its cells."""
    named = np.flatnonzero(~pd.isna(records.texts("participant")))
    if len(named) < 2 or not _SUMMARY.fullmatch(records["participant"][named[-1]].rstrip(":")):
        return records
    row = int(records["_row"][named[-1]])
    findings.notices.append(f"{records['_file'][0]}: row {row} is a summary of the others, and was left out.")
    findings.problems[reported:] = [problem for problem in findings.problems[reported:] if problem.rows != (row,)]
    return records.take(records["_row"] != row)


def _identified(records: Records, findings: Findings) -> Records:
    """The rows that name a participant. Any other row must be empty."""
    nameless = pd.isna(records["participant"])
    if nameless.any():
        strays = records.take(nameless)
        filled = np.any(
            [~pd.isna(values) for name, values in strays.values.items() if name not in ("_row", "_file")], 0
        )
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
