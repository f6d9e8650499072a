"""Tables with a row for each event. Dementia and death each become a column of dates."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.account import Origin
from forecog.cohort.arrays import Groups, only
from forecog.cohort.findings import Findings, printable
from forecog.cohort.hints import names
from forecog.cohort.hints.witnesses import says_dementia, says_died
from forecog.cohort.maps.table_map import TableMap
from forecog.cohort.roles import is_fixed
from forecog.cohort.sheets import Facts
from forecog.cohort.table import Column, Table
from forecog.cohort.vocabulary import DEMENTIA_LABELS, diagnosis_of

_ICD_CODE = re.compile(r"[A-Z]\d\d\.?\w{0,4}")
_DESCRIBES_THE_EVENT = re.compile("param.*|aval.*|cnsr|adtf?|ady|evntdesc|cnsdtdsc|src.*")


def spread_times_to_events(table: Table, test: Column, censored: Column, date: Column, *, is_alone: bool) -> None:
    """CDISC's table of times to events has a row for each outcome, with its date and a flag that is 0 for an event.

    If it `is_alone`, its start and its facts about each person make their one visit.
    """
    described = [each for each in table.columns if each.key in ("param", test.key)]

    def rows_about(words: str) -> np.ndarray:
        return np.any([each.where(re.compile(words, re.IGNORECASE).search) for each in described], axis=0)

    happened = pa.array(only(censored.filled, (censored.values == 0).astype(float)), from_pandas=True)
    outcomes = {"dementia": rows_about("dem"), "death": rows_about("death|dth|^os$|survival") & ~rows_about("dem|free")}
    columns = []
    for outcome, rows in outcomes.items():
        if rows.any():
            columns.append(_part_of(replace(censored, cells=happened), rows, outcome, outcome))
            columns.append(_part_of(date, rows, outcome, f"{outcome} date"))
    # With no row for death, the reason for censoring tells who died.
    for reason in (each for each in table.columns if each.key in ("evntdesc", "cnsdtdsc")):
        died = reason.where(says_died) & outcomes["dementia"] & (censored.values != 0)
        if died.any() and not outcomes["death"].any():
            columns.append(_part_of(replace(date, name=reason.name), died, "death", "death date"))
            break
    for column in list(table.columns):
        is_about_person = table.ids is not None and is_fixed(column, Groups(table.ids.distinct[1]))
        if not (is_alone and is_about_person) or _DESCRIBES_THE_EVENT.fullmatch(column.key):
            table.leave_unread(column, "it describes a time to an event")
    table.columns = [
        *(replace(each, name="date") if each.key == "startdt" else each for each in table.columns),
        *columns,
    ]


def spread_event_log(table: Table, table_map: TableMap, findings: Findings) -> bool:
    """Read a list of dated events, such as strokes, dementias and deaths, and say whether the table is one.

    It has one column of dates and no numbers. It names dementia or death, and never says that someone is free of them.
    """
    dates = [column for column in table.columns if column.is_date]
    if table.ids is None or len(dates) != 1 or any(table_map.roles_of(column.keys) for column in table.columns):
        return False
    others = [column for column in table.columns if column not in dates]
    # In a register of deaths, a code of dementia is the cause, and its date is not the onset.
    if dates[0].mentions(names.DEATH) or any(column.is_numeric for column in others):
        return False
    for kind in others:
        stages = set(map(diagnosis_of, kind.labels))
        demented, dead = kind.where(says_dementia), kind.where(says_died)
        # Beside dementia alone, an unknown word may be a diagnosis that is not understood.
        is_coded = bool(kind.labels) and all(map(_ICD_CODE.fullmatch, kind.labels))
        is_log = (dead.any() and (demented.any() or kind.mentions("event"))) or (is_coded and demented.any())
        if is_log and stages <= {None, "dead", *DEMENTIA_LABELS} and dates[0].filled[demented | dead].all():
            break
    else:
        return False

    (date,) = dates
    # A register repeats a diagnosis at each admission, and the first dates it.
    people = Groups(table.ids.distinct[1])
    demented &= date.values == people.lowest(only(demented, date.values))
    for column in others:
        table.leave_unread(column, "it describes an event")
    if unused := int((~demented & ~dead).sum()):
        table.unread[Origin(date.name, unused)] = "its event is neither a first dementia nor a death"
    outcomes = {"dementia": demented, "death": dead}
    table.columns = [_part_of(date, rows, name, f"{name} date") for name, rows in outcomes.items() if rows.any()]
    findings.notes.append(printable(f"Each row of {table.name} is one event, named in {kind.name}."))
    return True


def _part_of(source: Column, rows: np.ndarray, outcome: str, name: str) -> Column:
    origin = Origin(f"{source.name} [{outcome}]", int(rows.sum()))
    return Column(name, pc.if_else(rows, source.cells, None), Facts(), (origin,), source.mark)
