"""Which columns time the visits, and which give the age. Ages, dates and elapsed times confirm one another."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.arrays import DAYS_A_YEAR, Groups
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import UNANSWERED, Fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.clocks import possible_clocks
from forecog.cohort.hints.measures import is_flag
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.maps.table_map import visit_key
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import Facts
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import DEMENTIA_LABELS, YEARS_IN, diagnosis_of, planned_years

TIMES_VISITS = "another column times the visits"
_OUTCOME = f"{names.OUTCOME}|last|final|exit|<end>|latest|withdr|dischar"
_VISIT = r"visit|vis_?d|exam|assess|clinic|interv|<iw|seen|appoint|consult|eval|unters|besuch|wave|<adt>|^date$"
_NO_VISIT = r"next|due|enter|entry_d|creat|modif|updat|stamp|export|upload|sign|stop|refer|planned|sched"
_ELAPSED = (
    r"time|t|start|delay|elapsed|since|from|after|follow(up)?|fu|study|vis(it)?|baseline|base|bl|entry|enrol+ment|in|on|of"
    r"|first|years?|yrs?|months?|mos?|weeks?|wks?|days?|a?dy|qsdy|rel(ative)?|analysis|randomi[sz]ation|monate?|jahre?"
)
_LABEL = r"a?visit|vis|wave|timepoint|tp|session|round|event|occasion|assessment|followup|fu|instance|visite|besuch"
_AGE_NOW = r"at|in|years?|yrs?|y|visit|vis|exam|assess(ment)?|interview|test(ing)?|current|now|patient|pt|[aer]|w|scan"
_LAG = 1.1
_MOST_LABELS = 40


def find_times(roles: Roles) -> None:
    if "since_previous_years" in roles:
        roles.clock = "years"
    _find_birth(roles)
    if "date" not in roles:
        _find_date(roles)
    if "date" not in roles and "years" not in roles and not roles.clock:
        _find_date_in_parts(roles)
    _find_listed_events(roles)
    if "age" not in roles:
        _find_age(roles)
    if "visit" not in roles:
        _find_label(roles)
    elapsed = [column for column in roles.free if _may_be_elapsed(column, roles)]
    if not roles.clock and "years" not in roles and "date" not in roles and not roles.has_row_a_person:
        _find_clock(roles, elapsed)
    for column in elapsed:
        if column in roles.free and _advances(column, roles):
            roles.leave(column, TIMES_VISITS)
    if "age" not in roles and "baseline_age" not in roles:
        _find_baseline_age(roles)


def _find_birth(roles: Roles) -> None:
    for column in roles.free if "birth_date" not in roles else ():
        if (column.mentions(names.BIRTH) or _precedes_by_a_life(column, roles)) and not column.mentions(
            names.OTHER_PEOPLE
        ):
            # With no dates of visits, a year of birth gives no age, and is an input like any other.
            is_dated = (
                "date" in roles
                or not roles.is_only_table
                or any(each.is_date or names.holds_years(each) for each in roles.free if each is not column)
            )
            if (column.is_date or (names.holds_years(column) and is_dated)) and roles.is_fixed(column):
                return roles.confirm("birth_date", column)
    return None


def _precedes_by_a_life(column: Column, roles: Roles) -> bool:
    """Whatever it is called, a date that everyone has, a lifetime before the table's others, is the birth."""
    if not column.is_date or len(column.labels) < 10 or "age" in roles:
        return False
    others = [each.values for each in roles.table.columns if each is not column and each.is_date]
    lived = (functools.reduce(np.fmin, others, np.full(len(column.values), np.nan)) - column.values) / DAYS_A_YEAR
    lived = lived[np.isfinite(lived)]
    return len(lived) >= 10 and bool(np.median(lived) > 55 and lived.min() > 18)


