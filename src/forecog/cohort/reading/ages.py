"""Age at each visit, and whether a table's times, dates and ages agree."""

from __future__ import annotations

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts import Layout
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, either, pick

# Ages in whole years can lag the clock by up to a year.
_LAG = 1.1
_DRIFT = 3
# Shared data often give any older age as this one.
_OLDEST_STATED = 89
_NAME_THE_UNIT = "If the times are months or days, name the column so."


def check_times(records: Records, layout: Layout, findings: Findings) -> None:
    """Expose months, days or waves in a column of years, by the dates beside it or else by its look."""
    if layout.clock != "years" or layout.has_outliers or "years" not in records:
        return
    people, years = Groups(records["participant"]), records["years"]
    offset = records.numbers("date") / DAYS_A_YEAR - years
    adrift = np.abs(offset - people.first(offset)) > _LAG
    what = "the time of the visit and its date disagree by more than a year"
    remedy = f"{_NAME_THE_UNIT} Or correct them, or ignore one of the two in a --columns map."
    findings.problems += records.problems(adrift, what, remedy, skippable=False)

    ages = records.numbers("age")
    unconfirmed = np.isnan(offset).all() and not (people.highest(ages) > people.lowest(ages)).any()
    if unconfirmed and np.nanmax(years, initial=0) >= 24 and people.lowest(years).max() == 0 and not (years % 6).any():
        what = "visits at 6, 12 or 24 years look like months"
        remedy = f"{_NAME_THE_UNIT} If they are years, give the age or the date at each visit too."
        findings.problems += records.problems(years > 0, what, remedy, skippable=False)


def add_ages(records: Records, layout: Layout, findings: Findings) -> None:
    """From whichever of age, date of birth and age at baseline a table gives."""
    if not any(name in records for name in ("age", "baseline_age", "birth_date")):
        return
    people, time = Groups(records["participant"]), records["_time"]
    elapsed = either(records.numbers("years"), time - people.lowest(time))
    lived = (records.numbers("date") - people.first(records.numbers("birth_date"))) / DAYS_A_YEAR
    implied = either(lived, records.numbers("baseline_age") + elapsed)
    age = either(records.numbers("age"), implied)

    earliest = people.first_row(time == people.lowest(np.where(np.isnan(age), np.nan, time)))
    first_age, since = pick(age, earliest), time - pick(time, earliest)
    stuck = (people.highest(age) == people.lowest(age)) & (people.count(~np.isnan(age) & (since > _LAG)) > 0)
    if stuck.any():
        findings.notes.append("Where a person's age never changes, it is read as the age at their first visit.")
    expected = first_age + since
    capped = (age >= _OLDEST_STATED) & (age <= _OLDEST_STATED + 1) & (expected > age + _LAG)
    aged = np.where(stuck | capped, np.nan, age - first_age)
    misborn = (np.abs(age - lived) > _DRIFT) & ~stuck & (age < _OLDEST_STATED)
    adrift = (np.abs(aged - since) > _DRIFT) | misborn
    if _keeps_pace(records, aged, since, findings):
        what = f"age disagrees with the time of the visit, or the date of birth, by more than {_DRIFT} years"
        if layout.has_outliers:
            findings.oddities += records.problems(adrift, what, "Both are used as they stand.")
        else:
            findings.problems += records.problems(adrift, what, "Correct whichever is wrong.")
            age = np.where(adrift, np.nan, age)
    age = np.where(stuck | capped | (np.isnan(age) & (since >= 0) & ~misborn), expected, age)

    measure = CATALOGUE["age"]
    impossible = (age < measure.low) | (age > measure.high)
    what = f"the age at the visit works out at less than {measure.low} or more than {measure.high}"
    findings.problems += records.problems(impossible, what, "Check the dates, and the unit of time.")
    records.add(measure, np.where(impossible, np.nan, age))


def _keeps_pace(records: Records, aged: np.ndarray, since: np.ndarray, findings: Findings) -> bool:
    """People age a year a year. Where hardly anyone does, the unit of time is wrong."""
    telling = (aged >= 0) & (since > 0) & (np.fmax(aged, since) > 1.5) & (np.abs(aged - since) > _LAG)
    rate = aged[telling] / since[telling]
    followed = ~np.isnan(aged) & (np.fmax(aged, since) > 1.5)
    for off, how in ((rate < 0.6, "more slowly"), (rate > 1.7, "faster")):
        if off.sum() > max(followed.sum() / 2, 1):
            ratio = np.clip(np.median(rate[off]), 1 / DAYS_A_YEAR, DAYS_A_YEAR)
            what = f"ages advance {max(ratio, 1 / ratio):.0f} times {how} than the times of the visits"
            remedy = "Name the column of time for its unit: years, months, weeks or days."
            findings.problems += records.problems(telling, what, remedy, skippable=False)
            return False
    return True
