"""The one reshaping step, which brings a table of any shape to a row for each occasion.

A row a visit, a person or a reading is such a table already. A wide table's visits are stacked, the results of a table
with a row a test or an event are spread into columns, and what REDCap fills in for unopened forms is taken out.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.account import Origin
from forecog.cohort.arrays import only
from forecog.cohort.findings import Findings, Fix, printable, quoted
from forecog.cohort.layouts import Layout
from forecog.cohort.layouts.layout import BOOKKEEPING
from forecog.cohort.maps.table_map import TableMap, visit_key
from forecog.cohort.shapes.counted_dates import as_dates
from forecog.cohort.shapes.events import spread_event_log, spread_times_to_events
from forecog.cohort.shapes.wide import lengthen
from forecog.cohort.sheets import Facts, check_size, distinct
from forecog.cohort.table import Column, Table
from forecog.cohort.vocabulary import planned_years
from forecog.errors import InputError

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|sd|std\.?( ?dev)?|min|max|count):?", re.IGNORECASE)
_TEST = (
    r"term|param(eter)?|paramcd|[a-z]{0,2}test(cd)?|measure(ment)?|variable|assessment|instrument|scale|analyte|item"
)
_RESULT = r"aval|[a-z]{2}stresn|[a-z]{2}orres|value|result|score"
_RESULT_UNIT = r"avalu|[a-z]{2}stresu|[a-z]{2}orresu|units?"
_MOST_TESTS = 2000


def trim(table: Table, ids: Column, findings: Findings) -> None:
    """Empty a first row of units and any last rows of totals or means."""
    texts, places = ids.distinct
    named = np.flatnonzero(np.array(list(map(bool, texts)), bool)[places])
    trimmings = {}
    for row in takewhile(lambda row: _SUMMARY.fullmatch(texts[places[row]]), named[:0:-1]):
        trimmings[row] = "a summary of the others"
    if len(named) and named[0] == 1:
        cells = [text for column in table.columns if (text := distinct(column.cells[:1])[0][0])]
        if cells and all(re.fullmatch(r"\D.*|\d+-\d+", text) for text in cells):
            trimmings[0] = "a row of units"
    for row, what in trimmings.items():
        findings.notices.append(f"{table.name}: row {table.rows[row]} is {what}, and was left out.")
        table.blank_rows(np.arange(len(table.rows)) == row, f"the row is {what}")


def repeat_ids(table: Table, findings: Findings) -> None:
    """Where an ID stands only on each person's first row, give it to the rows below, if their dates bear that out."""
    ids = table.ids
    if ids is None or ids.filled.mean() > 0.8 or not ids.filled[:1].all() or len(ids.labels) < ids.filled.sum():
        return
    for column in (column for column in table.columns if column.is_date):
        rising = np.diff(column.values)[~ids.filled[1:] & column.filled[1:]] > 0
        if len(rising) >= 10 and rising.mean() > 0.98:
            above = np.maximum.accumulate(np.where(ids.filled, np.arange(len(table.rows)), 0))
            cells = pc.if_else(ids.filled | column.filled, ids.cells.take(above), None)
            table.ids = replace(ids, cells=cells, facts=Facts(conversion="an ID holds for the rows below it"))
            findings.notes.append("Rows with no ID belong to the person above them, whose dates they continue.")
            return


def reshape(
    table: Table, title: str, layout: Layout, table_map: TableMap, findings: Findings, *, is_alone: bool
) -> Table:
    """The table with a row for each occasion. `title` is its worksheet's, which may name its visit."""
    _blank_unopened_forms(table, layout)
    if not is_alone and spread_event_log(table, table_map, findings):
        return table
    if not _spread_tests(table, layout, table_map, findings, is_alone=is_alone):
        table = lengthen(table, layout, table_map, findings)
    table.columns = [as_dates(column, table_map) for column in table.columns]
    names_a_visit = title and (visit_key(title) in table_map.visits or not math.isnan(planned_years(title)))
    if names_a_visit and not (table.visit or any(layout.roles.get(each.key) == "visit" for each in table.columns)):
        table.visit = Column("worksheet", pa.array([title] * len(table.rows)), Facts(), (Origin("", 0),))
    return table


