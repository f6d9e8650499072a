"""When each observation was made and at what age, and whether a table's times, dates, labels and ages agree."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.account import INVALID
from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, either, pick
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.hints.times import visits_fix
from forecog.cohort.layouts import Layout
from forecog.cohort.observations import PERSON, PLANNED, TIME, WAVE, Observations

# Ages in whole years can lag the clock by up to a year.
_LAG = 1.1
_DRIFT = 3
_INTERVAL = "since_previous_years"
_MOST_LABELS = 60
_CALENDAR = 1800
# Shared data often give any older age as this one.
_OLDEST_STATED = 89
_NAME_THE_UNIT = "If the times are months or days, name the column so."


def add_up_intervals(observations: Observations, findings: Findings) -> None:
    """Turn the times since each previous visit into years since the first.

    A person's visits follow the numbers in their labels, or else the order of the rows. After a visit with no
    interval, the times are unknown.
    """
    if _INTERVAL not in observations:
        return
    label = either(observations.numbers(WAVE), observations.numbers(PLANNED))
    label = either(label, each_text(observations.texts("visit"), _number_in, float))
    examined = [name for name, measure in observations.measures.items() if not measure.describes_person]
    rows = np.flatnonzero(observations.filled([_INTERVAL, "diagnosis", *examined]))
    place = rows if np.isnan(label[rows]).any() else label[rows]
    order = np.lexsort((place, Groups(observations["participant"][rows]).index))
    rows, place = rows[order], place[order]

    people = Groups(observations["participant"][rows])
    visits = Groups(people.index, place)
    interval = visits.first(observations[_INTERVAL][rows])
    is_first = place == people.lowest(place)
    faulty = np.where(is_first, np.abs(interval) > 0, interval <= 0)
    what = "the time since the previous visit must be blank or 0 at a person's first visit, and above 0 at the others"
    remedy = "Sort each person's rows from their first visit on, or number the visits in a column called visit."
    findings.problems += observations.problems(rows[faulty], what, remedy, skippable=False)

    steps = pd.Series(np.where(is_first, 0, interval)[visits.first_rows])
    years = np.full(len(observations), np.nan)
    years[rows] = steps.groupby(people.index[visits.first_rows]).cumsum(skipna=False).to_numpy()[visits.index]
    observations["years"] = years
    observations.ledger.record(observations.lines, [_INTERVAL], "converted", "intervals are added up")


def _number_in(label: str) -> float:
    numbers = re.findall(r"\d+", label)
    return float(numbers[0]) if len(numbers) == 1 else np.nan


def times_of(observations: Observations, clock: str) -> np.ndarray:
    """Years on each person's own clock. A row that lacks the chosen clock is placed by whatever else it has."""
    readings = {"years": observations.numbers("years"), "date": observations.numbers("date") / DAYS_A_YEAR}
    time = observations.numbers("age") if clock == "age" else readings.pop(clock)
    if not np.isnan(time).any():
        return time
    people = Groups(observations[PERSON])

    def placed_by(other: np.ndarray) -> np.ndarray:
        unset = people.count(~np.isnan(time)) == 0
        return either(time, other + np.where(unset, 0, people.first(time - other)))

    for other in readings.values():
        time = placed_by(other)
    if "visit" in observations:
        same_label = Groups(observations[PERSON], observations["visit"])
        agreed = (same_label.lowest(time) == same_label.highest(time)) & ~pd.isna(observations["visit"])
        time = either(time, np.where(agreed, same_label.lowest(time), np.nan))
    planned = observations.numbers(PLANNED)
    time = placed_by(planned)
    if clock == "years" and "date" not in observations:
        # Labels and years both count from baseline, so no row need have the two to link them.
        time = either(time, planned)

    # A form of enrolment has no time of its own, and belongs to the first visit.
    examined = [name for name in observations.measures if _is_taken_at_visits(observations, name, time)]
    is_examined = observations.filled(["diagnosis", *examined])
    is_alone = (people.count(is_examined) <= 1) & (people.count(~np.isnan(time)) == 0)
    time = np.where(np.isnan(time) & ~is_examined, people.lowest(time), time)
    return np.where(is_alone, 0, time)