def _find_listed_events(roles: Roles) -> None:
    """Beside other tables, one with a row a person and nothing measured lists events, such as deaths, and no visits."""
    date, diagnosis = roles.column("date"), roles.column("diagnosis")
    if date is None or roles.is_only_table or not roles.has_row_a_person or any(map(CATALOGUE.get, roles.given)):
        return
    if roles.table_map.roles_of(date.keys):
        return
    title = PurePath(roles.table.name).name.lower()
    is_dementia = (
        all(diagnosis_of(label) in DEMENTIA_LABELS for label in diagnosis.labels) if diagnosis else "dementia" in title
    )
    outcome = "death" if re.search("death|died|deceased|mortality", title) and not diagnosis else "onset" * is_dementia
    if outcome and not any(each.is_numeric or is_flag(each) for each in roles.free):
        roles.withdraw("date")
        roles.give(f"{outcome}_date", date)
        roles.found.append(f"{date.name} of {PurePath(roles.table.name).name} as {outcome}_date")
        for column in [*roles.free, *filter(None, [diagnosis])]:
            roles.leave(column, FUTURE)
        if diagnosis:
            roles.withdraw("diagnosis")
    elif not diagnosis and not any(each.is_numeric and not is_flag(each) for each in roles.free):
        roles.withdraw("date")
        roles.free.append(date)


def _find_date(roles: Roles) -> None:
    dates = [column for column in roles.free if column.is_date and not column.mentions(f"{_OUTCOME}|{_NO_VISIT}")]
    if roles.has_row_a_person:
        named = [column for column in dates if column.mentions(f"{_VISIT}|{names.BASELINE}")]
        measured = _measured_rows(roles)
        plain = (each for each in dates if not each.mentions(f"{names.END}|{names.DIAGNOSIS}"))
        # A date that nearly every measurement has is when it was taken.
        unnamed = [each for each in plain if measured.any() and each.filled[measured].mean() > 0.8]
        years = [each for each in roles.free if each.mentions(names.BASELINE) and names.holds_years(each)]
        dates = named or unnamed or years
    else:
        varying = [column for column in dates if not roles.is_fixed(column)]
        dates = varying or [column for column in dates if column.mentions(_VISIT) and _is_each_rows_own(column, roles)]
    dates.sort(key=lambda column: (not column.mentions(_VISIT), -column.filled.sum()))
    if not dates:
        return
    best, *others = dates
    # Each form of a REDCap project may have its own date, on rows of its own.
    apart = [each for each in others if not (each.filled & best.filled).any() and _dates_a_test(each, roles)]
    rivals = [each for each in others if each.mentions(_VISIT) == best.mentions(_VISIT) and _disagree(best, each)]
    is_timed = bool(roles.clock) or "years" in roles
    if is_timed and (rivals or not _keeps_pace(best.values / DAYS_A_YEAR, roles.values("years"), roles)):
        return
    if not rivals or (roles.has_row_a_person and len(roles.table.rows) == 1):
        roles.confirm("date", best, *apart)
        return
    what = f"it is one of several dates that could be the visit's ({quoted(each.name for each in [best, *rivals])})"
    answers = {"If it is the date of the visit": "date"}
    if roles.has_row_a_person:
        answers["If it is the last time known to be free of dementia"] = "free_date"
    for column in [best, *rivals]:
        roles.ask(column, what, answers | {"If not": "ignore"})


def _measured_rows(roles: Roles) -> np.ndarray:
    """The rows that hold a diagnosis or a measurement, and not only facts such as a sex."""
    known = [each.columns[0] for name, each in roles.given.items() if name == "diagnosis" or _is_measurement(name)]
    own = [] if known else [each for each in roles.free if each.is_numeric and not (each.is_date or is_flag(each))][:20]
    if roles.is_only_table:
        return np.ones(len(roles.table.rows), bool)
    return np.any([np.zeros(len(roles.table.rows), bool), *(~np.isnan(each.values) for each in known + own)], axis=0)


def _is_measurement(name: str) -> bool:
    return name in CATALOGUE and not CATALOGUE[name].describes_person


