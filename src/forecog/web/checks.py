"""What is wrong or doubtful in one person's visits, said of the field that it concerns and in a form's own words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from forecog.cohort import DIAGNOSES, Measure
from forecog.cohort.findings import Problem
from forecog.cohort.reading.timeline import LONGEST_FOLLOW_UP, SAME_VISIT
from forecog.cohort.records import DAYS_A_YEAR
from forecog.model import InputSummary

_POSSIBLE = {
    "apoe4": (0, 1, 2),
    "cdr_global": (0, 0.5, 1, 2, 3),
    "cdr_sb": tuple(half / 2 for half in range(37)),
}
_MOST_LISTED = 5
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

    def __init__(self, table: pd.DataFrame, measures: Mapping[str, Measure]) -> None:
        self._table = table.reindex(columns=list(dict.fromkeys([*table, "years", "date", "age"])))
        self._measures = {name: measures[name] for name in table if name in measures}
        self._clock = "date" if self._table["date"].notna().any() else "years"

    def problems(self, found_in_reading: Sequence[Problem]) -> list[Remark]:
        """What stops a forecast, with what the reader of tables found put into the same words."""
        reworded = [self._reworded(problem) for problem in found_in_reading]
        at_fields = [remark for remark in reworded if remark.name]
        # Where a check below names the field, the reader's remarks on whole rows would say the same less well.
        return list(dict.fromkeys([*at_fields, *self._impossible(), *self._mistimed(), *self._younger()])) or reworded

    def doubts(self, inputs: Sequence[InputSummary], start: float = np.inf) -> list[Remark]:
        """What deserves a second look. The forecast starts at `start` years from the first visit."""
        return [*self._out_of_step(), *self._unused(start), *self._recoveries(), *self._unusual(inputs)]

    def _reworded(self, problem: Problem) -> Remark:
        if problem.column in self._measures:
            return Remark(problem.rows, problem.column, _wanted(self._measures[problem.column]))
        if problem.column == "years":
            return Remark(problem.rows, "years", "Enter the years as a number, such as 1.5 or -2.")
        if problem.column == "date":
            return Remark(problem.rows, "date", "Enter a whole date, such as 2024-03-31.")
        return Remark(problem.rows, None, f"{problem.what[:1].upper()}{problem.what[1:].removesuffix('.')}.")

    def _impossible(self) -> Iterator[Remark]:
        for name, measure in self._measures.items():
            if possible := possible_values(measure):
                numbers = self._numbers(name)
                yield from _at(~np.isnan(numbers) & ~np.isin(numbers, possible), name, _wanted(measure))

    def _mistimed(self) -> Iterator[Remark]:
        if len(self._table) > 1:
            untimed = self._table[["years", "date"]].isna().all(axis=1).to_numpy()
            yield from _at(untimed, self._clock, "This visit has no time. Say when it was.")
        distant = f"This is over {LONGEST_FOLLOW_UP} years from another visit."
        if (self._times > LONGEST_FOLLOW_UP).any():
            yield from _at((self._times == 0) | (self._times > LONGEST_FOLLOW_UP), self._clock, distant)
        for pair in self._simultaneous:
            if (self._table.iloc[list(pair)][list(self._measures)].nunique() > 1).any():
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
        if (later := self._times > start + SAME_VISIT).any():
            varying = [name for name, measure in self._measures.items() if not measure.constant]
            filled = self._table[varying].notna().any(axis=1).to_numpy()
            yield from _at(later & filled, self._clock, "Not used, as this visit has no new test or diagnosis.")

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
                given = self._table[measure.name]
                values = given.where(given.isin(choices(measure)))
            else:
                values = pd.Series(self._numbers(measure.name))
            yield from _at(summary.unusual(values), measure.name, "Unusual for this model.")

    @cached_property
    def _times(self) -> np.ndarray:
        """Years since the first visit, or NaN where only the reader of tables could tell."""
        years = pd.Series(self._numbers("years"))
        if years.isna().all():
            dates = pd.to_datetime(self._table["date"].astype("str"), format="%Y-%m-%d", errors="coerce")
            years = (dates - dates.min()).dt.days / DAYS_A_YEAR
        return (years - years.min()).to_numpy(dtype=float)

    @cached_property
    def _simultaneous(self) -> list[tuple[int, int]]:
        neighbours = pairwise(self._in_order(self._times))
        return [(one, other) for one, other in neighbours if self._times[other] - self._times[one] <= SAME_VISIT]

    def _in_order(self, values: np.ndarray) -> list[int]:
        """The positions of the visits that have both a time and a value, earliest first."""
        order = np.argsort(self._times, kind="stable")
        return order[~np.isnan(self._times + values)[order]].tolist()

    def _numbers(self, name: str) -> np.ndarray:
        numbers = pd.to_numeric(self._table[name], errors="coerce").to_numpy(dtype=float)
        return np.where(np.isfinite(numbers), numbers, np.nan)


def choices(measure: Measure) -> list[str]:
    """The categories that a form offers for `measure`."""
    if measure.name == "diagnosis":
        return [name for name in DIAGNOSES if name in (*measure.categories, "dementia")]
    return list(measure.categories)


def possible_values(measure: Measure) -> tuple[float, ...]:
    """The only numbers that `measure` can be, or none if it can be any in its range."""
    is_yes_or_no = (measure.kind, measure.low, measure.high) == ("whole", 0, 1)
    return (0, 1) if is_yes_or_no else _POSSIBLE.get(measure.name, ())


def allowed(measure: Measure) -> str:
    """The numbers that `measure` can be, in words; or nothing if it is open at either end."""
    if measure.low is None or measure.high is None:
        return ""
    possible = [f"{number:g}" for number in possible_values(measure)]
    if 0 < len(possible) <= _MOST_LISTED:
        return f"{', '.join(possible[:-1])} or {possible[-1]}"
    return f"{measure.low:g} to {measure.high:g}" + (f", in steps of {possible[1]}" if possible else "")


def _wanted(measure: Measure) -> str:
    if measure.kind == "category":
        return f"Choose one of {', '.join(choices(measure))}."
    if possible_values(measure):
        return f"Enter {allowed(measure)}."
    if allowed(measure):
        unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
        return f"Enter a number from {allowed(measure)}{unit}."
    bounds = (("least", measure.low), ("most", measure.high))
    limit = "".join(f" of at {word} {bound:g}" for word, bound in bounds if bound is not None)
    return f"Enter a number{limit}, written like 1250.5."


def _of(positions: Sequence[int], name: str, message: str) -> Remark:
    return Remark(tuple(sorted(position + 1 for position in positions)), name, message)


def _at(chosen: np.ndarray, name: str, message: str) -> list[Remark]:
    return [_of(np.flatnonzero(chosen).tolist(), name, message)] if chosen.any() else []