def _is_taken_at_visits(observations: Observations, name: str, time: np.ndarray) -> bool:
    """Not if it describes the person, or is the user's own and only on an untimed row above each person's others."""
    measure, is_timed = observations.measures[name], ~np.isnan(time)
    if measure.modality != "other" or not is_timed.any() or (filled := observations.filled([name]))[is_timed].any():
        return not measure.describes_person
    return not np.isin(np.flatnonzero(filled), Groups(observations[PERSON]).first_rows).all()


def without_untimed(observations: Observations, findings: Findings) -> Observations:
    untimed = np.isnan(observations[TIME])
    if not untimed.any():
        return observations
    if (missed := _missed_waves(observations, untimed)).any():
        findings.notes.append(
            "Rows with no time, diagnosis or test are taken for waves that were missed, and left out."
        )
        return without_untimed(observations.without(missed, "the row has no time, diagnosis or test"), findings)
    # A row whose date could not be read has been reported already, and so has a table whose clock is in question.
    reported = {(problem.file, row) for problem in findings.problems for row in problem.rows}
    is_asked = any(fix.value in ("date", "years") for problem in findings.problems for fix in problem.fixes)
    labels = observations.texts("visit")
    unplanned = list(dict.fromkeys(labels[np.isnan(observations.numbers(PLANNED)) & ~pd.isna(labels)]))
    is_by_label = not observations.filled(["date", "years"]).any() and not pd.isna(labels[untimed]).any()
    fixes = [] if observations.filled(["date", "years"]).any() else list(dict.fromkeys(findings.clocks))
    fixes += [visits_fix(unplanned)] if is_by_label and len(unplanned) <= _MOST_LABELS else []
    what = "people with several rows have visits with no time"
    remedy = "Give each visit its date, its years since the first, or the age."
    for problem in observations.problems(untimed, what, remedy, skippable=not (fixes or untimed.all()), fixes=fixes):
        if not is_asked and (rows := tuple(row for row in problem.rows if (problem.file, row) not in reported)):
            findings.problems.append(replace(problem, rows=rows))
    return observations.without(untimed, f"{INVALID}the row has no time")


def _missed_waves(observations: Observations, untimed: np.ndarray) -> np.ndarray:
    """A panel may list every wave for everyone, with a weight or a status on the rows of those who did not come."""
    examined = observations.filled(["diagnosis"]) | observations.tested()
    missed = untimed & ~examined
    is_a_pattern = missed.sum() > max(len(missed) / 20, 10) and (~untimed[examined]).sum() > 0.9 * examined.sum()
    # In a wide table, such rows may instead come of mistaking a column for a visit's.
    return missed & (is_a_pattern and WAVE not in observations)


def check_labels(observations: Observations, findings: Findings) -> None:
    """A visit that is dated over a year before one with an earlier label would lend its values to the past."""
    if PLANNED not in observations:
        return
    order = np.lexsort((observations[TIME], observations[PLANNED], observations[PERSON]))
    person, planned, time = (observations[name][order] for name in (PERSON, PLANNED, TIME))
    later = np.flatnonzero((np.diff(person) == 0) & (np.diff(planned) > 0) & (np.diff(time) < -1)) + 1
    what, remedy = "the times of visits contradict the order of their labels", "Correct whichever is wrong."
    findings.problems += observations.problems(order[np.append(later - 1, later)], what, remedy, skippable=False)


def check_times(observations: Observations, clock: str, findings: Findings) -> None:
    """Expose months, days or waves in a column of years, by the dates beside it or else by its look."""
    if clock != "years" or "years" not in observations:
        return
    people, years = Groups(observations[PERSON]), observations["years"]
    offset = observations.numbers("date") / DAYS_A_YEAR - years
    adrift = np.abs(offset - people.first(offset)) > _LAG
    what = "the time of the visit and its date disagree by more than a year"
    remedy = f"{_NAME_THE_UNIT} Or correct them, or ignore one of the two in a --columns map."
    findings.problems += observations.problems(adrift, what, remedy, skippable=False)

    ages = observations.numbers("age")
    unconfirmed = np.isnan(offset).all() and not (people.highest(ages) > people.lowest(ages)).any()
    if unconfirmed and np.nanmax(years, initial=0) >= 24 and people.lowest(years).max() == 0 and not (years % 6).any():
        what = "visits at 6, 12 or 24 years look like months"
        remedy = f"{_NAME_THE_UNIT} If they are years, give the age or the date at each visit too."
        findings.problems += observations.problems(years > 0, what, remedy, skippable=False)


