"""Risks over time, from the hazards of onset and of the competing event in each interval."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head, TimeBasis, sigmoid
from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.hazard_curves import finer_grid, time_summaries
from forecog.learners.onset import expected_events
from forecog.learners.protocol import Array
from forecog.stats import Expected, cumulative_risks, fit_illness_death, midpoints
from forecog.tasks import DEMENTIA, Event, Examples

_TRIALS_A_YEAR = 2.0
"""Against this many non-events for each year of exposure, an event's odds are its hazard over as many. So a bounded
logistic loss learns the log hazard."""
_NEARNESS = 1.2
_MAX_LOG_HAZARD = 3.0
_NEVER = -30.0
_PRIOR_EVENTS = 0.1
_ROUNDING = 1e-6
"""In years. It keeps an event on an edge within the interval that ends there."""


@dataclass(frozen=True, eq=False)
class Risks:
    edges: Array
    """Of the intervals, in years from 0."""
    baseline: Array
    """Log hazards, as causes by intervals."""
    past: tuple[str, ...]
    """The diagnoses with which the endpoint has already been reached."""
    life_table: bool = False
    """Whether the baseline is instead the log-odds of each cause in turn, as in models of format 1."""

    @classmethod
    def pose(cls, examples: Examples, features: np.ndarray, time_basis: TimeBasis) -> tuple[Risks, list[Head]]:
        """The cohort's crude hazards, and a head for each cause, on each interval's expected events."""
        edges, expected = examples.time_grid, expected_events(examples, features)
        exposure = expected.exposure.sum(axis=0)
        baselines = []
        for events in (expected.onsets, expected.deaths)[: 1 + examples.question.competing]:
            usual = (events.sum() + 0.5) / (exposure.sum() + 1)
            baselines.append(np.log((events.sum(axis=0) + 10) / (exposure + 10 / usual)))
        risks = cls(edges, np.array(baselines), (examples.question.endpoint or DEMENTIA).diagnoses)
        return risks, risks.heads(expected, time_basis)

    def heads(self, expected: Expected, time_basis: TimeBasis) -> list[Head]:
        times = midpoints(self.edges)
        basis = np.broadcast_to(time_basis.basis(times), (len(expected.onsets), MODES, len(times)))
        # An event counts again for every earlier landmark, so distant intervals would otherwise outvote near ones.
        nearness = np.exp(-_NEARNESS * (time_basis.phase(times) + 0.5))
        heads = []
        for events, baseline in zip((expected.onsets, expected.deaths), self.baseline, strict=False):
            trials = events + _TRIALS_A_YEAR * expected.exposure
            offset = np.broadcast_to(baseline - np.log(_TRIALS_A_YEAR), events.shape)
            heads.append(Head(basis, offset, events / trials.clip(min=1e-9), nearness * trials, binary=True))
        return heads

    def calibrated(self, examples: Examples, held_out: np.ndarray, time_basis: TimeBasis) -> Risks:
        """With the smooth baselines under which the held-out forecasts make what was seen most likely."""
        at_risk = examples.at_risk
        effects = (held_out[at_risk] @ time_basis.basis(midpoints(self.edges))).astype(np.float32)
        model = fit_illness_death(
            examples.observed.take(at_risk),
            np.empty((len(effects), 0)),
            offsets=(effects[:, 0], effects[:, -1]),
            edges=self.edges,
            rows_a_person=examples.landmarks_a_person,
        )
        edges = finer_grid(self.edges)
        baseline = np.full((len(self.baseline), len(edges) - 1), _NEVER)
        baseline[: len(model.baselines)] = model.smooth_baselines(edges)
        if not examples.observation.between_visits:
            log_hazards = baseline + held_out[at_risk] @ time_basis.basis(midpoints(edges))
            baseline += _life_table_shifts(examples.take(at_risk), log_hazards, edges)
        return replace(self, edges=edges, baseline=baseline)

    def forecast(
        self, coefficients: np.ndarray, time_basis: TimeBasis, horizons: np.ndarray, diagnosis: np.ndarray
    ) -> Forecast:
        """`coefficients` are landmarks by causes by modes. A `diagnosis` past the endpoint gives a risk of one."""
        curves = self.baseline + coefficients @ time_basis.basis(midpoints(self.edges))
        risks = _life_table(curves) if self.life_table else self._integrate(curves)
        risk, competing = np.pad(risks, ((0, 0), (0, 0), (1, 0)))
        median, mean = time_summaries(self.edges, risk)
        reached = np.isin(diagnosis, self.past)
        risk[reached], competing[reached], median[reached], mean[reached] = 1.0, 0.0, 0.0, 0.0
        competing_risk = interpolate(self.edges, competing, horizons) if len(self.baseline) > 1 else None
        return Forecast(horizons, interpolate(self.edges, risk, horizons), competing_risk, median, mean)

    def _integrate(self, log_hazards: np.ndarray) -> np.ndarray:
        steps = np.exp(log_hazards.clip(max=_MAX_LOG_HAZARD)) * np.diff(self.edges)
        return np.array(cumulative_risks(steps[:, 0], steps[:, 1:].sum(axis=1)))


def _life_table_shifts(examples: Examples, log_hazards: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Exact times need no smoothing, so each interval's baselines move until they expect the events seen."""
    time, widths = examples.time[:, None] - _ROUNDING, np.diff(edges)
    ends_here = (edges[:-1] < time) & (time <= edges[1:])
    happened = np.stack(
        [ends_here & (examples.event[:, None] == cause) for cause in (Event.ENDPOINT, Event.COMPETING)], axis=1
    )
    happened = happened[:, : log_hazards.shape[1]]
    years = np.where(happened.any(axis=1), widths, (time - edges[:-1]).clip(0, widths))
    steps = np.exp(log_hazards.clip(max=_MAX_LOG_HAZARD)) * years[:, None]
    ratios, prior = np.ones(steps.shape[1:]), _PRIOR_EVENTS * examples.landmarks_a_person
    for _ in range(8):
        total = (ratios * steps).sum(axis=1, keepdims=True) + 1e-12
        expected = (steps * -np.expm1(-total) / total).sum(axis=0)
        ratios = (happened.sum(axis=0) + prior) / (expected + prior)
    return np.log(ratios)


def _life_table(log_odds: np.ndarray) -> np.ndarray:
    chances = sigmoid(log_odds)
    own = chances[:, 0]
    rival = (1 - own) * chances[:, 1:].sum(axis=1)
    free = np.cumprod(np.pad(1 - own - rival, ((0, 0), (1, 0)), constant_values=1.0), axis=1)[:, :-1]
    return np.cumsum(free * [own, rival], axis=2).clip(0, 1)
