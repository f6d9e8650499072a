"""A score's future: its true level now, plus a change that the members learn in units of the typical change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.ensemble.heads import Head, TimeBasis, fill_slots
from forecog.learners.ensemble.history import State
from forecog.learners.ensemble.intervals import Intervals
from forecog.learners.ensemble.scale import Scale, Values
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.tasks import Examples

_MOST_BEND = 0.6
_MOST_PAIRS = 15_000
_TAIL_WEIGHT = 0.185
_SIZES = np.geomspace(0.004, 1.0, 20)


@dataclass(frozen=True)
class ErrorScale:
    """The mean absolute size of a change or an error, which grows with the horizon."""

    at_once: float
    a_year: float

    @classmethod
    def fit(cls, deviation: np.ndarray, time: np.ndarray, level_error: np.ndarray, used: np.ndarray) -> ErrorScale:
        """The most likely size on a grid, under Laplace's law, once a known `level_error` is allowed for."""
        stride = -(-used.sum() // 3000)
        deviation, time, level_error = (
            part[used][::stride] for part in np.broadcast_arrays(np.abs(deviation), time, level_error)
        )
        sizes = _SIZES.astype(np.float32)
        spread = sizes[:, None, None] + sizes[:, None] / 3 * time.astype(np.float32)
        total = np.sqrt(spread**2 + level_error.astype(np.float32) ** 2)
        losses = (np.log(total) + deviation.astype(np.float32) / total).sum(axis=-1)
        at_once, a_year = np.unravel_index(losses.argmin(), losses.shape)
        return cls(float(_SIZES[at_once]), float(_SIZES[a_year]) / 3)

    def after(self, time: np.ndarray) -> np.ndarray:
        return self.at_once + self.a_year * time


class _Path(NamedTuple):
    """Forecasts on a score's own scale, as landmarks by times."""

    median: np.ndarray
    level_error: np.ndarray
    """The mean absolute error that comes of not knowing where the person stands now."""
    covariates: np.ndarray


@dataclass(frozen=True, eq=False)
class Score:
    name: str
    values: Values
    scale: Scale
    change: ErrorScale

    @classmethod
    def pose(cls, measure: Measure, examples: Examples, state: State, time_basis: TimeBasis) -> tuple[Score, Head]:
        used, time, observed = _slots(measure.name, examples)
        person = examples.person[used.nonzero()[0]]
        if (people := len(np.unique(person))) < MIN_PEOPLE_STORED:
            raise InputError(
                f'"{measure.name}" is measured after a landmark in {people} of the training people, and at least '
                f"{MIN_PEOPLE_STORED} are needed. Name the scores to forecast with --set forecast.scores=NAME."
            )
        scale = Scale.fit(observed[used][:, None], most_bend=_MOST_BEND)
        level, level_error = _level(measure.name, scale, state)
        changes = scale.forward(observed) - level
        change = ErrorScale.fit(changes, time, level_error, used)
        unit = np.hypot(change.after(time), level_error)
        basis = time_basis.basis(time) * (change.after(time) / unit)[:, None]
        score = cls(measure.name, Values.fit(measure, observed[used], person), scale, change)
        return score, Head(basis, np.zeros_like(time), changes / unit, used, binary=False)

    def path(
        self, coefficients: np.ndarray, state: State, time_basis: TimeBasis, time: np.ndarray, sensitivity: np.ndarray
    ) -> _Path:
        level, level_error = _level(self.name, self.scale, state)
        typical, change = self.change.after(time), (coefficients[:, None] @ time_basis.basis(time))[:, 0]
        median = self.scale.forward(self.values.within(self.scale.backward(level + typical * change)))
        factor_error = np.sqrt(sensitivity @ state.factor_covariance @ sensitivity)[:, None]
        height, phase = median.clip(-3, 2.5), time_basis.phase(time)
        unknown = 2 * level_error**2 / (level_error**2 + typical**2)
        covariates = (
            1.0,
            phase,
            height,
            height**2 / 2,
            height * phase,
            change.clip(-3, 3),
            unknown,
            2 * state.first_visit,
        )
        return _Path(
            median, level_error + typical * factor_error, np.moveaxis(np.array(np.broadcast_arrays(*covariates)), 0, -1)
        )

    def mean(self, median: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """From the median and the 90% interval, by Pearson and Tukey's three-point rule."""
        tails = self.values.within(low) + self.values.within(high)
        return median + _TAIL_WEIGHT * (tails - 2 * median)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """How far a score falls from its median."""

    sensitivity: Array
    """How the change depends on each latent factor. Uncertainty about the factors widens the intervals through it."""
    error: ErrorScale
    intervals: Intervals

    @classmethod
    def fit(
        cls, score: Score, examples: Examples, held_out: np.ndarray, state: State, time_basis: TimeBasis
    ) -> ErrorModel:
        used, time, observed = _slots(score.name, examples)
        used &= np.cumsum(used).reshape(used.shape) % -(-used.sum() // _MOST_PAIRS) == 0
        sensitivity = np.linalg.lstsq(state.factors - state.factors.mean(axis=0), held_out[:, 0])[0]
        path = score.path(held_out, state, time_basis, time, sensitivity)
        error = ErrorScale.fit(score.scale.forward(observed) - path.median, time, path.level_error, used)
        unit = np.hypot(error.after(time), path.level_error)
        lowest, highest = (
            ((score.scale.forward(observed + side * score.values.step / 2) - path.median) / unit)[used]
            for side in (-1, 1)
        )
        person = examples.person[used.nonzero()[0]]
        return cls(sensitivity, error, Intervals.fit(path.covariates[used], lowest, highest, person))

    def forecast(
        self,
        score: Score,
        coefficients: np.ndarray,
        state: State,
        time_basis: TimeBasis,
        horizons: np.ndarray,
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The medians, and the intervals' bounds by their names in a `Forecast`, in the score's units and unrounded."""
        path = score.path(coefficients, state, time_basis, horizons[None], self.sensitivity)
        unit = np.hypot(self.error.after(horizons), path.level_error)
        bounds = {}
        for ending, coverage in (("", 0.9), ("_50", 0.5)):
            below, above = self.intervals.reach(path.covariates, coverage)
            bounds[f"lows{ending}"] = score.scale.backward(path.median - unit * below)
            bounds[f"highs{ending}"] = score.scale.backward(path.median + unit * above)
        return score.scale.backward(path.median), bounds


def _level(name: str, scale: Scale, state: State) -> tuple[np.ndarray, np.ndarray]:
    """A score's level now and its mean error, as columns. Without the score's history, that is the cohort's mean."""
    if name not in state.levels:
        return (np.zeros((len(state.features), 1)),) * 2
    low, level, high = scale.forward(state.levels[name])[..., None]
    return level, (high - low) / 2 * np.sqrt(2 / np.pi)


def _slots(name: str, examples: Examples) -> tuple[np.ndarray, ...]:
    later = examples.later[examples.later[name].notna()]
    return fill_slots(later, len(examples), later["time"], later[name])
