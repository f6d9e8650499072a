"""What is wrong or doubtful in one person's visits, said of the field that it concerns and in a form's own words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from forecog.cohort import Measure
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


@dataclass(frozen=True)
class Remark:
    visits: tuple[int, ...]
    """Numbered from 1, in the order that they were given."""
    name: str | None
    message: str

    def __str__(self) -> str:
        visits = f"Visit {', '.join(map(str, self.visits))}" if self.visits else None
        place = ", ".join(filter(None, [visits, self.name]))
        return f"{place}: {self.message}" if place else self.message


class Checks:
    """The checks that a form needs beyond those of any table."""

    def __init__(self, visits: Sequence[Visit], measures: Mapping[str, Measure]) -> None:
        self._visits = [{name: value for name, value in visit.items() if value not in (None, "")} for visit in visits]
        self._measures = {name: measures[name] for visit in self._visits for name in visit if name in measures}
        self._clock = "date" if self._given(["date"]).any() else "years"

    def problems(self, found_in_reading: Sequence[Problem]) -> list[Remark]:
        """What stops a forecast, with what the reader of tables found put into the same words."""
        reworded = [self._reworded(problem) for problem in found_in_reading]
        at_fields = [remark for remark in reworded if remark.name]
        # Where a check below names the field, the reader's remarks on whole rows would say the same less well.
        return list(dict.fromkeys([*at_fields, *self._impossible(), *self._mistimed(), *self._younger()])) or reworded

    def doubts(self, inputs: Sequence[InputSummary], start: float = np.inf) -> list[Remark]:
        """What deserves a second look. The forecast starts at `start` years from the first visit."""
        first_at: dict[tuple, Remark] = {}
        for remark in (*self._out_of_step(), *self._unused(start), *self._recoveries(), *self._unusual(inputs)):
            first_at.setdefault((remark.visits, remark.name), remark)
        return list(first_at.values())

    def _reworded(self, problem: Problem) -> Remark:
        if problem.column in self._measures:
            return Remark(problem.rows, problem.column, wanted(self._measures[problem.column]))
        if problem.column == "years":
            return Remark(problem.rows, "years", "Enter the years as a number, such as 1.5 or -2.")
        if problem.column == "date":
            return Remark(problem.rows, "date", "Enter a whole date, such as 2024-03-31.")
        return Remark(problem.rows, None, f"{problem.what[:1].upper()}{problem.what[1:].removesuffix('.')}.")

    def _impossible(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            if possible := measure.possible_values:
                numbers = self._numbers(name)
                yield from _at(~np.isnan(numbers) & ~np.isin(numbers, possible), name, wanted(measure))

    def _mistimed(self) -> Iterator[Remark]:
        if len(self._visits) > 1:
            yield from _at(~self._given(["years", "date"]), self._clock, "This visit has no time. Say when it was.")
        distant = f"This is over {LONGEST_FOLLOW_UP} years from another visit."
        if (self._times > LONGEST_FOLLOW_UP).any():
            yield from _at((self._times == 0) | (self._times > LONGEST_FOLLOW_UP), self._clock, distant)
        for pair in self._simultaneous:
            one, other = (self._visits[position] for position in pair)
            if any(one[name] != other[name] for name in one.keys() & other.keys() & self._measures.keys()):
                yield _of(pair, self._clock, "Two visits have this time, and their values disagree. Change one's time.")

    def _younger(self) -> Iterator[Remark]:
        ages = self._numbers("age")
        for earlier, later in pairwise(self._in_order(ages)):
            if ages[later] < np.floor(ages[earlier]) and (earlier, later) not in self._simultaneous:
                yield _of([later], "age", f"Younger than the {ages[earlier]:.4g} of an earlier visit. Check both.")

    def _out_of_step(self) -> Iterator[Remark]:
        for pair in self._simultaneous:
            yield _of(pair, self._clock, "Two visits have this time, so they count as one.")
        ages = self._numbers("age")
        for earlier, later in pairwise(self._in_order(ages)):
            expected = ages[earlier] + self._times[later] - self._times[earlier]
            if abs(ages[later] - expected) > _AGE_LAG:
                yield _of([later], "age", f"By the times of the visits, this would be {expected:.3g}.")

    def _unused(self, start: float) -> Iterator[Remark]:
        varying = [name for name, measure in self._measures.items() if not measure.constant]
        unused = (self._times > start + SAME_VISIT) & self._given(varying)
        yield from _at(unused, self._clock, "Not used, as this visit has no new test or diagnosis.")

    def _recoveries(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            if not (measure.score and measure.worse) or measure.low is None or measure.high is None:
                continue
            scores = self._numbers(name)
            wellness = scores / (measure.high - measure.low) * (1 if measure.worse == "low" else -1)
            for earlier, later in pairwise(self._in_order(scores)):
                if wellness[later] - wellness[earlier] > _UNLIKELY_RECOVERY:
                    yield _of([earlier], name, f"Far worse than the {scores[later]:.4g} that follows it. Check both.")

    def _unusual(self, inputs: Sequence[InputSummary]) -> Iterator[Remark]:
        for summary in inputs:
            measure = summary.measure
            if measure.name not in self._measures or measure.modality == "radiomics":
                continue
            if measure.kind == "category":
                labels = (visit.get(measure.name) for visit in self._visits)
                values = pd.Series([label if label in choices(measure) else None for label in labels], dtype=object)
            else:
                values = pd.Series(self._numbers(measure.name))
            yield from _at(summary.unusual(values), measure.name, "Unusual for this model.")

    @cached_property
    def _times(self) -> np.ndarray:
        """Years since the first visit, or NaN where only the reader of tables could tell."""
        years = self._numbers("years")
        if np.isnan(years).all():
            dates = pd.DatetimeIndex([parse_date(visit.get("date")) for visit in self._visits])
            years = (dates - dates.min()).days.to_numpy(dtype=float) / DAYS_A_YEAR
        return years - np.fmin.reduce(years)

    @cached_property
    def _simultaneous(self) -> list[tuple[int, int]]:
        neighbours = pairwise(self._in_order(self._times))
        return [(one, other) for one, other in neighbours if self._times[other] - self._times[one] <= SAME_VISIT]

    def _in_order(self, values: np.ndarray) -> list[int]:
        """The positions of the visits that have both a time and a value, earliest first."""
        order = np.argsort(self._times, kind="stable")
        return order[~np.isnan(self._times + values)[order]].tolist()

    def _numbers(self, name: str) -> np.ndarray:
        """NaN for a gap, and for text, which the reader of tables judges."""
        values = (visit.get(name) for visit in self._visits)
        return np.array([np.nan if isinstance(value, str) else value for value in values], dtype=float)

    def _given(self, names: Sequence[str]) -> np.ndarray:
        return np.array([not visit.keys().isdisjoint(names) for visit in self._visits])


def _of(positions: Sequence[int], name: str, message: str) -> Remark:
    return Remark(tuple(sorted(position + 1 for position in positions)), name, message)


def _at(chosen: np.ndarray, name: str, message: str) -> list[Remark]:
    return [_of(np.flatnonzero(chosen).tolist(), name, message)] if chosen.any() else []
