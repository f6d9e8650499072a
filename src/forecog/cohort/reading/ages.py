"""Age at each visit, from whichever of age, date of birth and age at baseline a table gives."""

from __future__ import annotations

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, either, pick

# Ages in whole years can lag the clock by up to a year.
_LAG = 1.1
_DRIFT = 3


def add_ages(records: Records, findings: Findings) -> None:
    if not any(name in records for name in ("age", "baseline_age", "birth_date")):
        return
    people, time = Groups(records["participant"]), records["_time"]
    elapsed = either(records.numbers("years"), time - people.lowest(time))
    lived = (records.numbers("date") - people.first(records.numbers("birth_date"))) / DAYS_A_YEAR
    age = either(records.numbers("age"), lived, records.numbers("baseline_age") + elapsed)

    earliest = people.first_row(time == people.lowest(np.where(np.isnan(age), np.nan, time)))
    first_age, since = pick(age, earliest), time - pick(time, earliest)
    stuck = (people.highest(age) == people.lowest(age)) & (people.count(~np.isnan(age) & (since > _LAG)) > 0)
    if stuck.any():
        findings.notes.append("Where a person's age never changes, it is read as the age at their first visit.")
    _check_ageing(records, np.where(stuck, np.nan, age - first_age), since, findings)
    age = np.where(stuck | (np.isnan(age) & (since >= 0)), first_age + since, age)

    measure = CATALOGUE["age"]
    impossible = (age < measure.low) | (age > measure.high)
    what = f"the age at the visit works out at less than {measure.low} or more than {measure.high}"
    findings.problems += records.problems(impossible, what, "Check the dates, and the unit of time.")
    records.add(measure, np.where(impossible, np.nan, age))


def _check_ageing(records: Records, aged: np.ndarray, since: np.ndarray, findings: Findings) -> None:
    """People age a year a year, which exposes months or days in a column of years."""
    adrift = np.abs(aged - since) > _DRIFT
    telling = (since > _DRIFT) & ~np.isnan(aged)
    rate = aged[telling] / since[telling]
    if len(rate) and np.mean((rate >= 0) & (rate < 0.2)) > 0.9 and adrift.any():
        slower = 1 / max(np.median(rate), 1 / DAYS_A_YEAR)
        what = f"ages advance {slower:.0f} times more slowly than the times of the visits"
        remedy = "If the times are months or days, name the column so."
        findings.problems += records.problems(adrift, what, remedy, skippable=False)
    else:
        what = f"age and the time of the visit disagree by more than {_DRIFT} years"
        findings.notices += map(str, records.problems(adrift, what, "Both are used as they stand: check them."))