def _find_date_in_parts(roles: Roles) -> None:
    """A year, a month and perhaps a day, each in its own column."""
    parts = []
    for words, highest in (("year|yr", 2100), ("month|mo|mon", 12), ("day|dy", 31)):
        named = (each for each in roles.free if each.is_called(words, "visit|vis|exam|assessment|interview|int|iw|of"))
        part = next((each for each in named if each.is_numeric and not (each.values > highest).any()), None)
        if part is None:
            break
        parts.append(part)
    if len(parts) > 1 and names.holds_years(parts[0]):
        _give_joined(roles, "date", parts)


def find_month_of_death(roles: Roles) -> None:
    """A year of death may have its month in the next column, filled for the same people."""
    year = roles.column("death_date")
    if year is None or year not in roles.table.columns or not names.holds_years(year):
        return None
    at = roles.table.columns.index(year)
    for month in roles.table.columns[max(at - 1, 0) : at + 2]:
        is_month = month in roles.free and month.is_numeric and month.mentions("mo(n|nth)?>")
        if is_month and np.array_equal(np.isin(month.values, range(1, 13)), year.filled):
            return _give_joined(roles, "death_date", [year, month])
    return None


def _give_joined(roles: Roles, role: str, parts: list[Column]) -> None:
    texts = [pa.array(part.distinct[0], pa.string()).take(part.distinct[1]) for part in parts]
    cells = pc.if_else(parts[0].filled, pc.binary_join_element_wise(*texts, "-"), None)
    for part in parts:
        roles.leave(part, "it is part of the date")
    roles.give(role, replace(parts[0], cells=cells, facts=Facts(conversion="a date is put together from its parts")))
    roles.found.append(f"{' with '.join(part.name for part in parts)} as {role}")


def _is_each_rows_own(column: Column, roles: Roles) -> bool:
    return not (roles.people.count(column.filled) > 1).any()


def _dates_a_test(column: Column, roles: Roles) -> bool:
    tests = (each.columns[0] for name, each in roles.given.items() if name in ("diagnosis", "mmse", "moca", "cdr_sb"))
    return column.mentions(_VISIT) or any((test.filled & column.filled).any() for test in tests)


def _disagree(one: Column, other: Column) -> bool:
    """Dates within three months of each other belong to one visit, so either will do."""
    gaps = np.abs(one.values - other.values)
    return bool((gaps > 92).sum() > 0.1 * np.isfinite(gaps).sum())


def _keeps_pace(years: np.ndarray, other: np.ndarray, roles: Roles, within: float = _LAG) -> bool:
    """Whether two clocks advance together for nearly everyone, as they do if one of them is absent."""
    offset = years - other
    drift = roles.people.highest(offset) - roles.people.lowest(offset)
    return bool((drift > within).sum() <= 0.05 * np.isfinite(drift).sum())


def _find_age(roles: Roles) -> None:
    ages = [each for each in roles.free if names.is_age(each) and not each.mentions(_OUTCOME)]
    time = roles.values("years") if "years" in roles else roles.values("date")
    advancing = [each for each in ages if not roles.is_fixed(each) and _keeps_pace(each.values, time, roles, 2)]
    plain = [each for each in advancing or ages if each.is_called("age|alter|edad|eta|idade|leeftijd", _AGE_NOW)]
    if not advancing and not roles.has_row_a_person:
        # An age that stands still is the one at baseline only if it does not say otherwise, and no other says so.
        has_baseline = any(each.mentions(names.BASELINE) for each in ages)
        plain = [each for each in plain if not (has_baseline or each.mentions("current|now"))]
    if chosen := plain or advancing[: len(advancing) == 1]:
        roles.confirm("age", chosen[0])


def _find_baseline_age(roles: Roles) -> None:
    for column in roles.free:
        if names.is_age(column) and column.mentions(names.BASELINE) and not column.mentions(_OUTCOME):
            return roles.confirm("baseline_age", column)
    return None


