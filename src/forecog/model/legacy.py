"""The algorithms that models of formats 1 and 2 were fitted under, so that they still give their own risks.

Nothing here fits anything. Those models took each risk as a straight line between the points of a fine grid. Their
`mean_years_free` counted the years after a death too, which was wrong and is not kept.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners import Array, Forecast, interpolate
from forecog.learners.preprocessing import Preprocessor
from forecog.model.risk_correction import with_risks
from forecog.stats import cumulative_risks, midpoints, time_grid
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import Endpoint, Landmarks

_RANKING_YEARS = 5.0
_WORTH_SAYING = 0.02
_TINY = 1e-9


def _finer_grid(edges: np.ndarray) -> np.ndarray:
    """`edges`, with enough more that risks are about linear between them."""
    usual = np.concatenate([np.arange(0, 2, 0.25), np.arange(2, 6, 0.5), np.arange(6, edges[-1])])
    return np.union1d(edges, usual[usual < edges[-1]])


def _time_summaries(grid: np.ndarray, risk: np.ndarray, competing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When each `risk` curve reaches one half (NaN if it never does), and the mean time alive and free."""
    after = np.argmax(risk >= 0.5, axis=1).clip(min=1)
    below, above = (risk[np.arange(len(risk)), step] for step in (after - 1, after))
    reached = (risk[:, -1] >= 0.5) & (above > below)
    fraction = np.divide(0.5 - below, above - below, out=np.full(len(risk), np.nan), where=reached)
    return grid[after - 1] + fraction * np.diff(grid)[after - 1], np.trapezoid(1 - risk - competing, grid, axis=1)


def _linear_forecast(hazards: LogHazards, horizons: np.ndarray) -> Forecast:
    grid = hazards.edges
    risk, competing = hazards.risks(grid)
    on_grid = Forecast(grid, risk, competing if hazards.competes else None, *_time_summaries(grid, risk, competing))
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


def risk_grid(follow_up: float) -> np.ndarray:
    """The times, from 0 to a model's `follow_up`, at which its risks are corrected."""
    grid = _finer_grid(time_grid(follow_up))
    return np.append(grid[grid < follow_up - 0.01], follow_up)


@dataclass(frozen=True)
class ClippedHazardCorrection:
    """The log of what multiplies one cause's hazard: `level + trend * years + spread * a person's log hazard`."""

    level: float = 0.0
    trend: float = 0.0
    spread: float = 0.0
    usual: tuple[float, float] = (0.0, 0.0)
    """The log hazards between which most of the local people lay. The correction is level outside them."""
    years: float = 0.0
    """How long they were followed. The correction is level after that."""
    typical: float = 1.0
    """How many times as many events it leads one to expect of them."""

    @property
    def changes_nothing(self) -> bool:
        return not (self.level or self.trend or self.spread)

    def multiplier(self, log_hazard: np.ndarray, times: np.ndarray) -> np.ndarray:
        """People by `times`."""
        personal = self.spread * log_hazard.clip(*self.usual)[:, None]
        return np.exp(self.level + personal + self.trend * np.minimum(times, self.years))

    def in_words(self, label: str) -> str:
        parts = [f"hazard of {label} times {self.typical:g}"]
        if abs(self.spread) >= _WORTH_SAYING:
            parts.append(f"{'more' if self.spread > 0 else 'less'} spread between people")
        if abs(self.trend) >= _WORTH_SAYING:
            parts.append(f"{np.expm1(self.trend):+.0%} for each year ahead")
        return ", ".join(parts)


@dataclass(frozen=True)
class ClippedRiskCorrection:
    """An update for another site, as format 2 stored it."""

    follow_up: float
    """The model's own."""
    endpoint: ClippedHazardCorrection = ClippedHazardCorrection()
    competing: ClippedHazardCorrection = ClippedHazardCorrection()
    redated: bool = False
    """Whether the model knew only diagnosis dates, so that its hazards' course in time was its study's calendar."""

    def changes(self, endpoint: Endpoint) -> Iterator[str]:
        labels = (self.endpoint, endpoint.label), (self.competing, endpoint.competing_label)
        return (cause.in_words(label) for cause, label in labels if not cause.changes_nothing)

    def corrected(self, forecast: Forecast, years_followed: np.ndarray) -> Forecast:
        """`forecast` with new risks, and stages that agree with them. Its horizons must include the `risk_grid`."""
        if forecast.risk is None or (self.endpoint.changes_nothing and self.competing.changes_nothing):
            return forecast
        grid, steps = risk_grid(self.follow_up), self._steps(forecast)
        for step, correction in zip(steps, (self.endpoint, self.competing), strict=True):
            step[:, 1:] *= correction.multiplier(self._log_hazard(step), midpoints(grid))
        curves = cumulative_risks(*steps)
        risk, competing = (interpolate(grid, curve, forecast.horizons) for curve in curves)
        median, mean = _time_summaries(grid, *curves)
        competes = forecast.competing_risk is not None
        hazards = LogHazards.from_risks(grid, curves[0], curves[1] if competes else None)
        parts: dict = {"risk": risk, "competing_risk": competing if competes else None, "hazards": hazards}
        return with_risks(forecast, **parts, median_years=median, mean_years=mean)

    def _steps(self, forecast: Forecast) -> list[np.ndarray]:
        """Each cause's hazard, summed over each step of the grid. The first column is what is so already."""
        assert forecast.risk is not None
        grid = risk_grid(self.follow_up)
        competing = np.zeros_like(forecast.risk) if forecast.competing_risk is None else forecast.competing_risk
        own, rival = (
            np.diff(interpolate(forecast.horizons, curve, grid), prepend=0).clip(min=0)
            for curve in (forecast.risk, competing)
        )
        either = np.diff(-np.log((1 - np.cumsum(own + rival, axis=1)).clip(min=_TINY)), prepend=0)
        steps = [either * rise / (own + rival + _TINY**2) for rise in (own, rival)]
        if self.redated:
            # Only each person's mean hazard is kept, over a time that spans several visits but not the noisy end.
            end = np.searchsorted(grid, min(self.follow_up, max(_RANKING_YEARS, self.follow_up / 2)))
            for step in steps:
                step[:, 1:] = step[:, 1 : end + 1].sum(axis=1, keepdims=True) * np.diff(grid) / grid[end]
        return steps

    def _log_hazard(self, steps: np.ndarray) -> np.ndarray:
        early = risk_grid(self.follow_up)[1:] <= _RANKING_YEARS
        return np.log(steps[:, 1:][:, early].sum(axis=1) + 1e-5)
