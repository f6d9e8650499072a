"""Any model's risks as curves over time, and the hazards that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecog.learners import Forecast
from forecog.stats.integration import LogHazards

LEVEL_YEARS = 5.0
"""A person's level of risk is their mean hazard over this many years."""
_LEAST_SHARE_OF_MEAN, _HIGHEST_RATE = 0.01, 10.0


@dataclass(frozen=True, eq=False)
class RiskCurves:
    """The risks of a `forecast`, up to the model's `follow_up`.

    A model may leave some people blank, give a risk at only a few horizons, or give none of death.
    """

    forecast: Forecast
    follow_up: float

    @cached_property
    def given(self) -> np.ndarray:
        """Whether each landmark has a risk at all."""
        return ~np.isnan(self._risk[:, self.forecast.horizons > 0]).all(axis=1)

    @cached_property
    def times(self) -> np.ndarray:
        """From 0, the horizons at which all of those landmarks have one. The last is at most `follow_up`."""
        return np.append(0.0, self.forecast.horizons[self._columns].clip(max=self.follow_up))

    @cached_property
    def has_deaths(self) -> bool:
        death = self.forecast.competing_risk
        return death is not None and not np.isnan(death[:, self._columns][self.given]).any()

    def covers(self, years: float) -> bool:
        """Whether there is a risk by `years`: one of the forecast's own, or one between two neighbouring ones."""
        horizons = self.forecast.horizons
        position = np.interp(years, horizons, np.arange(len(horizons)), right=np.nan)
        return bool(np.isin([np.floor(position), np.ceil(position)], [0, *self._columns]).all())

    def mean_risk(self) -> np.ndarray:
        """Each landmark's risk, averaged over ten times up to the last. Curves may cross, so this ranks them."""
        times = np.linspace(0, self.times[-1], 11)[1:]
        weights = _interpolation(np.append(0.0, self.forecast.horizons[self._columns]), times).mean(axis=1)
        return (self._risk[:, self._columns] * weights[1:]).sum(axis=1)

    def hazards(self, landmarks: np.ndarray) -> LogHazards:
        """The hazards that give the risks of these `landmarks`, and are constant between `times`."""
        known = np.append(0.0, self.forecast.horizons[self._columns])
        weights = _interpolation(known, self.times)[1:]
        cells, death = np.ix_(landmarks, self._columns), self.forecast.competing_risk
        competing = death[cells] @ weights if self.has_deaths and death is not None else None
        return LogHazards.from_risks(self.times, self._risk[cells] @ weights, competing)

    def rates(self, landmarks: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Mean hazards a year, as causes (onset, then death before it) by `landmarks` by the intervals between `edges`.

        After the last of `times`, hazards stay as they were.
        """
        onset, death, _ = self.hazards(landmarks).rates
        overlap = np.diff(np.append(self.times[:-1], np.inf)[:, None].clip(edges[:-1], edges[1:]), axis=0)
        return (np.array([onset, death]) @ (overlap / np.diff(edges))).astype(np.float32)

    @property
    def _risk(self) -> np.ndarray:
        assert self.forecast.risk is not None
        return self.forecast.risk

    @cached_property
    def _columns(self) -> np.ndarray:
        horizons = self.forecast.horizons
        within = (horizons > 0) & (np.append(0, horizons[:-1]) < self.follow_up)
        return np.flatnonzero(within & ~np.isnan(self._risk)[self.given].any(axis=0))


def floored(rates: np.ndarray) -> np.ndarray:
    """`rates` for use in a likelihood, since a forecast may call an event impossible or certain, and be wrong."""
    rates = rates.clip(max=_HIGHEST_RATE)
    return rates + _LEAST_SHARE_OF_MEAN * rates.mean(axis=-1, keepdims=True) + 1e-5


def _interpolation(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`known` times by `times`: the weights of linear interpolation."""
    return np.array([np.interp(times, known, unit) for unit in np.eye(len(known))])
