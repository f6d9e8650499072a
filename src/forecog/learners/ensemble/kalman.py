"""Each measure's true level and slope, filtered from its noisy values at irregular visits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.learners.protocol import Array

UNKNOWN = 1e4
"""The variance of a level that has never been measured."""
_NOISES = (0.002, 0.01, 0.04, 0.1, 0.2, 0.35, 0.55)
_SLOPE_SDS = (0.015, 0.035, 0.07, 0.15)
_PROCESS_NOISES = (0.0003, 0.004, 0.02, 0.06)
_MOST_VISITS = 2000


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each visit took place, and its number among the same person's visits, counted from 0."""

    years: np.ndarray
    turn: np.ndarray

    @classmethod
    def of(cls, visits: pd.DataFrame) -> Timeline:
        position = np.arange(len(visits))
        first = np.diff(pd.factorize(visits["participant"])[0], prepend=-1) != 0
        return cls(visits["years"].to_numpy(dtype=float), position - np.maximum.accumulate(position * first))

    def later_turns(self) -> Iterator[np.ndarray]:
        """Everyone's second visit, then everyone's third, and so on. The visit before each is the row above it."""
        order = np.argsort(self.turn, kind="stable")
        yield from np.split(order, np.cumsum(np.bincount(self.turn))[:-1])[1:]

    def accumulate(self, combine: Callable[[np.ndarray, np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        """Each visit's row combined with the same person's earlier rows."""
        result = values.copy()
        for rows in self.later_turns():
            result[rows] = combine(result[rows - 1], values[rows])
        return result

    def last_measured(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the row of the person's latest value so far, or their first row if there is none."""
        position = np.arange(len(values))[:, None]
        return np.maximum.accumulate(position * (~np.isnan(values) | (self.turn == 0)[:, None]), axis=0)


class _Estimate(NamedTuple):
    """What the visits so far say of each measure: people by columns."""

    level: np.ndarray
    slope: np.ndarray
    """Change a year, beyond the cohort's drift."""
    level_variance: np.ndarray
    covariance: np.ndarray
    slope_variance: np.ndarray
    deviance: np.ndarray
    """Twice the negative log-likelihood of the visit's value."""


@dataclass(frozen=True, eq=False)
class KalmanFilter:
    """For each column, a local linear trend that is measured with noise.

    Over a gap of t years:

        level = level + t (drift + slope) + a random walk of variance t process_noise
        value = level + an error of variance noise

    `drift` is the cohort's mean change a year. `slope` is the person's own departure from it, with a prior variance of
    `slope_variance`.
    """

    drift: Array
    noise: Array
    process_noise: Array
    """The variance that a level gains in a year, whatever its slope."""
    slope_variance: Array

    @classmethod
    def fit(cls, values: np.ndarray, timeline: Timeline) -> KalmanFilter:
        """Take the drift from the cohort's mean change, and the three variances by maximum likelihood on a grid."""
        before = timeline.last_measured(values)[:-1]
        change = values[1:] - np.take_along_axis(values, before, axis=0)
        paired = ~np.isnan(change) & (timeline.turn[1:] > 0)[:, None]
        years = timeline.years[1:, None] - timeline.years[before]
        drift = change.sum(axis=0, where=paired) / years.sum(axis=0, where=paired).clip(1.0)

        person = np.cumsum(timeline.turn == 0) - 1
        sample = person % -(-len(values) // _MOST_VISITS) == 0
        values, timeline = values[sample], Timeline(timeline.years[sample], timeline.turn[sample])
        # The grid's points are tried side by side, as further columns.
        grid = np.array(list(product(_NOISES, _PROCESS_NOISES, np.square(_SLOPE_SDS))))
        deviances = []
        for points in np.split(grid.astype(np.float32), len(_NOISES)):
            wide = cls(np.tile(drift.astype(np.float32), len(points)), *points.repeat(len(drift), axis=0).T)
            deviance = wide._deviance(np.tile(values.astype(np.float32), len(points)), timeline)
            deviances.append(deviance.reshape(len(points), -1))
        return cls(drift, *grid[np.concatenate(deviances).argmin(axis=0)].T)

    def filter(self, values: np.ndarray, timeline: Timeline, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The level, its variance and the slope at each of `rows`, from the visits up to it."""
        place = np.full(len(values), -1)
        place[rows] = np.arange(len(rows))
        found = np.empty((3, len(rows), values.shape[1]))
        for visited, state in self._walk(values, timeline):
            wanted = np.flatnonzero(place[visited] >= 0)
            found[:, place[visited[wanted]]] = state.level[wanted], state.level_variance[wanted], state.slope[wanted]
        return tuple(found)

    def _deviance(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        return np.sum([state.deviance.sum(axis=0) for _, state in self._walk(values, timeline)], axis=0)

    def _walk(self, values: np.ndarray, timeline: Timeline) -> Iterator[tuple[np.ndarray, _Estimate]]:
        """Filter everyone's first visit, then their second, and so on. Yields the rows and the state after them."""
        rows = np.flatnonzero(timeline.turn == 0)
        zero = np.zeros_like(values[rows])
        state = self._update(
            _Estimate(zero, zero, zero + UNKNOWN, zero, zero + self.slope_variance, zero), values[rows]
        )
        yield rows, state
        for later in timeline.later_turns():
            staying, rows = np.searchsorted(rows, later - 1), later
            years = (timeline.years[rows] - timeline.years[rows - 1]).astype(values.dtype)[:, None]
            state = self._update(self._predict(_Estimate(*(part[staying] for part in state)), years), values[rows])
            yield rows, state

    def _predict(self, state: _Estimate, years: np.ndarray) -> _Estimate:
        """The filter's prediction step: the state `years` later, before anything more is measured."""
        covariance = state.covariance + years * state.slope_variance
        growth = state.covariance + covariance + self.process_noise
        return state._replace(
            level=state.level + years * (state.slope + self.drift),
            level_variance=state.level_variance + years * growth,
            covariance=covariance,
        )

    def _update(self, state: _Estimate, values: np.ndarray) -> _Estimate:
        """The filter's update step: each estimate moves by its gain times the innovation, which is value - level.

        A missing value has a gain of zero, and so changes nothing.
        """
        seen = ~np.isnan(values)
        innovation = np.where(seen, values - state.level, 0.0)
        variance = state.level_variance + self.noise
        precision = seen / variance
        level_gain = state.level_variance * precision
        slope_gain = state.covariance * precision
        unexplained = np.where(seen, self.noise / variance, 1)
        return _Estimate(
            state.level + level_gain * innovation,
            state.slope + slope_gain * innovation,
            state.level_variance * unexplained,
            state.covariance * unexplained,
            state.slope_variance - slope_gain * state.covariance,
            seen * np.log(variance) + innovation**2 * precision,
        )
