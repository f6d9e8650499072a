"""A score's future: its true level now, plus a change that the members learn in units of the typical change."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.ensemble.columns import FEWEST_PEOPLE
from forecog.learners.ensemble.heads import Clock, Head, fill_slots
from forecog.learners.ensemble.history import Anchor
from forecog.learners.ensemble.intervals import Intervals
from forecog.learners.ensemble.scale import Scale
from forecog.tasks import Examples

_BEND = 0.4
_MOST_PAIRS = 40_000
_CHANGES = np.geomspace(0.004, 1.0, 14)


@dataclass(frozen=True, eq=False)
class Values:
    """The values that a score can take."""

    low: float | None
    high: float | None
    step: float
    """1 for whole numbers, 0.5 for halves, and 0 for anything finer."""

    @classmethod
    def fit(cls, measure: Measure, values: np.ndarray, person: np.ndarray) -> Values:
        """Where the measure states no limit, an extreme that many people share is taken for one."""

        def shared(extreme: float) -> float | None:
            return float(extreme) if len(np.unique(person[values == extreme])) >= FEWEST_PEOPLE else None

        low = shared(values.min()) if measure.low is None else measure.low
        high = shared(values.max()) if measure.high is None else measure.high
        step = next((step for step in (1.0, 0.5) if (values % step == 0).mean() > 0.99), 0.0)
        return cls(0.0 if low is None and values.min() >= 0 else low, high, 1.0 if measure.kind == "whole" else step)

    def within(self, values: np.ndarray) -> np.ndarray:
        return values.clip(-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.within(np.round(values / self.step) * self.step + 0.0 if self.step else values)


class _Path(NamedTuple):
    """Forecasts on the score's own scale, as starts by times."""

    median: np.ndarray
    error: np.ndarray
    traits: np.ndarray


@dataclass(frozen=True, eq=False)
class Score:
    name: str
    values: Values
    scale: Scale
    change_at_once: float
    change_a_year: float
    intervals: Intervals | None = None
    """None only until it is calibrated."""

    @classmethod
    def pose(cls, measure: Measure, examples: Examples, anchor: Anchor | None, clock: Clock) -> tuple[Score, Head]:
        used, time, observed = _slots(measure.name, examples)
        person = examples.person[used.nonzero()[0]]
        if (people := len(np.unique(person))) < FEWEST_PEOPLE:
            raise InputError(
                f'"{measure.name}" is measured after a starting visit in {people} of the training people, and at least '
                f"{FEWEST_PEOPLE} are needed. Name the scores to forecast with --set forecast.scores=NAME."
            )
        values = Values.fit(measure, observed[used], person)
        score = cls(measure.name, values, Scale.fit(observed[used][:, None], most_bend=_BEND), 0.0, 0.0)
        level, variance = score._anchor(anchor, len(examples))
        change = score.scale.forward(observed) - level
        at_once, a_year = _typical_change(change[used], time[used], np.broadcast_to(variance, used.shape)[used])
        score = replace(score, change_at_once=at_once, change_a_year=a_year)
        typical, error = score._sizes(time, variance)
        basis = clock.basis(time) * (typical / error)[:, None]
        return score, Head(basis, np.zeros_like(time), change / error, used, False)

    def calibrated(self, examples: Examples, held_out: np.ndarray, anchor: Anchor | None, clock: Clock) -> Score:
        used, time, observed = _slots(self.name, examples)
        used &= (np.cumsum(used).reshape(used.shape) % -(-used.sum() // _MOST_PAIRS)) == 0
        path = self._path(held_out, anchor, clock, time)
        lowest, highest = (
            ((self.scale.forward(observed + side * self.values.step / 2) - path.median) / path.error)[used]
            for side in (-1, 1)
        )
        person = examples.person[used.nonzero()[0]]
        return replace(self, intervals=Intervals.fit(path.traits[used], lowest, highest, person))

    def forecast(
        self, coefficients: np.ndarray, anchor: Anchor | None, clock: Clock, horizons: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The median, before any rounding, and the interval's lows and highs."""
        assert self.intervals is not None
        path = self._path(coefficients, anchor, clock, horizons[None])
        below, above = self.intervals.reach(path.traits, coverage)
        low, high = (
            self.values.nearest(self.scale.backward(path.median + path.error * reach)) for reach in (-below, above)
        )
        return self.values.within(self.scale.backward(path.median)), low, high

    def _path(self, coefficients: np.ndarray, anchor: Anchor | None, clock: Clock, time: np.ndarray) -> _Path:
        level, variance = self._anchor(anchor, len(coefficients))
        typical, error = self._sizes(time, variance)
        change = (coefficients[:, None] @ clock.basis(time))[:, 0]
        median = self.scale.forward(self.values.within(self.scale.backward(level + typical * change)))
        height, phase = median.clip(-3, 2.5), clock.phase(time)
        traits = (1.0, phase, height, height**2 / 2, height * phase, change.clip(-3, 3), 2 * variance / error**2)
        return _Path(median, error, np.stack(np.broadcast_arrays(*traits), axis=-1))

    def _anchor(self, anchor: Anchor | None, starts: int) -> tuple[np.ndarray, np.ndarray]:
        """The level now and its variance, on this score's scale. Without its history, that is the cohort's mean."""
        if anchor is None:
            return np.zeros((starts, 1)), np.zeros((starts, 1))
        low, level, high = (self.scale.forward(part)[:, None] for part in anchor)
        return level, (high - low) ** 2 / 8

    def _sizes(self, time: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The typical change over `time`, and the typical error once doubt about the level now is added."""
        typical = self.change_at_once + self.change_a_year * time
        return typical, np.sqrt(typical**2 + variance)


def _slots(name: str, examples: Examples) -> tuple[np.ndarray, ...]:
    later = examples.later[examples.later[name].notna()]
    return fill_slots(later, len(examples), later["time"], later[name])


def _typical_change(change: np.ndarray, time: np.ndarray, variance: np.ndarray) -> tuple[float, float]:
    """The most likely size of changes at once and a year, on a grid, if they follow Laplace's law."""
    change, time, variance = (part[:: -(-len(part) // 5000)] for part in (np.abs(change), time, variance))

    def surprise(sizes: tuple[float, float]) -> float:
        error = np.sqrt((sizes[0] + sizes[1] * time) ** 2 + variance)
        return (np.log(error) + change / error).sum()

    return min(product(_CHANGES.tolist(), (_CHANGES / 3).tolist()), key=surprise)
