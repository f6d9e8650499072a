"""Forecasts of a score: its median, its intervals and its expected value.

The median is the person's true level now, plus a change that the ensemble's members learn in units of the typical
change. Intervals and the expected value are calibrated on the members' errors for held-out people.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.ensemble.history import State
from forecog.learners.ensemble.intervals import Intervals, fit_mean, linear_in
from forecog.learners.ensemble.outcomes import Outcome, TimeBasis, fill_slots
from forecog.learners.ensemble.scale import Scale, Values
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import headcount
from forecog.tasks import Examples

_MOST_BEND = 0.6
_MOST_CALIBRATION_PAIRS = 15_000
_MOST_SIZE_PAIRS = 3000
_TAIL_WEIGHT = 0.185
"""Of the 5th and of the 95th percentile, in Pearson and Tukey's three-point rule for a mean."""
_SIZES = np.geomspace(0.004, 1.0, 20)
_MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


@dataclass(frozen=True)
class ErrorScale:
    """The mean absolute size of a change or an error, which grows in a straight line with the horizon."""

    at_once: float
    a_year: float

    @classmethod
    def fit(cls, deviation: np.ndarray, time: np.ndarray, level_error: np.ndarray, used: np.ndarray) -> ErrorScale:
        """The most likely line on a grid, under Laplace's law, once a known `level_error` is allowed for."""
        stride = -(-used.sum() // _MOST_SIZE_PAIRS)
        distance, time, level_error = (
            part[used][::stride].astype(np.float32)
            for part in np.broadcast_arrays(np.abs(deviation), time, level_error)
        )
        sizes = _SIZES.astype(np.float32)
        lines = sizes[:, None, None] + sizes[:, None] / 3 * time
        total = np.sqrt(lines**2 + level_error**2)
        losses = (np.log(total) + distance / total).sum(axis=-1)
        at_once, a_year = np.unravel_index(losses.argmin(), losses.shape)
        return cls(float(_SIZES[at_once]), float(_SIZES[a_year]) / 3)

    def after(self, time: np.ndarray) -> np.ndarray:
        """The size at `time` years."""
        return self.at_once + self.a_year * time


class _Visits(NamedTuple):
    """The later visits that measured a score, as landmarks by slots."""

    used: np.ndarray
    time: np.ndarray
    observed: np.ndarray
    weight: np.ndarray
    """The inverse-probability weight for dropout, and 0 in an empty slot."""

    @classmethod
    def of(cls, name: str, examples: Examples) -> _Visits:
        measured = examples.later[name].notna().to_numpy()
        later = examples.later.loc[measured, ["landmark", "time", name]]
        weight = pd.Series(examples.later_weights[measured])
        return cls(*fill_slots(later, len(examples), later["time"], later[name], weight))


class _Path(NamedTuple):
    """Forecasts on a score's unskewed scale, as landmarks by times."""

    median: np.ndarray
    level_error: np.ndarray
    """The mean absolute error that comes of not knowing where the person stands now."""
    covariates: np.ndarray
    """What the size of an error may depend on, along a last axis. The first is 1, and the second is the horizon."""

    @property
    def horizon_powers(self) -> np.ndarray:
        """1, the horizon and its square, along a last axis. A mean can be fitted more finely than a far quantile."""
        horizon = self.covariates[..., 1]
        return np.stack([np.ones_like(horizon), horizon, horizon**2], axis=-1)


@dataclass(frozen=True, eq=False)
class Score:
    """How the members' coefficients for one score become its median."""

    name: str
    values: Values
    scale: Scale
    change: ErrorScale

    @classmethod
    def prepare(
        cls, measure: Measure, examples: Examples, state: State, time_basis: TimeBasis
    ) -> tuple[Score, Outcome]:
        """The score, and the standardised changes from which the members are to learn it."""
        used, time, observed, weight = _Visits.of(measure.name, examples)
        person = examples.person[used.nonzero()[0]]
        if (people := headcount(person)) < MIN_PEOPLE_STORED:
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
        return score, Outcome(basis, np.zeros_like(time), changes / unit, weight, binary=False)

    def path(
        self, coefficients: np.ndarray, state: State, time_basis: TimeBasis, time: np.ndarray, sensitivity: np.ndarray
    ) -> _Path:
        """The median at `time`, with what is known of its error. `sensitivity` is that of `ErrorModel`."""
        level, level_error = _level(self.name, self.scale, state)
        typical = self.change.after(time)
        change = (coefficients[:, None] @ time_basis.basis(time))[:, 0]
        possible = self.values.within(self.scale.backward(level + typical * change))
        median = self.scale.forward(possible)
        factor_error = np.sqrt(sensitivity @ state.factor_covariance @ sensitivity)[:, None]

        height, horizon = median.clip(-3, 2.5), time_basis.phase(time)
        unmeasured = 2 * level_error**2 / (level_error**2 + typical**2)
        short_history = 2 * state.first_visit
        no_history = 2 * state.first_visit**4
        # New covariates go last, since a stored model uses as many as it was fitted with.
        covariates = np.broadcast_arrays(
            *(1.0, horizon, height, height**2 / 2, height * horizon, change.clip(-3, 3)),
            *(unmeasured, short_history, no_history, no_history * horizon),
        )
        return _Path(median, level_error + typical * factor_error, np.moveaxis(np.array(covariates), 0, -1))


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """How far a score falls from its median, and to which side."""

    sensitivity: Array
    """How the change depends on each latent factor. Uncertainty about the factors widens the intervals through it."""
    error: ErrorScale
    intervals: Intervals
    skew: Array | None = None
    """Covariates by powers of the horizon: how far the mean lies beyond the three-point rule's, in interval widths."""

    @classmethod
    def fit(
        cls, score: Score, examples: Examples, held_out: np.ndarray, state: State, time_basis: TimeBasis
    ) -> ErrorModel:
        """Calibrate on `held_out`, each landmark's coefficients from members that never saw its person."""
        every, time, observed, weight = _Visits.of(score.name, examples)
        stride = -(-every.sum() // _MOST_CALIBRATION_PAIRS)
        used = every & (np.cumsum(every).reshape(every.shape) % stride == 0)
        person = examples.person[used.nonzero()[0]]

        sensitivity = np.linalg.lstsq(state.factors - state.factors.mean(axis=0), held_out[:, 0])[0]
        path = score.path(held_out, state, time_basis, time, sensitivity)
        error = ErrorScale.fit(score.scale.forward(observed) - path.median, time, path.level_error, used)
        unit = np.hypot(error.after(time), path.level_error)
        lowest, highest = (
            ((score.scale.forward(observed + side * score.values.step / 2) - path.median) / unit)[used]
            for side in (-1, 1)
        )
        intervals = Intervals.fit(path.covariates[used], lowest, highest, person, weight[used])
        model = cls(sensitivity, error, intervals)

        pairs = _Path(*(part[every] for part in path))
        mean, width = _three_point_mean(score, pairs, *model._bounds(score, pairs, time[every])[0.9])
        products = pairs.covariates[:, :, None] * pairs.horizon_powers[:, None]
        design = products.reshape(len(mean), -1)
        skew = fit_mean(design, observed[every] - mean, width, weight[every], examples.people)
        return replace(model, skew=skew.reshape(products.shape[1:]))

    def forecast(
        self,
        score: Score,
        coefficients: np.ndarray,
        state: State,
        time_basis: TimeBasis,
        horizons: np.ndarray,
        *,
        whole_medians: bool,
    ) -> dict[str, np.ndarray]:
        """The score's medians, bounds and expected values, under their names in `Forecast.arrays`."""
        path = score.path(coefficients, state, time_basis, horizons[None], self.sensitivity)
        path = path._replace(covariates=path.covariates[..., : len(self.intervals.sizes)])
        intervals = self._bounds(score, path, horizons)
        (low, high), (low_50, high_50) = intervals[0.9], intervals[0.5]

        mean, width = _three_point_mean(score, path, low, high)
        if self.skew is not None:
            by_power = linear_in(path.covariates, self.skew)
            excess = width * np.einsum("...p,...p->...", by_power, path.horizon_powers)
            mean = score.values.within(mean + excess).clip(low, high)

        bounds = {"lows": low, "highs": high, "lows_50": low_50, "highs_50": high_50}
        bounds = {name: score.values.nearest(bound) for name, bound in bounds.items()}
        median = score.scale.backward(path.median)
        median = score.values.nearest(median) if whole_medians else median.clip(bounds["lows"], bounds["highs"])
        return {f"{part}/{score.name}": values for part, values in {"means": mean, "scores": median, **bounds}.items()}

    def _bounds(self, score: Score, path: _Path, time: np.ndarray) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        """The ends of each interval by its coverage, in the score's units and unrounded."""
        unit, unscaled = np.hypot(self.error.after(time), path.level_error), score.scale.backward
        return {
            coverage: (unscaled(path.median - unit * below), unscaled(path.median + unit * above))
            for coverage, (below, above) in self.intervals.reach(path.covariates).items()
        }


def _three_point_mean(score: Score, path: _Path, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pearson and Tukey's estimate of the mean from the median and the 90% interval, and that interval's width."""
    median, low, high = score.scale.backward(path.median), score.values.within(low), score.values.within(high)
    return median + _TAIL_WEIGHT * (low + high - 2 * median), high - low


def _level(name: str, scale: Scale, state: State) -> tuple[np.ndarray, np.ndarray]:
    """A score's level now and its mean error, as columns. Without the score's history, that is the cohort's mean."""
    if name not in state.levels:
        return (np.zeros((len(state.features), 1)),) * 2
    low, level, high = scale.forward(state.levels[name])[..., None]
    return level, (high - low) / 2 * _MEAN_ABSOLUTE_NORMAL
