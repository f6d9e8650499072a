"""The updates that model format 2 stored. They are applied as they always were, and no new one is made."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecog.learners import Forecast, interpolate
from forecog.model.legacy import finer_grid, time_summaries
from forecog.model.risk_correction import with_risks
from forecog.stats import cumulative_risks, midpoints, time_grid
from forecog.stats.integration import LogHazards
from forecog.tasks import Endpoint

_RANKING_YEARS = 5.0
_WORTH_SAYING = 0.02
_TINY = 1e-9


def risk_grid(follow_up: float) -> np.ndarray:
    """The times, from 0 to a model's `follow_up`, at which its risks are corrected."""
    grid = finer_grid(time_grid(follow_up))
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
        median, mean = time_summaries(grid, *curves)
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
