"""The algorithms that models of formats 1 and 2 were fitted under, so that they still give their own risks.

Nothing here fits anything. Those models took each risk as a straight line between the points of a fine grid. Their
`mean_years_free` counted the years after a death too, which was wrong and is not kept.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.learners import Array, Forecast
from forecog.learners.preprocessing import Preprocessor
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import Landmarks


def finer_grid(edges: np.ndarray) -> np.ndarray:
    """`edges`, with enough more that risks are about linear between them."""
    usual = np.concatenate([np.arange(0, 2, 0.25), np.arange(2, 6, 0.5), np.arange(6, edges[-1])])
    return np.union1d(edges, usual[usual < edges[-1]])


def time_summaries(grid: np.ndarray, risk: np.ndarray, competing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When each `risk` curve reaches one half (NaN if it never does), and the mean time alive and free."""
    after = np.argmax(risk >= 0.5, axis=1).clip(min=1)
    below, above = (risk[np.arange(len(risk)), step] for step in (after - 1, after))
    reached = (risk[:, -1] >= 0.5) & (above > below)
    fraction = np.divide(0.5 - below, above - below, out=np.full(len(risk), np.nan), where=reached)
    return grid[after - 1] + fraction * np.diff(grid)[after - 1], np.trapezoid(1 - risk - competing, grid, axis=1)


def _linear_forecast(hazards: LogHazards, horizons: np.ndarray) -> Forecast:
    grid = hazards.edges
    risk, competing = hazards.risks(grid)
    on_grid = Forecast(grid, risk, competing if hazards.competes else None, *time_summaries(grid, risk, competing))
    return replace(on_grid.interpolated(horizons), hazards=hazards)


@dataclass(frozen=True, eq=False)
class CumulativeBaseline:
    """The cumulative baseline hazards of `cox`, `average` and SPAN-AED, on a grid that starts from 0."""

    grid: Array
    endpoint: Array
    competing: Array

    def forecast(self, log_ratio: np.ndarray, horizons: np.ndarray, competing: np.ndarray | float = 0.0) -> Forecast:
        """For landmarks with these log hazard ratios of onset, and of the `competing` event."""
        causes = 1 + int(self.competing.any())
        log_ratios = np.array(np.broadcast_arrays(log_ratio, competing), dtype=float).T[:, :causes, None]
        cumulative = np.array([self.endpoint, self.competing])[:causes]
        # Events at time 0 are counted in the first interval.
        steps = np.diff(cumulative[:, 1:], prepend=0) * np.exp(log_ratios.clip(NEVER, -NEVER))
        return _linear_forecast(LogHazards.from_steps(self.grid, steps), horizons)


@dataclass(frozen=True, eq=False)
class StandardisedCox:
    """`cox` with every input as it was given, and no term for the length of the history."""

    preprocessor: Preprocessor
    coefficients: Array
    competing_coefficients: Array
    baseline: CumulativeBaseline

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        inputs = self.preprocessor.transform(landmarks)
        return self.baseline.forecast(inputs @ self.coefficients, horizons, inputs @ self.competing_coefficients)


@dataclass(frozen=True, eq=False)
class GridRisks:
    """The ensemble's risks, with no calibration by history and no interval. It stands in for `Risks`."""

    edges: Array
    baseline: Array
    past: tuple[str, ...]
    life_table: bool = False
    """Whether its curves are the log-odds of each cause in turn within each interval, as in format 1."""

    def forecast(self, curves: np.ndarray, state: object, horizons: np.ndarray, **_: object) -> Forecast:
        """From the blend's `curves`, which are landmarks by causes by intervals."""
        values = self.baseline + curves
        hazards = self._life_table(values) if self.life_table else LogHazards.capped(self.edges, values, np.inf)
        return _linear_forecast(hazards, horizons)

    def _life_table(self, log_odds: np.ndarray) -> LogHazards:
        chances = 0.5 + 0.5 * np.tanh(log_odds / 2)
        chances[:, 1:] *= 1 - chances[:, :1]
        either = chances.sum(axis=1, keepdims=True).clip(1e-300, 1 - 1e-15)
        return LogHazards.from_steps(self.edges, -np.log1p(-either) * chances / either)