def _find_label(roles: Roles) -> None:
    for column in roles.free:
        is_named = column.is_called(_LABEL, "no|nr|num|number|name|label|code|id|type|n|study")
        if not (is_named or not column.is_numeric) or not 0 < len(column.labels) <= _MOST_LABELS or column.is_date:
            continue
        is_timed = 2 * sum(not math.isnan(planned_years(label)) for label in column.labels) > len(column.labels)
        is_outcome = column.mentions("event") and not is_timed and len(column.labels) <= 3
        # In a table of one scan a person, the label says at which of another table's visits it was taken.
        names_other_visits = is_named and not roles.is_only_table and _measured_rows(roles).any()
        if (
            (is_named and is_timed) or names_other_visits or ((is_named or is_timed) and not roles.is_fixed(column))
        ) and not is_outcome:
            return roles.confirm("visit", column)
    return None


def _may_be_elapsed(column: Column, roles: Roles) -> bool:
    is_named = column.is_called(_ELAPSED, _ELAPSED)
    if not ((is_named or column.mentions("day|week|month|year")) and column.is_numeric) or roles.is_fixed(column):
        return False
    # Under any other name, it must have a unit in which it keeps pace with the age.
    aged, years = roles.column("age"), YEARS_IN.get(names.unit_of(column), np.nan)
    is_told = aged is not None and not math.isnan(years) and not roles.is_fixed(aged) and len(roles.steps[0]) >= 20
    return is_named or (is_told and _keeps_pace(column.values * years, roles.values("age"), roles))


def _advances(column: Column, roles: Roles) -> bool:
    """Whether a column rises from visit to visit. `delay` may be a test of recall, and not the time since baseline."""
    earlier, later, _ = roles.steps
    return bool((column.values[later] < column.values[earlier]).sum() <= 0.05 * len(later))


def _find_clock(roles: Roles, elapsed: list[Column]) -> None:
    """With no dates, visits are timed by elapsed time, by their labels or by age, in that order."""
    age, aged = roles.values("age"), roles.column("age")
    has_ages = aged is not None and not roles.is_fixed(aged)
    for column in elapsed:
        if names.holds_years(column):
            return roles.confirm("date", column)
        # A count of waves passes for years beside ages in whole years, but not beside exact ones.
        within = _LAG if (np.nan_to_num(age) % 1 == 0).all() else 0.3
        fitting = [unit for unit, years in YEARS_IN.items() if _keeps_pace(column.values * years, age, roles, within)]
        unit = names.unit_of(column) or (fitting[0] if has_ages and len(fitting) == 1 else "")
        if unit:
            return roles.confirm(unit, column)

    visit = roles.column("visit")
    stated = roles.table_map.visits
    untimed = [
        each for each in (visit.labels if visit else []) if visit_key(each) not in stated and not _is_timed(each)
    ]
    if visit and not untimed:
        return None
    # Two visits within one year would have the same age in whole years.
    occasions = Groups(roles.people.index, visit.distinct[1]).size if visit else 0
    is_too_coarse = Groups(roles.people.index, age).size < occasions and not (np.nan_to_num(age) % 1).any()
    if aged and has_ages and not is_too_coarse:
        roles.clock = "age"
        roles.found.append(f"{aged.name} as the time of the visit")
        roles.findings.hints.append(Fix(("time", "age"), aged.name))
    elif elapsed:
        units = {f"If it is {unit} since baseline": unit for unit in YEARS_IN}
        roles.ask(elapsed[0], "it seems to time the visits, and nothing tells its unit", units | {"If not": "ignore"})
    else:
        roles.findings.clocks += possible_clocks(roles)
    return None


def _is_timed(label: str) -> bool:
    return not math.isnan(planned_years(label)) or label.lower() in ("sc", "screening")


def visits_fix(labels: list[str]) -> Fix:
    return Fix(("visits",), dict.fromkeys(labels, UNANSWERED), "To give each visit's years since baseline")
