"""Risks over time, from the odds of the endpoint and then of the competing event in each interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head, TimeBasis, sigmoid
from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.hazard_curves import time_summaries
from forecog.learners.protocol import Array
from forecog.tasks import DEMENTIA, Event, Examples

_MOST_INTERVALS = 24
_EVENTS_AN_INTERVAL = 8
_PRIOR_LANDMARKS = 2.0
"""Each interval is shrunk towards a constant hazard, as if by this many more landmarks."""
_ROUNDING = 1e-6
"""In years. It keeps an event on an edge within the interval that ends there."""
_NEARNESS = 1.2


@dataclass(frozen=True, eq=False)
class Risks:
    edges: Array
    """Of the intervals, in years from 0. Each interval includes its end."""
    baseline: Array
    """Log-odds, as causes by intervals."""
    past: tuple[str, ...]
    """The diagnoses with which the endpoint has already been reached."""

    @classmethod
    def pose(cls, examples: Examples, time_basis: TimeBasis) -> tuple[Risks, list[Head]]:
        """The cohort's own life table, and a head for each cause."""
        time, event = np.nan_to_num(examples.time - _ROUNDING)[:, None], examples.event[:, None]
        edges = _edges(time[event != Event.CENSORED], time.max())
        widths = np.diff(edges)
        ends_here = (edges[:-1] < time) & (time <= edges[1:])
        exposure = np.where(ends_here & (event != Event.CENSORED), 1.0, ((time - edges[:-1]) / widths).clip(0, 1))
        basis = np.broadcast_to(_basis(edges, time_basis), (len(time), MODES, len(widths)))
        # An event counts again for every earlier landmark, so distant intervals would otherwise outvote near ones.
        weight = np.exp(-_NEARNESS * (time_basis.phase(edges[:-1] + widths / 2) + 0.5))
        baselines, heads = [], []
        for cause in (Event.ENDPOINT, Event.COMPETING)[: 1 + examples.question.competing]:
            happened = ends_here & (event == cause)
            usual = -np.expm1(-widths * (happened.sum() + 0.1) / (time.sum() + 1))
            chance = (happened.sum(axis=0) + _PRIOR_LANDMARKS * usual) / (
                exposure.sum(axis=0) + _PRIOR_LANDMARKS + 1e-3
            )
            baselines.append(np.log(chance / (1 - chance)))
            offset = np.broadcast_to(baselines[-1], happened.shape)
            heads.append(Head(basis, offset, happened, weight * exposure, binary=True))
            exposure = exposure * ~happened
        past = (examples.question.endpoint or DEMENTIA).diagnoses
        return cls(edges, np.array(baselines), past), heads

    def calibrated(self, heads: Sequence[Head], held_out: np.ndarray) -> Risks:
        """With each interval's baseline moved until held-out forecasts expect as many events as there were."""
        shifts = np.zeros_like(self.baseline)
        for cause, head in enumerate(heads):
            log_odds = head.curves(held_out[:, cause])
            for _ in range(8):
                chance = sigmoid(log_odds + shifts[cause])
                slope = (head.weight * (chance - head.target)).sum(axis=0) + 0.1 * shifts[cause]
                shifts[cause] -= (slope / ((head.weight * chance * (1 - chance)).sum(axis=0) + 0.1)).clip(-1, 1)
        return replace(self, baseline=self.baseline + shifts)

    def forecast(
        self, coefficients: np.ndarray, time_basis: TimeBasis, horizons: np.ndarray, diagnosis: np.ndarray
    ) -> Forecast:
        """`coefficients` are landmarks by causes by modes. A `diagnosis` past the endpoint gives a risk of one."""
        chances = sigmoid(self.baseline + coefficients @ _basis(self.edges, time_basis))
        own = chances[:, 0]
        rival = (1 - own) * chances[:, 1:].sum(axis=1)
        free = np.cumprod(np.pad(1 - own - rival, ((0, 0), (1, 0)), constant_values=1.0), axis=1)[:, :-1]
        risk, competing = np.pad(np.cumsum(free * [own, rival], axis=2), ((0, 0), (0, 0), (1, 0))).clip(0, 1)
        median, mean = time_summaries(self.edges, risk)
        reached = np.isin(diagnosis, self.past)
        risk[reached], competing[reached], median[reached], mean[reached] = 1.0, 0.0, 0.0, 0.0
        competing_risk = interpolate(self.edges, competing, horizons) if len(self.baseline) > 1 else None
        return Forecast(horizons, interpolate(self.edges, risk, horizons), competing_risk, median, mean)


def _edges(event_times: np.ndarray, follow_up: float) -> np.ndarray:
    """Whole months that share the events about equally."""
    count = min(_MOST_INTERVALS, len(event_times) // _EVENTS_AN_INTERVAL)
    inner = np.quantile(event_times, np.arange(1, count) / count) if count else []
    years = np.array([0.0, *inner, *np.linspace(0, max(follow_up, 0.1), 4)])
    return np.unique(np.ceil(12 * years).astype(int)) / 12


def _basis(edges: np.ndarray, time_basis: TimeBasis) -> np.ndarray:
    return time_basis.basis((edges[:-1] + edges[1:]) / 2)
