"""Columns that hold a time after each person's last visit. Whatever they are called, they tell how follow-up ended.

Only the assembled visits can show this, since the column may be in another table than they are.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from forecog.cohort.account import Ledger
from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, only
from forecog.cohort.findings import Fix, Problem, column_fix, printable, quoted
from forecog.cohort.observations import PERSON, Observations
from forecog.cohort.reading.identity import Roster
from forecog.cohort.roles import UnreadDate
from forecog.cohort.vocabulary import YEARS_IN

_ENOUGH_PEOPLE = 30
_MOST_ROWS = 10_000


def late_dates(dates: Sequence[UnreadDate], visits: Observations) -> Iterator[Problem]:
    """In a cohort with no deaths, a question for each unread date that may be one."""
    if not dates or "date" not in visits or (visits["diagnosis"] == "dead").any():
        return
    last = pd.Series(visits["date"]).groupby(visits["participant"]).max()
    first = pd.Series(visits["date"]).groupby(visits["participant"]).min()
    everyone = Roster(last.index)
    for each in dates:
        people = each_text(each.people, everyone.find)
        after_last, after_first = (each.days - ends.reindex(people).to_numpy() for ends in (last, first))
        known = np.isfinite(after_last)
        is_late = known.sum() >= 3 and (after_last[known] >= 0).mean() >= 0.9 and (after_first[known] > 0).mean() >= 0.9
        is_a_visit = (after_last[known] > 0).sum() < known.sum() / 4
        if is_late and not is_a_visit and (each.flag or known.sum() < 0.95 * len(last)):
            yield _question(each.file, each.column, "date", each.flag)


def late_numbers(visits: Observations, ledger: Ledger) -> Iterator[Problem]:
    """A question for each unnamed input that is an age or a time at the end of follow-up."""
    own = [name for name, each in visits.measures.items() if each.modality == "other"]
    if not own:
        return
    examined = visits.filled(["diagnosis", *(name for name, each in visits.measures.items() if each.score)])
    rows = np.flatnonzero((examined & (visits["diagnosis"] != "dead"))[:_MOST_ROWS])
    people = Groups(visits[PERSON][rows])
    first = people.first_rows
    span = people.highest(visits["years"][rows])[first]
    if (span > 0).sum() < _ENOUGH_PEOPLE:
        return
    final_age = people.lowest(visits.numbers("age")[rows] - visits["years"][rows])[first] + span
    fixed = {}
    for name in (name for name in own if visits[name].dtype != object):
        low, high = people.lowest(visits[name][rows])[first], people.highest(visits[name][rows])[first]
        if not (high > low).any():
            fixed[name] = low
    for name, values in fixed.items():
        clock = _clock_if_late(values, span, final_age)
        uses = {each.used_as: each for each in ledger.columns()} if clock else {}
        if name in uses and not uses[name].named:
            beside = [other for other in own[max(own.index(name) - 1, 0) : own.index(name) + 2] if other in fixed]
            flags = [uses[other].column for other in beside if np.isin(fixed[other], (0, 1)).mean() > 0.9]
            yield _question(uses[name].file, uses[name].column, clock, next(iter(flags), ""))


def _clock_if_late(values: np.ndarray, span: np.ndarray, final_age: np.ndarray) -> str:
    """`age`, or the unit of time, on which values hardly ever precede the last visit and are bound up with it."""
    if len(np.unique(values[~np.isnan(values)])) < 10:
        return ""
    clocks = {"age": (values, final_age, 1)} | {unit: (values * years, span, 0.1) for unit, years in YEARS_IN.items()}
    for clock, (own, last, rounding) in reversed(clocks.items()):
        ahead = only(np.isfinite(own + last), own - last)
        known = ~np.isnan(ahead)
        if known.sum() < _ENOUGH_PEOPLE or (ahead[known] >= -rounding).mean() < 0.98 or np.median(ahead[known]) > 15:
            continue
        # An age must follow the last visit's more closely than the first's, as the age at entry does not.
        left = own - (final_age - span) if clock == "age" else own
        if (
            left[known].std() > 1 / DAYS_A_YEAR
            and span[known].std()
            and np.corrcoef(left[known], span[known])[0, 1] > 0.4
        ):
            return clock
    return ""


def _question(file: str, column: str, clock: str, flag: str) -> Problem:
    fixes = [
        column_fix(column, "role", f"{outcome}_{clock}", f"If it is the {words}")
        for outcome, words in (
            ("death", "time of death"),
            ("alive", "last time known alive"),
            ("onset", "onset of dementia"),
        )
    ]
    fixes.append(column_fix(column, "role", "ignore", "To go on without it"))
    if flag:
        both = {column: {"role": f"death_{clock}"}, flag: {"role": "died"}}
        fixes.insert(1, Fix(("columns",), both, f"If {quoted([flag])} says who died by then"))
    what = "it holds a time at or after each person's last visit, so it may tell of deaths or of dementia"
    return Problem(file, what, "", printable(column), skippable=False, fixes=tuple(fixes))
