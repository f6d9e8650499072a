"""What is wrong or doubtful in one person's visits, said of the field that it concerns and in a form's own words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, Measure
from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.findings import Problem
from forecog.cohort.reading.timeline import LONGEST_FOLLOW_UP, SAME_VISIT
from forecog.cohort.sheets import parse_date
from forecog.model import InputSummary
from forecog.web.ranges import choices, wanted

Visit = Mapping[str, float | str | None]

# Ages in whole years can lag the clock by up to a year.
_AGE_LAG = 1.1
_UNLIKELY_RECOVERY = 1 / 3
"""As a share of a score's range: ten points of MMSE."""
_LONG_GAP = 10
"""Years between visits. It is below 12, which is what someone types who counts in months."""
_LONG_AGO = 45
"""Years. A date before then is more often a date of birth than that of a visit."""

_WANTED_TIME = {"years": "Enter the years as a number, such as 1.5 or -2.", "date": "Enter a whole date."}
_TIMES_DO_NOT_FIT = "These times look like months, or do not fit the ages. Enter years, and an age at each visit."


@dataclass(frozen=True)
class Remark:
    """A message for one field."""

    visits: tuple[int, ...]
    """Numbered from 1, in the order that they were given."""
    name: str | None
    message: str

    def __str__(self) -> str:
        visits = f"Visit {', '.join(map(str, self.visits))}" if self.visits else None
        place = ", ".join(filter(None, [visits, self.name]))
        return f"{place}: {self.message}" if place else self.message


