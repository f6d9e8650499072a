"""Recalibrating any model's risks, through the hazards that they imply."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.learners import Forecast, interpolate
from forecog.model.legacy import finer_grid, time_summaries
from forecog.stats import Likelihood, cumulative_risks, fit_illness_death, midpoints, rate_correction, time_grid
from forecog.tasks import Examples
from forecog.tasks.selection import MIN_EVENTS

_RANKING_YEARS = 5.0
_TINY = 1e-9


def risk_grid(follow_up: float) -> np.ndarray:
    """The times, from 0 to a model's `follow_up`, at which its risks are corrected."""
    grid = finer_grid(time_grid(follow_up))
    return np.append(grid[grid < follow_up - 0.01], follow_up)


@dataclass(frozen=True)
class HazardCorrection:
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


@dataclass(frozen=True)
class RiskCorrection:
    follow_up: float
    """The model's own."""
    endpoint: HazardCorrection = HazardCorrection()
    competing: HazardCorrection = HazardCorrection()
    redated: bool = False
    """Whether the model knew only diagnosis dates, so that its hazards' course in time was its study's calendar."""

    @classmethod
    def fit(cls, forecast: Forecast, examples: Examples, follow_up: float, *, redated: bool) -> RiskCorrection:
        """The correction that `examples` support, for a model with this `follow_up` that gave them this `forecast`."""
        unchanged = cls(follow_up, redated=redated)
        forecast, examples = forecast.take(examples.at_risk), examples.take(examples.at_risk)
        observed, edges = examples.observed, examples.time_grid
        steps = unchanged._steps(forecast)
        rates = [unchanged._rates(each, edges) for each in steps]
        log_hazards = [unchanged._log_hazard(each) for each in steps]

        # A freely recalibrated model shares each onset out between two visits, and says who had one unseen.
        design = np.column_stack([each - each.mean() for each in log_hazards])
        onset, death = (np.log(rate + rate.mean(axis=1, keepdims=True) / 20 + 1e-5) for rate in rates)
        repeats = examples.landmarks_a_person
        free = fit_illness_death(
            observed, design, ridge=4 * repeats, offsets=(onset, death), edges=edges, rows_a_person=repeats
        )
        seen = Likelihood(observed, edges).expect(free.hazards(design, (onset, death)))

        # Where few are known to have died, deaths were probably not looked for.
        counted = observed.found, observed.died & (forecast.competing_risk is not None)
        endpoint, competing = [
            unchanged._fit_cause(events, rate * seen.exposure, log_hazard, examples)
            if len(np.unique(examples.person[happened])) >= MIN_EVENTS
            else HazardCorrection()
            for events, rate, log_hazard, happened in zip(seen[:2], rates, log_hazards, counted, strict=True)
        ]
        return cls(follow_up, endpoint, competing, redated and not endpoint.changes_nothing)

    def apply(self, forecast: Forecast) -> Forecast:
        """`forecast` with new risks, and stages that agree with them. Its horizons must include the `risk_grid`."""
        if forecast.risk is None or (self.endpoint.changes_nothing and self.competing.changes_nothing):
            return forecast
        grid, steps = risk_grid(self.follow_up), self._steps(forecast)
        for step, correction in zip(steps, (self.endpoint, self.competing), strict=True):
            step[:, 1:] *= correction.multiplier(self._log_hazard(step), midpoints(grid))
        curves = cumulative_risks(*steps)
        risk, competing = (interpolate(grid, curve, forecast.horizons) for curve in curves)

        was_free = 1 - forecast.risk - (0 if forecast.competing_risk is None else forecast.competing_risk)
        still_free = (1 - risk - competing).clip(min=0) / was_free.clip(min=_TINY)
        stages = {name: chance * still_free for name, chance in forecast.stages.items()}
        if stages:
            *milder, last = stages
            stages[last] = (1 - competing - sum(stages[name] for name in milder)).clip(0, 1)
        median, mean = time_summaries(grid, *curves)
        competing_risk = None if forecast.competing_risk is None else competing
        return replace(
            forecast, risk=risk, competing_risk=competing_risk, median_years=median, mean_years=mean, stages=stages
        )

    def _fit_cause(
        self, events: np.ndarray, expected: np.ndarray, log_hazard: np.ndarray, examples: Examples
    ) -> HazardCorrection:
        """`events` and `expected` are landmarks by intervals."""
        times = midpoints(examples.time_grid)
        landmark, interval = np.nonzero((expected + events > 0) & (times <= max(self.follow_up, times[0])))
        low, high = np.quantile(log_hazard, [0.02, 0.98]).round(1)
        design = np.column_stack([np.ones(len(landmark)), times[interval], log_hazard.clip(low, high)[landmark]])
        events, expected = events[landmark, interval], expected[landmark, interval] + _TINY
        weights, person = 1 / _times_counted(examples, times)[landmark, interval], examples.person[landmark]
        terms = rate_correction(design, events, expected, weights, landmark, person, unshrunk=2 * self.redated)
        typical = np.average(np.exp(design @ terms), weights=expected)
        # The trend stops where only the last few people were followed.
        years = np.quantile(examples.observed.alive_until, 0.95)
        level, trend, spread = (round(float(term), 6) for term in terms)
        usual = float(low), float(high)
        return HazardCorrection(level, trend, spread, usual, round(float(years), 1), round(float(typical), 2))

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

    def _rates(self, steps: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Hazards a year between `edges`. Beyond the model's follow-up they are its mean."""
        cumulative = np.cumsum(steps, axis=1) - steps[:, :1]
        beyond = cumulative[:, -1:] * (edges / self.follow_up - 1).clip(min=0)
        return np.diff(interpolate(risk_grid(self.follow_up), cumulative, edges) + beyond) / np.diff(edges)

    def _log_hazard(self, steps: np.ndarray) -> np.ndarray:
        early = risk_grid(self.follow_up)[1:] <= _RANKING_YEARS
        return np.log(steps[:, 1:][:, early].sum(axis=1) + 1e-5)


def _times_counted(examples: Examples, times: np.ndarray) -> np.ndarray:
    """Landmarks by `times`: about how many of a person's landmarks a moment follows, each of which counts it again."""
    years = examples.landmarks.known["years"].groupby(examples.person)
    gaps = years.diff().dropna()
    if gaps.empty:
        return np.ones((len(examples), len(times)))
    return 1 + years.cumcount().to_numpy()[:, None] + np.floor(times / gaps.mean())
