"""The lines of a map by which a column of bare numbers could date or time the visits. They are only ever offered."""

from __future__ import annotations

import numpy as np

from forecog.cohort.findings import Fix, column_fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import counted_days
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import YEARS_IN

_PROGRAMS = {
    "days since 1899-12-30": "a spreadsheet",
    "days since 1960-01-01": "SAS or Stata",
    "days since 1970-01-01": "R",
    "seconds since 1582-10-14": "SPSS",
    "seconds since 1960-01-01": "SAS",
    "seconds since 1970-01-01": "R or Unix",
    "milliseconds since 1960-01-01": "Stata",
    "milliseconds since 1970-01-01": "JavaScript or pandas",
}
_EARLIEST, _LATEST = np.array(["1900-01-01", "2060-01-01"], "datetime64[D]").astype(float)
# As days since any program's start, smaller numbers would date visits before 1995.
_LEAST_COUNT = 9000
_MOST_OFFERED = 2


def count_fixes(column: Column) -> list[Fix]:
    """For each program whose counts would make believable dates of a column, its unit, with an example."""
    counts = np.unique(column.as_written[np.isfinite(column.as_written)])
    fixes = []
    for unit, program in _PROGRAMS.items() if len(counts) else ():
        days, middle = counted_days(counts, unit), len(counts) // 2
        # In too fine a unit, all the counts fall on a day or two.
        if days is not None and _EARLIEST < days[middle] < _LATEST and len(np.unique(days)) > min(len(days) - 1, 2):
            example = f"{counts[middle]:.0f} is {days[middle].astype('datetime64[D]')}"
            fixes.append(column_fix(column.name, "unit", unit, f"If it comes from {program}, so that {example}"))
    return fixes


def possible_clocks(roles: Roles) -> list[Fix]:
    """For a table with no known clock, the ways to read columns that rise down each person's rows or lack the first."""
    order = np.argsort(roles.people.index, kind="stable")
    is_first = np.diff(roles.people.index[order], prepend=-1) > 0
    fixes = []
    for column in (each for each in roles.free if each.is_numeric and not each.is_date):
        values = column.values[order]
        later, rises = values[~is_first], np.diff(values)[~is_first[1:]]
        later, rises = later[~np.isnan(later)], rises[~np.isnan(rises)]
        name, units = quoted([column.name]), [unit] if (unit := names.unit_of(column)) else list(YEARS_IN)
        if len(rises) and (rises > 0).mean() > 0.95 and later.min() > _LEAST_COUNT:
            fixes.append([_of_dates(fix, name) for fix in count_fixes(column)])
        elif len(rises) and (rises > 0).mean() > 0.95 and (unit or (rises != 1).any()):
            fixes.append(
                [column_fix(column.name, "role", each, f"If {name} is {each} since baseline") for each in units]
            )
        elif len(later) and (later > 0).all() and not np.nan_to_num(values[is_first]).any():
            when = "If {} is {} since the previous visit".format
            fixes.append(
                [column_fix(column.name, "role", f"since_previous_{each}", when(name, each)) for each in units]
            )
    return [fix for own in fixes[:_MOST_OFFERED] for fix in own]


def _of_dates(fix: Fix, name: str) -> Fix:
    return Fix(fix.key, fix.value, fix.when.replace("If it comes", f"If {name} is the date and comes"))
