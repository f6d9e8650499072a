"""From proportional-hazards scores to risks over time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.protocol import Array
from forecog.stats import IllnessDeath, cumulative_risks, fit_illness_death
from forecog.tasks import Event, Examples

MAX_STEPS = 240
_MAX_LOG_HAZARD = 30.0


def breslow(time: np.ndarray, happened: np.ndarray, log_hazard: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The cumulative baseline hazard at the times `at`."""
    times, position = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(position, _hazard_ratio(log_hazard))[::-1])[::-1]
    cumulative = np.append(0, np.cumsum(np.bincount(position, happened) / at_risk))
    return cumulative[np.searchsorted(times, at, side="right")]


@dataclass(frozen=True, eq=False)
class HazardCurves:
    """Baseline hazards of the endpoint and of any competing event.

    They are kept on an even grid, since the event times themselves are participants' data.
    """

    grid: Array
    endpoint: Array
    competing: Array

    @classmethod
    def fit(
        cls, time: np.ndarray, event: np.ndarray, log_hazard: np.ndarray, competing_log_hazard: np.ndarray | None = None
    ) -> HazardCurves:
        """Breslow's, for exact times. Without `competing_log_hazard`, the competing hazard is the same for everyone."""
        months = int(np.ceil(12 * time.max() - 1e-9))
        stride = -(-months // MAX_STEPS)
        grid = np.arange(0, months + stride, stride) / 12
        rival = np.zeros(len(time)) if competing_log_hazard is None else competing_log_hazard
        at = grid + 1e-9
        return cls(
            grid,
            breslow(time, event == Event.ENDPOINT, log_hazard, at),
            breslow(time, event == Event.COMPETING, rival, at),
        )

    @classmethod
    def beneath(cls, examples: Examples, log_hazard: np.ndarray) -> HazardCurves:
        """The baselines that go with a given `log_hazard` of the endpoint, for examples that are all at risk."""
        if not examples.observation.between_visits:
            return cls.fit(examples.time, examples.event, log_hazard)
        offsets = np.log(_hazard_ratio(log_hazard))[:, None], 0.0
        nothing, repeats = np.empty((len(examples), 0)), examples.landmarks_a_person
        return cls.of(fit_illness_death(examples.observed, nothing, offsets=offsets, rows_a_person=repeats))

    @classmethod
    def of(cls, model: IllnessDeath) -> HazardCurves:
        grid = finer_grid(model.edges)
        steps = np.exp(model.smooth_baselines(grid)) * np.diff(grid)
        cumulative = np.pad(np.cumsum(steps, axis=1), ((0, 2 - len(steps)), (1, 0)))
        return cls(grid, *cumulative)

    def forecast(
        self, log_hazard: np.ndarray, horizons: np.ndarray, competing_log_hazard: np.ndarray | None = None
    ) -> Forecast:
        rival = np.zeros(len(log_hazard)) if competing_log_hazard is None else competing_log_hazard
        own_step = _hazard_ratio(log_hazard)[:, None] * np.diff(self.endpoint, prepend=0)
        rival_step = _hazard_ratio(rival)[:, None] * np.diff(self.competing, prepend=0)
        risk, rival_risk = cumulative_risks(own_step, rival_step)
        competing = interpolate(self.grid, rival_risk, horizons) if self.competing.any() else None
        median, mean = time_summaries(self.grid, risk)
        return Forecast(horizons, interpolate(self.grid, risk, horizons), competing, median, mean)


def finer_grid(edges: np.ndarray) -> np.ndarray:
    """`edges`, with enough more that risks are about linear between them."""
    usual = np.concatenate([np.arange(0, 2, 0.25), np.arange(2, 6, 0.5), np.arange(6, edges[-1])])
    return np.union1d(edges, usual[usual < edges[-1]])


def time_summaries(grid: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When each risk curve reaches one half (NaN if it never does), and the mean time free of the endpoint."""
    after = np.argmax(risk >= 0.5, axis=1).clip(min=1)
    below, above = (risk[np.arange(len(risk)), step] for step in (after - 1, after))
    reached = risk[:, -1] >= 0.5
    fraction = np.divide(0.5 - below, above - below, out=np.full(len(risk), np.nan), where=reached & (above > below))
    return grid[after - 1] + fraction * np.diff(grid)[after - 1], np.trapezoid(1 - risk, grid, axis=1)


def _hazard_ratio(log_hazard: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(np.asarray(log_hazard, dtype=float), -_MAX_LOG_HAZARD, _MAX_LOG_HAZARD))
