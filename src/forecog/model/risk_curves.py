"""Any model's risks as curves over time, and the hazards that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecog.learners import Forecast

LEVEL_YEARS = 5.0
"""A person's level of risk is their hazard summed over this many years."""
_LEAST_SURVIVAL = 1e-4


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
        """From 0, the horizons at which all of those landmarks have one."""
        return np.append(0.0, self.forecast.horizons[self._columns])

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
        times = np.linspace(0, min(self.times[-1], self.follow_up), 11)[1:]
        weights = _interpolation(self.times, times).mean(axis=1)[1:]
        return (self._risk[:, self._columns] * weights).sum(axis=1)

    def rates(self, landmarks: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Hazards a year, as causes (onset, then death before it) by `landmarks` by the intervals between `edges`.

        Between two horizons, the hazard of either event is the fall in log survival, and the two causes share it as
        they share the rise in risk. After the last horizon, hazards stay as they were.
        """
        cells = np.ix_(landmarks, self._columns)
        risk, death = self._risk[cells], self.forecast.competing_risk
        risks = np.array([risk, death[cells] if self.has_deaths and death is not None else 0 * risk], dtype=float)
        rises = np.diff(risks, prepend=0).clip(min=0)
        either = rises.sum(axis=0)
        survival = (1 - either.cumsum(axis=1)).clip(min=_LEAST_SURVIVAL)
        steps = np.diff(-np.log(survival), prepend=0) * rises / (either + 1e-30)

        overlap = np.diff(np.append(self.times[:-1], np.inf)[:, None].clip(edges[:-1], edges[1:]), axis=0)
        return (steps / np.diff(self.times) @ (overlap / np.diff(edges))).astype(np.float32)

    @property
    def _risk(self) -> np.ndarray:
        assert self.forecast.risk is not None
        return self.forecast.risk

    @cached_property
    def _columns(self) -> np.ndarray:
        horizons = self.forecast.horizons
        within = (horizons > 0) & (np.append(0, horizons[:-1]) < self.follow_up)
        return np.flatnonzero(within & ~np.isnan(self._risk)[self.given].any(axis=0))


def _interpolation(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`known` times by `times`: the weights of linear interpolation."""
    return np.array([np.interp(times, known, unit) for unit in np.eye(len(known))])
