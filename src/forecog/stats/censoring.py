"""Weights that let the people still observed stand in for those who were censored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.stats.statistic import Statistic, mean


class Censoring:
    """The reverse Kaplan-Meier estimate of staying observed.

    An event is weighted by the chance of being observed just before it, so weights are finite even where an event
    and a censoring tie at the last time, and the weighted share of events is exactly the Aalen-Johansen estimate.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.time, self.event = time, event
        self._steps, self._step, leaving = np.unique(time, return_inverse=True, return_counts=True)
        lost = np.bincount(self._step, event == 0)
        self._staying = len(time) - np.cumsum(leaving)
        self._hazard = lost / np.maximum(self._staying + lost, 1)
        self._observed_before = np.concatenate([[1.0], np.cumprod(1 - self._hazard)])

    @property
    def weights(self) -> np.ndarray:
        """One over each row's chance of having been observed until its own time."""
        return 1 / self._observed_before[self._step]

    def status(self, horizon: float, *, cause: int = 1) -> Status:
        """Who had the event `cause` by `horizon`. Someone last seen free of it at the horizon is known to be free."""
        stop = int(np.searchsorted(self._steps, horizon))
        known = (self.event != 0) | (self._step >= stop)
        weights = known / self._observed_before[np.minimum(self._step, stop)]
        return Status(horizon, (self.event == cause) & (self.time <= horizon), weights, self, stop)

    def _effect(self, term: np.ndarray, stop: int) -> np.ndarray:
        """Each row's first-order effect on a weighted sum through the weights themselves. The effects sum to zero."""
        later = term.sum() - np.cumsum(np.bincount(self._step, term))
        share = later / np.maximum(self._staying, 1) * (np.arange(len(later)) < stop)
        expected = share * self._hazard
        before = np.cumsum(expected) - expected
        return (self.event == 0) * (share - expected)[self._step] - before[self._step]


@dataclass(frozen=True, eq=False)
class Status:
    """A yes-or-no outcome at one horizon, for any statistic that takes `weights`."""

    horizon: float
    outcome: np.ndarray
    weights: np.ndarray
    """Zero for those censored earlier."""
    _censoring: Censoring
    _stop: int

    def reweighting(self, statistic: Statistic) -> Statistic:
        """A statistic that used these weights, with resamples that allow for the weights being estimates too."""
        terms = [term + self._censoring._effect(term, self._stop) for term in statistic.terms]
        return Statistic(terms, statistic.finish)

    def mean(self, values: np.ndarray) -> Statistic:
        """The mean that `values` would have if nobody were censored."""
        weighted = values * self.weights
        return mean(weighted + self._censoring._effect(weighted, self._stop))
