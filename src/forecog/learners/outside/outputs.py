"""How an estimator is put to each part of a forecast."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.hazards import integrate
from forecog.learners.onset import with_imputed_onsets
from forecog.learners.outside.summaries import without_redundancy
from forecog.learners.targets import fit_to_scores, score_forecast
from forecog.stats import Observed, fit_illness_death
from forecog.stats.integration import LogHazards
from forecog.tasks import DEMENTIA, Event, Examples, Landmarks

MOST_ROWS = 200_000
"""An estimator is trained on a random choice of this many pairs, which a run says in the model's description."""
_ROWS_AT_ONCE = 50_000

_PERIODS = 12
_SURVIVAL_STEPS = 4
_LEAST_SURVIVAL = 1e-6


@dataclass(frozen=True, eq=False)
class HorizonEstimator:
    """A fitted estimator whose inputs are some `columns` of a landmark's features, and then the horizon."""

    estimator: Any
    columns: pd.Index

    def predict(self, features: pd.DataFrame, horizons: np.ndarray, *, chance: bool = False) -> np.ndarray:
        """Landmarks by `horizons`: the estimator's value or, with `chance`, its probability of the class 1."""
        features, count = features[self.columns], len(features)
        parts = []
        for lot in np.array_split(horizons, min(len(horizons), -(-count * len(horizons) // _ROWS_AT_ONCE))):
            rows = _at_horizons(features, np.tile(np.arange(count), len(lot)), np.repeat(lot, count))
            values = np.asarray(self.estimator.predict_proba(rows))[:, -1] if chance else self.estimator.predict(rows)
            parts.append(np.reshape(values, (-1, count)))
        return np.concatenate(parts).T


@dataclass(frozen=True)
class Trainer:
    """Fits a fresh copy of one estimator to each thing that is to be learned."""

    new: Callable[[], Any]
    seed: int
    most_features: int | None = None
    """If there are more, each target gets only those that best predict it."""

    def fit(
        self, features: pd.DataFrame, landmark: np.ndarray, horizon: np.ndarray, target: np.ndarray
    ) -> HorizonEstimator:
        """Learn the `target` of each pair of a `landmark`, which is a row of `features`, and a `horizon`."""
        kept = np.sort(np.random.default_rng(self.seed).choice(len(target), min(len(target), MOST_ROWS), replace=False))
        landmark, horizon, target = landmark[kept], horizon[kept], target[kept]
        if self.most_features and features.shape[1] > self.most_features:
            features = features.iloc[:, _strongest(features.to_numpy(), landmark, horizon, target, self.most_features)]
        estimator = self.new()
        estimator.fit(_at_horizons(features, landmark, horizon), target)
        return HorizonEstimator(estimator, features.columns)


def _at_horizons(features: pd.DataFrame, landmarks: np.ndarray, horizons: np.ndarray) -> pd.DataFrame:
    values = np.column_stack([features.to_numpy()[landmarks], horizons])
    return pd.DataFrame(values, columns=[*features.columns, "horizon"], copy=False)


def _strongest(
    features: np.ndarray, landmark: np.ndarray, horizon: np.ndarray, target: np.ndarray, count: int
) -> np.ndarray:
    """The positions of `count` features, half for what each says alone and half for what it adds to the others.

    The first half are the most correlated with the target, less its trend over the horizon. The second come from
    forward selection (orthogonal matching pursuit). Sums are taken by landmark, so the pairs are never written out.
    """
    from sklearn.linear_model import orthogonal_mp_gram

    trend = np.column_stack([np.ones(len(horizon)), horizon])
    residual = target - trend @ np.linalg.lstsq(trend, target.astype(float))[0]
    pairs = np.bincount(landmark, minlength=len(features))
    centred = features - np.average(features, axis=0, weights=pairs)
    gram = (centred.T * pairs) @ centred
    norms = np.sqrt(gram.diagonal()) + 1e-9
    correlations = np.bincount(landmark, residual, len(features)) @ centred / norms
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # It stops early if little is left.
        chosen = orthogonal_mp_gram(gram / np.outer(norms, norms), correlations, n_nonzero_coefs=count // 2) != 0
    return np.sort(np.lexsort((-np.abs(correlations), ~chosen))[:count])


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


Hazard = ClassifiedHazard | SurvivalHazard

_MIN_EVENT_PEOPLE = 2
_CURVE_POINTS = 97


@dataclass(frozen=True, eq=False)
class Risks:
    """The hazards of the endpoint and of any competing event, each of which censors the other."""

    columns: pd.Index
    """The features that say something among those at risk."""
    grid: np.ndarray
    causes: tuple[Hazard, ...]

    @classmethod
    def fit(cls, trainer: Trainer, kind: type[Hazard], features: pd.DataFrame, examples: Examples) -> Risks:
        followed = with_imputed_onsets(examples, features.to_numpy(), trainer.seed).take(examples.at_risk)
        features = without_redundancy(features[examples.at_risk], followed.person)
        time, event = followed.time, followed.event
        edges = period_edges(time.max())
        causes = [Event.ENDPOINT]
        if len(np.unique(followed.person[event == Event.COMPETING])) >= _MIN_EVENT_PEOPLE:
            causes.append(Event.COMPETING)
        fitted = tuple(kind.fit(trainer, features, time, event == cause, edges) for cause in causes)
        return cls(features.columns, np.linspace(0, edges[-1], _CURVE_POINTS), fitted)

    def forecast(self, features: pd.DataFrame, horizons: np.ndarray) -> Forecast:
        cumulative = np.stack([cause.cumulative(features[self.columns], self.grid) for cause in self.causes], axis=1)
        return integrate(LogHazards.from_steps(self.grid, np.diff(cumulative)), horizons)


@dataclass(frozen=True, eq=False)
class Stages:
    """A classifier of MCI against CN at later visits shares out whatever the risks leave."""

    classifier: HorizonEstimator | None
    """None if those visits found only one of the two."""
    share_with_mci: float
    knows_diagnosis: bool

    @classmethod
    def fit(cls, trainer: Trainer, features: pd.DataFrame, examples: Examples) -> Stages:
        later = examples.later
        later = later[later["diagnosis"].isin(["CN", "MCI"]) & examples.at_risk[later["landmark"]]]
        impaired = later["diagnosis"].eq("MCI").to_numpy(dtype=int)
        pairs = later["landmark"].to_numpy(), later["time"].to_numpy()
        classifier = trainer.fit(features, *pairs, impaired) if len(np.unique(impaired)) > 1 else None
        return cls(classifier, impaired.sum() / max(len(impaired), 1), "diagnosis" in examples.question.input_names)

    def forecast(self, features: pd.DataFrame, landmarks: Landmarks, risks: Forecast) -> dict[str, np.ndarray]:
        assert risks.risk is not None
        impaired: np.ndarray | float = self.share_with_mci
        if self.classifier is not None:
            impaired = self.classifier.predict(features, risks.horizons, chance=True)
        ill = (DEMENTIA.reached(landmarks.known).to_numpy() & self.knows_diagnosis)[:, None]
        alive = 1 - (0.0 if risks.competing_risk is None else risks.competing_risk)
        free = np.where(ill, 0.0, (alive - risks.risk).clip(min=0))
        return {"CN": free * (1 - impaired), "MCI": free * impaired, "dementia": alive - free}


@dataclass(frozen=True, eq=False)
class Scores:
    """A regressor for each of a task's fixed horizons, or else one that has the horizon among its inputs."""

    score: Measure
    regressors: list[Any]
    fixed_horizons: tuple[float, ...] = ()
    typical: float | None = None
    """Where the score is an input, its change is learned: from the latest value, or from this if there is none."""

    @classmethod
    def fit(cls, trainer: Trainer, score: Measure, features: pd.DataFrame, examples: Examples) -> Scores:
        question = examples.question
        if question.horizons:
            return cls(score, fit_to_scores(trainer.new, features, examples), question.horizons)
        later = examples.later[examples.later[score.name].notna()]
        typical = float(later[score.name].median()) if score.name in question.input_names else None
        fitted = cls(score, [], typical=typical)
        change = later[score.name].to_numpy() - fitted._start(examples.landmarks)[later["landmark"]]
        fitted.regressors.append(trainer.fit(features, later["landmark"].to_numpy(), later["time"].to_numpy(), change))
        return fitted

    def forecast(self, features: pd.DataFrame, landmarks: Landmarks, horizons: np.ndarray) -> np.ndarray:
        score = self.score
        if self.fixed_horizons:
            values = np.column_stack([regressor.predict(features) for regressor in self.regressors])
            return score_forecast(score, self.fixed_horizons, values, horizons)[score.name]
        change = self.regressors[0].predict(features, horizons)
        return np.clip(self._start(landmarks)[:, None] + change, score.low, score.high)

    def _start(self, landmarks: Landmarks) -> np.ndarray:
        if self.typical is None:
            return np.zeros(len(landmarks))
        return landmarks.known[self.score.name].fillna(self.typical).to_numpy(dtype=float)
