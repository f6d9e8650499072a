"""Censored times: Kaplan-Meier and Aalen-Johansen curves, weights for censoring, and pseudo-observations.

Here and throughout, `event` is 0 for censoring, 1 for the endpoint and 2 for a competing event. Someone censored at
the time of another's event was seen free of it then, so events come first among ties."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forecog.stats.bootstrap import Statistic, combine, ones, total

_LEAST_SEEN = 0.05


def kaplan_meier(
    time: np.ndarray, event: np.ndarray, at: ArrayLike, *, weights: np.ndarray | None = None
) -> np.ndarray:
    """The chance of being free of every event at the times `at`. It stays level after the last `time`.

    `weights` has one weight a row, or is resamples by rows, which gives resamples by `at`.
    """
    return 1 - aalen_johansen(time, event != 0, at, weights=weights)


def aalen_johansen(
    time: np.ndarray, event: np.ndarray, at: ArrayLike, *, cause: int = 1, weights: np.ndarray | None = None
) -> np.ndarray:
    """The chance of the event `cause` by the times `at`, where other events compete with it. See `kaplan_meier`."""
    order = np.argsort(time)
    steps, firsts = np.unique(time[order], return_index=True)
    weights = np.ones(len(time)) if weights is None else np.asarray(weights, dtype=float)[..., order]
    leaving, of_any, of_cause = (
        np.add.reduceat(weights * counted, firsts, axis=-1) for counted in (1, event[order] != 0, event[order] == cause)
    )
    at_risk = np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1]
    at_risk[at_risk == 0] = 1
    free_before = _from(1, np.cumprod(1 - of_any / at_risk, axis=-1))[..., :-1]
    incidence = _from(0, np.cumsum(free_before * of_cause / at_risk, axis=-1))
    return incidence[..., np.searchsorted(steps, np.asarray(at), side="right")]


def martingale_residuals(time: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """Whether each row's event `happened`, less what its `time` at risk would lead one to expect."""
    return happened + np.log(np.maximum(kaplan_meier(time, happened, time), 1 / len(time)))


def _from(first: float, curves: np.ndarray) -> np.ndarray:
    return np.insert(curves, 0, first, axis=-1)


@dataclass(frozen=True, eq=False)
class Status:
    """Who had an event by one horizon, where that was not seen for everyone."""

    horizon: float
    outcome: np.ndarray
    """Yes or no, or a pseudo-observation that is right on average."""
    weights: np.ndarray

    def total(self, if_case: ArrayLike, if_control: ArrayLike) -> Statistic:
        """The sum, had everyone been seen, of `if_case` for rows with the event and `if_control` for the rest.

        Its resamples allow for the weights or pseudo-observations being estimates too.
        """
        return total(self.weights * (if_control + self.outcome * np.subtract(if_case, if_control)))

    def mean(self, if_case: ArrayLike, if_control: ArrayLike) -> Statistic:
        """`total` over the number of rows."""
        return combine(np.divide, self.total(if_case, if_control), total(ones(len(self.outcome))))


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

    def take(self, rows: np.ndarray) -> Censoring:
        """The estimate within `rows` alone."""
        return Censoring(self.time[rows], self.event[rows])

    def status(self, horizon: float, *, cause: int = 1) -> Status:
        """Who had the event `cause` by `horizon`. Someone last seen free of it at the horizon is known to be free."""
        stop = int(np.searchsorted(self._steps, horizon))
        known = (self.event != 0) | (self._step >= stop)
        weights = known / self._observed_before[np.minimum(self._step, stop)]
        return _Weighted(horizon, (self.event == cause) & (self.time <= horizon), weights, self, stop)

    def _effect(self, term: np.ndarray, stop: int) -> np.ndarray:
        """Each row's first-order effect on a weighted sum through the weights themselves. The effects sum to zero."""
        later = term.sum() - np.cumsum(np.bincount(self._step, term))
        share = later / np.maximum(self._staying, 1) * (np.arange(len(later)) < stop)
        expected = share * self._hazard
        before = np.cumsum(expected) - expected
        return (self.event == 0) * (share - expected)[self._step] - before[self._step]


@dataclass(frozen=True, eq=False)
class _Weighted(Status):
    censoring: Censoring
    stop: int

    def total(self, if_case: ArrayLike, if_control: ArrayLike) -> Statistic:
        term = self.weights * np.where(self.outcome, if_case, if_control)
        return total(term + self.censoring._effect(term, self.stop))


class Chances(NamedTuple):
    """Each row's chance of an event by one horizon, under a working model."""

    prior: np.ndarray
    """From what was known at the landmark."""
    posterior: np.ndarray
    """From all that was seen afterwards too. It is 0 or 1 where nothing is in doubt."""
    prior_slope: np.ndarray
    """The derivative of `prior` in the model's log hazard of the event."""
    posterior_slope: np.ndarray
    """The same for `posterior`. It is 0 where nothing is in doubt."""
    prior_shift: np.ndarray
    """The change in `prior` if onset raised mortality by one standard error more than was estimated."""
    posterior_shift: np.ndarray
    """The same for `posterior`."""
    influence: np.ndarray
    """How many standard errors each row moved that estimate."""

    @property
    def seen_share(self) -> float:
        """How much of these rows' risk the data decide: 1 if every outcome was seen, and 0 if none was."""
        return 1 - float(self.posterior_slope.sum(dtype=float)) / max(float(self.prior_slope.sum(dtype=float)), 1e-12)


@dataclass(frozen=True, eq=False)
class _Modelled(Status):
    shift: np.ndarray
    """The change in `outcome` for each standard error in the excess mortality after onset."""
    influence: np.ndarray
    """Each row's effect on that estimate. The effects sum to zero."""

    def total(self, if_case: ArrayLike, if_control: ArrayLike) -> Statistic:
        contrast = np.subtract(if_case, if_control)
        return total(if_control + self.outcome * contrast + self.influence * np.sum(self.shift * contrast))


def pseudo_observations(horizon: float, chances: Chances) -> Status:
    """Outcomes whose mean, over these rows, is decided by what was seen and not by the working model.

    The posterior alone would pull a group's observed risk towards the working model's, as far as its outcomes are in
    doubt. So each row's surprise is scaled up by the share that was seen::

        outcome = prior + (posterior - prior) / seen_share

    An error in the working model's level then cancels to first order, as in augmented inverse-probability weighting.
    Single outcomes may lie outside 0 to 1. Where everything was seen, they are the outcomes themselves.

    An error in how much onset raises mortality does not cancel, since it decides how many deaths hid an onset. So
    resamples of the result also move that estimate, by each row's influence on it.

    Parameters
    ----------
    horizon
        In years.
    chances
        Of the rows that are to be averaged together.

    Returns
    -------
    Status
        With a weight of 1 for every row.
    """
    seen_share = np.clip(chances.seen_share, _LEAST_SEEN, 1)
    prior, influence = chances.prior.astype(float), chances.influence.astype(float)
    outcome = prior + (chances.posterior - prior) / seen_share
    shift = chances.prior_shift + (chances.posterior_shift - chances.prior_shift) / seen_share
    centred = influence - influence.sum() / max(len(influence), 1)
    return _Modelled(horizon, outcome, np.broadcast_to(1.0, len(outcome)), shift, centred)
