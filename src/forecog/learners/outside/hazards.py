"""The hazard of one kind of event, learned by a classifier or by a survival estimator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecog.learners.forecast import interpolate
from forecog.stats import Observed, fit_illness_death

MOST_ROWS = 200_000
"""An estimator is trained on a random choice of this many pairs of a landmark and a horizon."""
_PERIODS = 12
_SURVIVAL_STEPS = 4
_LEAST_SURVIVAL = 1e-6


def period_edges(follow_up: float) -> np.ndarray:
    """The times, from 0 to `follow_up`, between which a hazard is taken to be level."""
    return np.linspace(0, follow_up, _PERIODS + 1)


def at_horizons(features: pd.DataFrame, landmarks: np.ndarray, horizons: np.ndarray) -> pd.DataFrame:
    """A row for each of these `landmarks` of `features`, with its one of `horizons` as a last column."""
    values = np.column_stack([features.to_numpy()[landmarks], horizons])
    return pd.DataFrame(values, columns=[*features.columns, "horizon"], copy=False)


def at_later_visits(features: pd.DataFrame, later: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row of `features` and a horizon for each of a sample of `Examples.later`, and that sample."""
    later = later.iloc[_sampled(len(later), seed)]
    return at_horizons(features, later["landmark"].to_numpy(), later["time"].to_numpy()), later


def over_horizons(
    predict: Callable[[pd.DataFrame], np.ndarray], features: pd.DataFrame, horizons: np.ndarray
) -> np.ndarray:
    """Landmarks by `horizons`: what `predict` makes of each row of `features` at each, in a few large calls."""
    count = len(features)
    lots = np.array_split(horizons, min(len(horizons), -(-count * len(horizons) // 50_000)))
    tables = (at_horizons(features, np.tile(np.arange(count), len(lot)), np.repeat(lot, count)) for lot in lots)
    return np.concatenate([np.reshape(predict(table), (-1, count)) for table in tables]).T


def _sampled(count: int, seed: int) -> np.ndarray:
    """The positions, in order, of at most `MOST_ROWS` among `count`."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, MOST_ROWS), replace=False))


def chance_of_true(classifier: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    """The fitted `classifier`'s probability of the class 1, as a function of the features."""
    return lambda features: np.asarray(classifier.predict_proba(features))[:, -1]


@dataclass(frozen=True, eq=False)
class ClassifiedHazard:
    """Discrete-time survival: given a row for each period that someone entered, did the event happen in it?"""

    classifier: Any
    edges: np.ndarray

    @classmethod
    def fit(
        cls,
        classifier: Any,
        features: pd.DataFrame,
        time: np.ndarray,
        happened: np.ndarray,
        edges: np.ndarray,
        seed: int,
    ) -> ClassifiedHazard:
        periods = _periods_at_risk(time, happened, edges)
        landmark, period = np.nonzero(np.arange(len(edges) - 1) < periods[:, None])
        kept = _sampled(len(landmark), seed)
        landmark, period = landmark[kept], period[kept]
        outcome = happened[landmark] & (period == periods[landmark] - 1)
        classifier.fit(at_horizons(features, landmark, _middles(edges)[period]), outcome.astype(int))
        return cls(classifier, edges)

    def cumulative(self, features: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
        chance = over_horizons(chance_of_true(self.classifier), features, _middles(self.edges))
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
        cls,
        estimator: Any,
        features: pd.DataFrame,
        time: np.ndarray,
        happened: np.ndarray,
        edges: np.ndarray,
        seed: int,
    ) -> SurvivalHazard:
        # A forest keeps a curve in each node, with a value for every distinct time.
        edges = np.linspace(0, edges[-1], _SURVIVAL_STEPS * (len(edges) - 1) + 1)
        periods = _periods_at_risk(time, happened, edges)
        features, time, happened = features[periods > 0], edges[periods[periods > 0]], happened[periods > 0]
        outcomes = np.empty(len(time), dtype=[("event", bool), ("time", float)])
        outcomes["event"], outcomes["time"] = happened, time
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
