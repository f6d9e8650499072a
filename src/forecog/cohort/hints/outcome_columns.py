"""What a column about an outcome looks like: a flag, a word such as "deceased", or a time on some clock."""

from __future__ import annotations

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.hints import names
from forecog.cohort.observations import CLOCKS
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import SPELLINGS, YEARS_IN, YES_NO

# A name hints at a role only if it is made of that role's words and of these.
FILLER = (
    r"date|dt|dat|datum|fecha|age|time|years?|yrs?|months?|mos?|weeks?|days?|at|of|to|in|on|is|has|had|ever|any|all"
    r"|cause|the|status|stat|flag|fl|ind|indicator|yn|bin|patient|pt|during|follow|up|fu|from|baseline|since|until"
    r"|first|dx|diagnosis|diag|diagnosed|incident|inc|developed|s|de|or|censor(ing|ed)?|overall"
)
DEATH = (
    r"death|died|dead|deceased|expired|dod|dth|mort(ality)?|vital|os"
    r"|deces|tod|todes|sterbe|verstorben|fallecido|exitus"
)
DEMENTIA = r"demen(tia|ted|z|ce|cia|za|tie|s)|dem|ad|alzheimer|vad|dlb|ftd|otherdem(entia)?"
CONVERSION = r"onset|conversion|converted|converter|convert|conv|event|progress(ed|or|ion)|outcome|endpoint"
END = (
    r"followup|follow(ed)?|fu|fup|end|eos|exit|final|stop|censor(ing|ed)?"
    r"|survival|surv|time|t|duration|observation|study"
)
LAST = r"last|latest|known|seen|contact|visit|alive|assessment"
ROUNDING = 0.01

_ABOUT_TIME = f"{names.OUTCOME}|{names.END}|{names.AGE}|<conv>|time|<t>|duration|<stop>"
_MOST_WORDS = 6


def has_time(roles: Roles, outcome: str) -> bool:
    return any(f"{outcome}_{clock}" in roles for clock in CLOCKS)


def time_column(roles: Roles, outcome: str) -> Column | None:
    return next(filter(None, (roles.column(f"{outcome}_{clock}") for clock in CLOCKS)), None)


def has_diagnoses(roles: Roles) -> bool:
    """Whether the visits' own diagnoses tell who developed dementia."""
    column = roles.column("diagnosis")
    return column is not None and not roles.is_fixed(column)


def is_time(column: Column) -> bool:
    """Whether a column holds dates, or is named like the age or the time at which something happened."""
    if column.mentions(names.NO_OUTCOME):
        return False
    if column.is_date:
        return True
    is_named = column.mentions(_ABOUT_TIME) or (column.mentions(names.DIAGNOSIS) and names.unit_of(column))
    if not ((is_named or column.facts.outcome) and column.is_numeric):
        return False
    return bool(np.nanmax(column.values, initial=0) > 0) and not is_coded(column)


def is_coded(column: Column) -> bool:
    """Whether a column holds a few small codes, and its name has no unit that would make them times."""
    values = column.values[~np.isnan(column.values)]
    if len(values) > 20 and np.isin(values, (0, 1)).all():
        return True
    return not names.unit_of(column) and not column.mentions("time") and bool(np.isin(values, (0, 1, 2, 3, 9)).all())


def is_worded(column: Column, flag: str) -> bool:
    """Whether the cells themselves say "dead" or "converted", whatever the column is called."""
    if column.is_numeric or not 0 < len(column.labels) <= _MOST_WORDS:
        return False
    keys = set(map(label_key, column.labels))
    is_told = any(SPELLINGS[flag].get(key) == 1 for key in keys - YES_NO.keys()) or (flag == "died" and "alive" in keys)
    return is_told and keys <= SPELLINGS[flag].keys()


def says(column: Column, flag: str) -> np.ndarray:
    """The rows in which a column sets the flag `event` or `died`, by its usual words."""
    return column.where(lambda label: SPELLINGS[flag].get(label_key(label)) == 1)


def is_everyones(rows: np.ndarray, roles: Roles) -> bool:
    return bool((roles.people.count(rows) > 0)[roles.people.first_rows].mean() > 0.95)


def own_times(column: Column) -> np.ndarray:
    """The rows that have a time of their own. Where no row is blank, one that many share, as 9999, is nobody's."""
    places = column.distinct[1]
    shared = np.bincount(places)[places] > max(len(places) / 5, 10)
    return column.filled & ~shared if column.filled.mean() > 0.95 else column.filled


def clock_of(column: Column, roles: Roles) -> str:
    """`date`, `age` or a unit of elapsed time, where the column settles it and the visits can be placed on it."""
    if column.is_date or names.holds_years(column):
        return "date" if "date" in roles or not roles.is_only_table else ""
    if column.mentions(names.AGE):
        return "age" if names.is_age(column) else ""
    return names.unit_of(column)


def possible_clocks(column: Column, roles: Roles) -> list[str]:
    return [clock] if (clock := clock_of(column, roles)) else ["date"] if column.is_date else list(YEARS_IN)


def years_after(column: Column, roles: Roles, visit: str) -> np.ndarray:
    """For each person, by how many years a time follows their `first` or `last` visit. NaN where it cannot be told."""
    clock, people = clock_of(column, roles), roles.people
    if clock in ("date", "age"):
        own, visits = column.values / (DAYS_A_YEAR if column.is_date else 1), roles.values(clock)
        own = own - 1969.5 * names.holds_years(column)
    else:
        own, visits = column.values * YEARS_IN.get(clock, np.nan), np.nan_to_num(roles.values("years"))
    return (people.highest(own) - (people.lowest if visit == "first" else people.highest)(visits))[people.first_rows]


def _is_status(column: Column) -> bool:
    is_few = is_coded(column) if column.is_numeric else not column.is_date and len(column.labels) <= _MOST_WORDS
    return is_few and len(column.labels) > 1


def flags_beside(column: Column, roles: Roles) -> list[Column]:
    """The unexplained columns of a few answers that stand next to a column, and are fixed for each person."""
    columns = roles.table.columns
    at = columns.index(column)
    return [
        each
        for each in columns[max(at - 1, 0) : at + 2]
        if each in roles.free and _is_status(each) and roles.is_fixed(each)
    ]