def add_ages(observations: Observations, layout: Layout, findings: Findings) -> None:
    """From whichever of age, date of birth and age at baseline a table gives."""
    if not any(name in observations for name in ("age", "baseline_age", "birth_date")):
        return
    people, time = Groups(observations[PERSON]), observations[TIME]
    # Years of the calendar are not years since baseline.
    stated = observations.numbers("years")
    elapsed = either(np.where(stated > _CALENDAR, np.nan, stated), time - people.lowest(time))
    lived = (observations.numbers("date") - people.first(observations.numbers("birth_date"))) / DAYS_A_YEAR
    implied = either(lived, observations.numbers("baseline_age") + elapsed)
    age = observations.numbers("age")
    if "age" in observations and np.isnan(age).any():
        # One row of a visit may give the age for all of them.
        age = either(age, Groups(observations[PERSON], time).first(age))
    age = either(age, implied)

    earliest = people.first_row(time == people.lowest(np.where(np.isnan(age), np.nan, time)))
    first_age, since = pick(age, earliest), time - pick(time, earliest)
    stuck = (people.highest(age) == people.lowest(age)) & (people.count(~np.isnan(age) & (since > _LAG)) > 0)
    mismatch = np.abs(first_age + since - lived)[stuck & ~np.isnan(lived)]
    if len(mismatch) and np.median(mismatch) > _LAG:
        # A database may print each person's age today, or at their death, beside all their visits.
        findings.notes.append("The ages never change and are not the first visit's, so dates of birth give the age.")
        observations.blank("age", ~np.isnan(age), "it is not the age at the visit")
        age, stuck = lived, np.zeros_like(stuck)
        first_age = pick(age, earliest)
    elif stuck.any():
        findings.notes.append("Where a person's age never changes, it is read as the age at their first visit.")
    expected = first_age + since
    capped = (age >= _OLDEST_STATED) & (age <= _OLDEST_STATED + 1) & (expected > age + _LAG)
    aged = np.where(stuck | capped, np.nan, age - first_age)
    misborn = (np.abs(age - lived) > _DRIFT) & ~stuck & (age < _OLDEST_STATED)
    adrift = (np.abs(aged - since) > _DRIFT) | misborn
    if _keeps_pace(observations, aged, since, findings):
        what = f"age disagrees with the time of the visit, or the date of birth, by more than {_DRIFT} years"
        if layout.has_outliers:
            findings.oddities += observations.problems(adrift, what, "Both are used as they stand.")
        else:
            findings.problems += observations.problems(adrift, what, "Correct whichever is wrong.")
            observations.blank("age", adrift, f"{INVALID}it disagrees with the time of the visit")
            age = np.where(adrift, np.nan, age)
    if (stuck | capped).any():
        moved = observations.lines[(stuck | capped) & (since > 0)]
        observations.ledger.record(moved, ["age"], "converted", "an age that stands still advances with the visits")
    age = np.where(stuck | capped | (np.isnan(age) & (since >= 0) & ~misborn), expected, age)

    measure = CATALOGUE["age"]
    impossible = (age < measure.low) | (age > measure.high)
    what = f"the age at the visit works out at less than {measure.low} or more than {measure.high}"
    findings.problems += observations.problems(impossible, what, "Check the dates, and the unit of time.")
    observations.add(measure, np.where(impossible, np.nan, age))


def _keeps_pace(observations: Observations, aged: np.ndarray, since: np.ndarray, findings: Findings) -> bool:
    """People age a year a year. Where hardly anyone does, the unit of time is wrong."""
    telling = (aged >= 0) & (since > 0) & (np.fmax(aged, since) > 1.5) & (np.abs(aged - since) > _LAG)
    rate = aged[telling] / since[telling]
    followed = ~np.isnan(aged) & (np.fmax(aged, since) > 1.5)
    for off, how in ((rate < 0.6, "more slowly"), (rate > 1.7, "faster")):
        if off.sum() > max(followed.sum() / 2, 1):
            ratio = np.clip(np.median(rate[off]), 1 / DAYS_A_YEAR, DAYS_A_YEAR)
            what = f"ages advance {max(ratio, 1 / ratio):.0f} times {how} than the times of the visits"
            remedy = "Name the column of time for its unit: years, months, weeks or days."
            findings.problems += observations.problems(telling, what, remedy, skippable=False)
            return False
    return True