class Checks:
    """The checks that a form needs beyond those of any table.

    Parameters
    ----------
    visits
        One person's visits, as they were sent.
    measures
        What each field holds.
    inputs
        What the model knows of its inputs from training.
    """

    def __init__(
        self, visits: Sequence[Visit], measures: Mapping[str, Measure], inputs: Sequence[InputSummary]
    ) -> None:
        self._visits = [{name: value for name, value in visit.items() if value not in (None, "")} for visit in visits]
        self._measures = {name: measures[name] for visit in self._visits for name in visit if name in measures}
        self._inputs = [each for each in inputs if each.measure.name in self._measures]
        numeric = [name for name, measure in self._measures.items() if measure.kind != "category"]
        self._numbers = {
            name: np.array([_number(visit.get(name)) for visit in self._visits]) for name in ("years", "age", *numeric)
        }
        self._clock = "date" if self._given(["date"]).any() else "years"
        days = [parse_date(visit["date"]) if "date" in visit else None for visit in self._visits]
        # In some time zone it is tomorrow already.
        latest_day = date.today() + timedelta(days=1)
        self._years_ago = np.array([(latest_day - day).days / DAYS_A_YEAR if day else np.nan for day in days])
        times = -self._years_ago if np.isnan(self._numbers["years"]).all() else self._numbers["years"]
        self._times = times - np.fmin.reduce(times)
        """Years since the first visit, or NaN where only the reader of tables could tell."""
        self._order = [int(each) for each in np.argsort(self._times, kind="stable") if not np.isnan(self._times[each])]
        self._simultaneous = [pair for pair in pairwise(self._order) if self._gap(*pair) <= SAME_VISIT]

    def problems(self, found_in_reading: Sequence[Problem]) -> list[Remark]:
        """What stops a forecast. What the reader of tables found is put at its field, in the same words."""
        remarks = [
            *self._unreadable_times(),
            *(self._reworded(problem) for problem in found_in_reading if self._is_at_a_field(problem)),
            *self._impossible(),
            *self._missing_codes(),
            *self._changing_constants(),
        ]
        # A time that is wrong in itself would also clash with the others, and with the ages.
        if not any(remark.name in _WANTED_TIME for remark in remarks):
            remarks += list(self._mistimed()) or self._impossible_ages(known_wrong=remarks)
        if found_in_reading and not remarks:
            # All that the reader has left to object to is how the times and the ages go together.
            rows = sorted({row - 1 for problem in found_in_reading for row in problem.rows})
            remarks = list(self._ages_out_of_step()) or [_of(rows, self._clock, _TIMES_DO_NOT_FIT)]
        return _one_a_field(remarks)

    def doubts(self, read: pd.DataFrame | None, start: float = np.inf) -> list[Remark]:
        """What deserves a second look.

        Parameters
        ----------
        read
            The visits as the reader of tables took them, if it could.
        start
            When the forecast starts, in years from the first visit.
        """
        remarks = [
            *(
                _of(pair, self._clock, "Two visits have this time, so they count as one.")
                for pair in self._simultaneous
            ),
            *(() if read is None else self._words_for_numbers(read)),
            *self._ages_out_of_step(),
            *self._unused(start),
            *self._distant(),
            *self._recoveries(),
            *self._unusual(),
        ]
        return _one_a_field(remarks)

    def _is_at_a_field(self, problem: Problem) -> bool:
        return problem.column in self._measures or problem.column in _WANTED_TIME

    def _reworded(self, problem: Problem) -> Remark:
        message = _WANTED_TIME.get(problem.column) or wanted(self._measures[problem.column])
        return Remark(problem.rows, problem.column, message)

    def _unreadable_times(self) -> Iterator[Remark]:
        yield from _at(self._years_ago < 0, "date", "This date is in the future.")
        for name, read in (("years", self._numbers["years"]), ("date", self._years_ago)):
            yield from _at(self._given([name]) & np.isnan(read), name, _WANTED_TIME[name])
        if len(self._visits) > 1:
            yield from _at(~self._given(["years", "date"]), self._clock, "This visit has no time. Say when it was.")

    def _impossible(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            if possible := measure.possible_values:
                numbers = self._numbers[name]
                yield from _at(~np.isnan(numbers) & ~np.isin(numbers, possible), name, wanted(measure))

    def _missing_codes(self) -> Iterator[Remark]:
        for summary in self._inputs:
            name = summary.measure.name
            if name not in CATALOGUE and name in self._numbers and summary.measure.high is None:
                for code in summary.missing_codes(self._numbers[name]):
                    message = f"{code:g} is far from anything that the model has seen. If unknown, leave it empty."
                    yield from _at(self._numbers[name] == code, name, message)

    def _changing_constants(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            # "f" and "Female" are both F.
            values = [str(visit[name]) for visit in self._visits if name in visit] if measure.constant else []
            if len({value[0].upper() if measure.kind == "category" else value for value in values}) > 1:
                yield from _at(self._given([name]), name, "This differs between visits, and cannot change.")

    def _mistimed(self) -> Iterator[Remark]:
        if (self._times > LONGEST_FOLLOW_UP).any():
            distant = f"This is over {LONGEST_FOLLOW_UP} years from another visit."
            yield from _at((self._times == 0) | (self._times > LONGEST_FOLLOW_UP), self._clock, distant)
        for pair in self._simultaneous:
            one, other = (self._visits[position] for position in pair)
            if any(one[name] != other[name] for name in one.keys() & other.keys() & self._measures.keys()):
                yield _of(pair, self._clock, "Two visits have this time, and their values disagree. Change one's time.")
        for earlier, later in pairwise(self._order):
            if self._visits[earlier].get("diagnosis") == "dead" != self._visits[later].get("diagnosis"):
                yield _of([later], self._clock, "This is after the person's death.")

    def _impossible_ages(self, known_wrong: Sequence[Remark]) -> list[Remark]:
        """Ages that run backwards, and times that would give a visit an age that nobody is seen at."""
        ages, limits = self._numbers["age"], CATALOGUE["age"]
        aged = self._in_order(ages)
        if not aged or any(remark.name == "age" for remark in known_wrong):
            return []
        remarks = [
            _of([later], "age", f"Younger than the {ages[earlier]:.4g} of an earlier visit. Check both.")
            for earlier, later in pairwise(aged)
            if ages[later] < np.floor(ages[earlier]) and (earlier, later) not in self._simultaneous
        ]
        implied = ages[aged[0]] + self._times - self._times[aged[0]]
        is_impossible = np.isnan(ages) & ((implied < limits.low) | (implied > limits.high))
        for position in np.flatnonzero(is_impossible).tolist():
            state = "not yet be born" if implied[position] < -1 else f"be {max(implied[position], 0):.0f}"
            message = f"The person would {state} then, as they are {ages[aged[0]]:.4g} at another visit. Check both."
            remarks.append(_of([position], self._clock, message))
        return remarks

    def _words_for_numbers(self, read: pd.DataFrame) -> Iterator[Remark]:
        """The reader takes "NA" for a gap, and "<200" for 200. Whoever typed that is told."""
        for position, visit in enumerate(self._visits):
            for name in (name for name, value in visit.items() if isinstance(value, str) and name in self._measures):
                if name in self._numbers and np.isnan(self._numbers[name][position]):
                    is_same_visit = (read["years"] - np.nan_to_num(self._times[position])).abs() <= SAME_VISIT
                    value = read.loc[is_same_visit, name].max() if name in read else np.nan
                    meaning = "not measured" if pd.isna(value) else f"{value:.4g}"
                    yield _of([position], name, f"This is not a number, and is taken as {meaning}.")

    def _ages_out_of_step(self) -> Iterator[Remark]:
        ages = self._numbers["age"]
        for earlier, later in pairwise(self._in_order(ages)):
            expected = ages[earlier] + self._gap(earlier, later)
            if abs(ages[later] - expected) > _AGE_LAG:
                yield _of([later], "age", f"By the times of the visits, this would be {expected:.3g}.")

    def _unused(self, start: float) -> Iterator[Remark]:
        varying = [name for name, measure in self._measures.items() if not measure.constant]
        unused = (self._times > start + SAME_VISIT) & self._given(varying)
        yield from _at(unused, self._clock, "Not used, as this visit has no new test or diagnosis.")

    def _distant(self) -> Iterator[Remark]:
        long_ago = f"This is over {_LONG_AGO} years ago. Give the date of the visit, not the date of birth."
        yield from _at(self._years_ago > _LONG_AGO, "date", long_ago)
        ages = self._numbers["age"]
        for earlier, later in pairwise(self._order):
            gap = self._gap(earlier, later)
            ages_agree = abs(ages[later] - ages[earlier] - gap) <= _AGE_LAG
            if gap > _LONG_GAP and not ages_agree:
                advice = "Check the dates." if self._clock == "date" else "Times are in years, not months."
                yield _of([earlier, later], self._clock, f"There are {gap:.0f} years between two visits. {advice}")

    def _recoveries(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            if not (measure.score and measure.worse) or measure.low is None or measure.high is None:
                continue
            scores = self._numbers[name]
            wellness = scores / (measure.high - measure.low) * (1 if measure.worse == "low" else -1)
            for earlier, later in pairwise(self._in_order(scores)):
                if wellness[later] - wellness[earlier] > _UNLIKELY_RECOVERY:
                    yield _of([earlier], name, f"Far worse than the {scores[later]:.4g} that follows it. Check both.")

    def _unusual(self) -> Iterator[Remark]:
        for summary in self._inputs:
            measure, name = summary.measure, summary.measure.name
            if measure.modality == "radiomics":
                continue
            if measure.kind == "category":
                labels = (visit.get(name) for visit in self._visits)
                values = np.array([label if label in choices(measure) else None for label in labels], dtype=object)
            else:
                values = self._numbers[name]
            yield from _at(summary.unusual(values), name, "Unusual for this model.")
            if measure.kind == "whole" and (name not in CATALOGUE or measure.unit == "points"):
                yield from _at(values % 1 > 0, name, "This is usually a whole number.")

    def _gap(self, earlier: int, later: int) -> float:
        return self._times[later] - self._times[earlier]

    def _in_order(self, values: np.ndarray) -> list[int]:
        """The positions of the visits that have both a time and a value, earliest first."""
        is_given = ~np.isnan(values)
        return [position for position in self._order if is_given[position]]

    def _given(self, names: Sequence[str]) -> np.ndarray:
        return np.array([not visit.keys().isdisjoint(names) for visit in self._visits])


def _number(value: float | str | None) -> float:
    """NaN for a gap, and for words, which the reader of tables judges."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value) if np.isfinite(float(value)) else np.nan
    return np.nan if value is None or isinstance(value, str) else float(value)


def _one_a_field(remarks: Sequence[Remark]) -> list[Remark]:
    """The first that is said of each field."""
    first: dict[tuple, Remark] = {}
    for remark in remarks:
        first.setdefault((remark.visits, remark.name), remark)
    return list(first.values())


def _of(positions: Iterable[int], name: str, message: str) -> Remark:
    return Remark(tuple(sorted(int(position) + 1 for position in positions)), name, message)


def _at(chosen: np.ndarray, name: str, message: str) -> list[Remark]:
    return [_of(np.flatnonzero(chosen), name, message)] if chosen.any() else []