def _blank_unopened_forms(table: Table, layout: Layout) -> None:
    """REDCap exports 0 for every box of a form that nobody opened. Each form's columns end with its status."""
    if layout.name != "REDCap":
        return
    form: list[Column] = []
    for column in list(table.columns):
        if not column.key.endswith("complete"):
            form += [column] * (not column.key.startswith("redcap") and layout.roles.get(column.key) != "visit")
            continue
        boxes = [each for each in form if each.facts.checkbox or "___" in each.name or "(choice=" in each.name]
        opened = column.where(lambda status: status.lower() not in ("0", "incomplete"))
        for each in form if boxes else ():
            if each in boxes:
                opened |= each.where(lambda answer: answer.lower() not in ("0", "unchecked"))
            elif each.key not in layout.keys and each.facts.form == boxes[0].facts.form:
                opened |= each.filled
        blanked = {box: box.without(~opened, "the form was never opened") for box in boxes}
        table.columns = [blanked.get(each, each) for each in table.columns]
        table.leave_unread(column, BOOKKEEPING)
        form = []


def _spread_tests(table: Table, layout: Layout, table_map: TableMap, findings: Findings, *, is_alone: bool) -> bool:
    """Give each test a column, if the table has a row for each test. The rows of one visit are merged later."""

    def find(role: str, pattern: str) -> Column | None:
        mapped = [column for column in table.columns if role in table_map.roles_of(column.keys)]
        named = [column for column in table.columns if re.fullmatch(f"({pattern})(name|code|type)?", column.key)]
        named = [column for column in named if not table_map.roles_of(column.keys) and column.key not in layout.keys]
        # CDISC's short codes and standard results come before its long names and original results.
        named.sort(key=lambda column: not column.key.endswith(("cd", "aval", "stresn", "stresu")))
        return next(iter(mapped + named), None)

    test, result = find("test", _TEST), find("result", _RESULT)
    if test is None or result is None:
        return False
    if not table_map.roles_of(test.keys):
        if test.is_numeric or test.is_date or not test.filled[result.filled].all():
            return False
        findings.hints += [Fix(("tests", "name"), test.name), Fix(("tests", "result"), result.name)]
    check_size(table.name, rows=len(table.rows), columns=len(test.labels))
    if len(test.labels) > _MOST_TESTS:
        raise InputError(f"{table.name} has over {_MOST_TESTS:,} tests, which is the limit. Keep those that you need.")
    findings.notes.append(printable(f"Each row is one test, named in {test.name}, with its result in {result.name}."))

    # CDISC marks the rows that it has imputed or derived, such as a last observation carried forward.
    if derived := next((column for column in table.columns if column.key == "dtype"), None):
        places = [table.columns.index(column) for column in (test, result)]
        table.blank_rows(derived.filled, "the row is imputed or derived, as its DTYPE says")
        test, result = (table.columns[at] for at in places)
    unit = find("result_unit", _RESULT_UNIT)
    censored, date = (next((each for each in table.columns if each.key == key), None) for key in ("cnsr", "adt"))
    if censored and date:
        spread_times_to_events(table, test, censored, date, is_alone=is_alone)
        return True
    tests = [_results_of(label, test, result, unit, table.name) for label in test.labels]
    unnamed = Origin(result.name, int((~test.filled).sum()))
    table.unread |= {unnamed: "its row names no test"} if unnamed.cells else {}
    table.columns = [*(column for column in table.columns if column is not result), *tests]
    table.leave_unread(test, "it names the tests")
    table.by_test = True
    return True


def _results_of(label: str, test: Column, result: Column, unit: Column | None, file: str) -> Column:
    rows = test.where(label.__eq__)
    units = sorted(set(distinct(unit.cells.filter(rows & result.filled))[0]) - {""}) if unit else []
    if len({each.lower() for each in units}) > 1:
        raise InputError(f"{file}: the results of {quoted([label])} are in {quoted(units)}. Convert them to one unit.")
    facts = replace(result.facts, label="", unit=next(iter(units), ""), form=test.name)
    origin = Origin(f"{result.name} [{label}]", int(rows.sum()))
    return Column(label, pc.if_else(rows, result.cells, None), facts, (origin,), result.mark)
