"""The hazard of one kind of event, learned by a classifier or by a survival estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecog.learners.forecast import interpolate
from forecog.learners.outside.horizons import HorizonEstimator, Trainer
from forecog.stats import Observed, fit_illness_death

_PERIODS = 12
_SURVIVAL_STEPS = 4
_LEAST_SURVIVAL = 1e-6


def period_edges(follow_up: float) -> np.ndarray:
    """The times, from 0 to `follow_up`, between which a hazard is taken to be level."""
    return np.linspace(0, follow_up, _PERIODS + 1)


@dataclass(frozen=True, eq=False)
class ClassifiedHazard:
    """Discrete-time survival: given a row for each period that someone entered, did the event happen in it?"""

    classifier: HorizonEstimator
    edges: np.ndarray

    @classmethod
    def fit(
        cls, trainer: Trainer, features: pd.DataFrame, time: np.ndarray, happened: np.ndarray, edges: np.ndarray
    ) -> ClassifiedHazard:
        periods = _periods_at_risk(time, happened, edges)
        landmark, period = np.nonzero(np.arange(len(edges) - 1) < periods[:, None])
        outcome = happened[landmark] & (period == periods[landmark] - 1)
        return cls(trainer.fit(features, landmark, _middles(edges)[period], outcome.astype(int)), edges)

    def cumulative(self, features: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
        chance = self.classifier.predict(features, _middles(self.edges), chance=True)
        steps = -np.log(np.maximum(1 - chance, _LEAST_SURVIVAL))
        return interpolate(self.edges, np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))), grid)


@dataclass(frozen=True, eq=False)
class SurvivalHazard:
    """A scikit-survival estimator's curves. One that only ranks people gets those of a Cox model of its score."""

    estimator: Any
    edges: np.ndarray
    score_line: tuple[float, float] = (0.0, 0.0)
    """The centre of the scores, and the log-hazard ratio of one unit."""
    baseline: np.ndarray | None = None

    @classmethod
    def fit(
        cls, trainer: Trainer, features: pd.DataFrame, time: np.ndarray, happened: np.ndarray, edges: np.ndarray
    ) -> SurvivalHazard:
        # A forest keeps a curve in each node, with a value for every distinct time.
        edges = np.linspace(0, edges[-1], _SURVIVAL_STEPS * (len(edges) - 1) + 1)
        periods = _periods_at_risk(time, happened, edges)
        features, time, happened = features[periods > 0], edges[periods[periods > 0]], happened[periods > 0]
        outcomes = np.empty(len(time), dtype=[("event", bool), ("time", float)])
        outcomes["event"], outcomes["time"] = happened, time
        estimator = trainer.new()
        estimator.fit(features, outcomes)
        try:
            estimator.predict_survival_function(features[:1])
        except (AttributeError, ValueError):
            score = np.asarray(estimator.predict(features), dtype=float)
            centre, spread = score.mean(), score.std() or 1.0
            model = fit_illness_death(Observed.exact(time, happened), (score[:, None] - centre) / spread, ridge=1.0)
            cumulative = np.append(0, np.cumsum(np.exp(model.baselines[0]) * np.diff(model.edges)))
            baseline = np.interp(edges, model.edges, cumulative)
            return cls(estimator, edges, (centre, model.effects.item() / spread), baseline)
        return cls(estimator, edges)

    def cumulative(self, features: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
        if self.baseline is not None:
            centre, slope = self.score_line
            log_ratio = slope * (np.asarray(self.estimator.predict(features), dtype=float) - centre)
            return interpolate(self.edges, np.exp(log_ratio.clip(-30, 30))[:, None] * self.baseline, grid)
        curves = self.estimator.predict_survival_function(features)
        survival = np.array([np.append(1.0, curve.y) for curve in curves]).clip(_LEAST_SURVIVAL, 1)
        at_edges = survival[:, np.searchsorted(curves[0].x, self.edges, side="right")]
        return interpolate(self.edges, -np.log(at_edges), grid)


def _periods_at_risk(time: np.ndarray, happened: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Someone censored in a period counts for it if they saw its middle, as in a life table."""
    with_event = np.searchsorted(edges, time).clip(1, len(edges) - 1)
    return np.where(happened, with_event, np.searchsorted(_middles(edges), time))


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2
