"""Any estimator in scikit-learn's style as a learner. Its kind decides what it forecasts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import model_serializer

from forecog.cohort import Measure
from forecog.errors import ForecogError, InputError
from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.hazard_curves import time_summaries
from forecog.learners.onset import with_imputed_onsets
from forecog.learners.outside import hazards
from forecog.learners.outside.summaries import Summaries
from forecog.learners.protocol import Abilities, Learner
from forecog.learners.targets import fit_to_classes, fit_to_scores, score_forecast
from forecog.stats import cumulative_risks
from forecog.tasks import TASKS, Event, Examples, Landmarks, Output, Question
from forecog.workers import one_openmp_thread

Kind = Literal["survival", "classifier", "regressor"]

_OUTPUTS: dict[Kind, tuple[Output, ...]] = {
    "survival": ("risk",),
    "classifier": ("risk", "classes"),
    "regressor": ("scores",),
}
_MIN_EVENT_PEOPLE = 2
_CURVE_POINTS = 97


class Outside(Learner):
    """Estimators, at most one of each kind. Each fit has copies of its own, and those given are never touched."""

    stores = None

    label: str
    estimators: dict[Kind, Any]

    @classmethod
    def of(cls, label: str, *estimators: Any) -> Outside:
        """The `estimators` as one model, which errors call `label`."""
        by_kind = {_kind_of(estimator, label): estimator for estimator in estimators}
        if len(by_kind) < len(estimators) or not by_kind:
            raise InputError(f'Model "{label}" needs one estimator of a kind, such as a classifier and a regressor.')
        return cls(label=label, estimators=by_kind)

    def abilities(self) -> Abilities:
        outputs = dict.fromkeys(output for kind in self.estimators for output in _OUTPUTS[kind])
        return Abilities(tuple(TASKS), tuple(outputs))

    def fit(self, examples: Examples, seed: int) -> OutsidePredictor:
        question = examples.question
        summaries = Summaries.fit(examples.landmarks, question)
        features = summaries.standardised(examples.landmarks)
        predictor = OutsidePredictor(self.label, question, summaries)
        with _running(self.label):
            if question.endpoint and "risk" in self.abilities().outputs:
                predictor = replace(predictor, risks=self._fit_risks(features, examples, seed))
            if question.classes and "classifier" in self.estimators:
                classifier = fit_to_classes(self._copy("classifier", seed), features, examples)
                predictor = replace(predictor, classifier=classifier)
            if "regressor" in self.estimators:
                make = partial(self._copy, "regressor", seed)
                scores = tuple(_Score.fit(make, score, features, examples, seed) for score in question.scores)
                predictor = replace(predictor, scores=scores)
        return predictor

    def _fit_risks(self, features: pd.DataFrame, examples: Examples, seed: int) -> _Risks:
        """A copy for the endpoint and one for the competing event, each of which censors the other."""
        followed = with_imputed_onsets(examples, features.to_numpy(), seed).take(examples.at_risk)
        features = features[examples.at_risk]
        time, event = followed.time, followed.event
        edges = hazards.period_edges(time.max())
        kind: Kind = "survival" if "survival" in self.estimators else "classifier"
        hazard = hazards.SurvivalHazard if kind == "survival" else hazards.ClassifiedHazard
        causes = [Event.ENDPOINT]
        if len(np.unique(followed.person[event == Event.COMPETING])) >= _MIN_EVENT_PEOPLE:
            causes.append(Event.COMPETING)
        fitted = (hazard.fit(self._copy(kind, seed), features, time, event == cause, edges, seed) for cause in causes)
        return _Risks(np.linspace(0, edges[-1], _CURVE_POINTS), tuple(fitted))

    def _copy(self, kind: Kind, seed: int) -> Any:
        from sklearn.base import clone
        from sklearn.calibration import CalibratedClassifierCV

        copy = clone(self.estimators[kind], safe=False)
        if hasattr(copy, "get_params") and hasattr(copy, "set_params"):
            unset = [name for name, value in copy.get_params().items() if value is None]
            copy.set_params(**{name: seed for name in unset if name.rpartition("__")[2] == "random_state"})
        if kind == "classifier" and not hasattr(copy, "predict_proba"):
            return CalibratedClassifierCV(copy, cv=3)
        return copy

    @model_serializer
    def _described(self) -> dict[str, str]:
        """Only scikit-learn's own way of printing is known to show settings and nothing else."""
        from sklearn.base import BaseEstimator

        return {
            kind: " ".join(repr(each).split()) if isinstance(each, BaseEstimator) else type(each).__name__
            for kind, each in self.estimators.items()
        }


@dataclass(frozen=True, eq=False)
class OutsidePredictor:
    label: str
    question: Question
    summaries: Summaries
    risks: _Risks | None = None
    classifier: Any = None
    scores: tuple[_Score, ...] = ()

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        features = self.summaries.standardised(landmarks)
        with _running(self.label):
            forecast = self.risks.forecast(features, horizons) if self.risks else Forecast(horizons)
            scores = {each.score.name: each.forecast(features, landmarks, horizons) for each in self.scores}
            classes = None if self.classifier is None else self._classes(features)
        return replace(forecast, scores=scores, classes=classes)

    def _classes(self, features: pd.DataFrame) -> np.ndarray:
        chances = np.asarray(self.classifier.predict_proba(features))
        classes = np.zeros((len(features), len(self.question.classes)))
        classes[:, getattr(self.classifier, "classes_", slice(None))] = chances
        return classes


@dataclass(frozen=True, eq=False)
class _Risks:
    grid: np.ndarray
    causes: tuple[hazards.ClassifiedHazard | hazards.SurvivalHazard, ...]

    def forecast(self, features: pd.DataFrame, horizons: np.ndarray) -> Forecast:
        own, *rivals = (np.diff(cause.cumulative(features, self.grid), prepend=0) for cause in self.causes)
        risk, rival_risk = cumulative_risks(own, sum(rivals, np.zeros_like(own)))
        competing = interpolate(self.grid, rival_risk, horizons) if rivals else None
        return Forecast(horizons, interpolate(self.grid, risk, horizons), competing, *time_summaries(self.grid, risk))


@dataclass(frozen=True, eq=False)
class _Score:
    """A regressor for each of a task's fixed horizons, or else one that has the horizon among its inputs."""

    score: Measure
    regressors: list[Any]
    fixed_horizons: tuple[float, ...] = ()
    typical: float | None = None
    """Where the score is an input, its change is learned: from the latest value, or from this if there is none."""

    @classmethod
    def fit(
        cls, make: Callable[[], Any], score: Measure, features: pd.DataFrame, examples: Examples, seed: int
    ) -> _Score:
        question = examples.question
        if question.horizons:
            return cls(score, fit_to_scores(make, features, examples), question.horizons)
        later = examples.later[examples.later[score.name].notna()]
        later = later.iloc[hazards.sampled(len(later), seed)]
        typical = float(later[score.name].median()) if score.name in question.input_names else None
        fitted = cls(score, [make()], typical=typical)
        landmark = later["landmark"].to_numpy()
        change = later[score.name].to_numpy() - fitted._start(examples.landmarks)[landmark]
        fitted.regressors[0].fit(hazards.at_horizons(features, landmark, later["time"].to_numpy()), change)
        return fitted

    def forecast(self, features: pd.DataFrame, landmarks: Landmarks, horizons: np.ndarray) -> np.ndarray:
        score = self.score
        if self.fixed_horizons:
            values = np.column_stack([regressor.predict(features) for regressor in self.regressors])
            return score_forecast(score, self.fixed_horizons, values, horizons)[score.name]
        change = hazards.over_horizons(self.regressors[0].predict, features, horizons)
        return np.clip(self._start(landmarks)[:, None] + change, score.low, score.high)

    def _start(self, landmarks: Landmarks) -> np.ndarray:
        if self.typical is None:
            return np.zeros(len(landmarks))
        return landmarks.known[self.score.name].fillna(self.typical).to_numpy(dtype=float)


def _kind_of(estimator: Any, label: str) -> Kind:
    if isinstance(estimator, type):
        raise InputError(f'Model "{label}" is a class. Give an instance of it: {estimator.__name__}().')
    if hasattr(estimator, "fit"):
        if _is_survival(estimator):
            return "survival"
        if hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function"):
            return "classifier"
        if hasattr(estimator, "predict"):
            return "regressor"
    raise InputError(
        f'Model "{label}" is a {type(estimator).__name__}, which cannot forecast. Give a model\'s name, an estimator '
        "with fit and predict or predict_proba, a forecog.Learner, or a CSV file of forecasts."
    )


def _is_survival(estimator: Any) -> bool:
    """Looks inside pipelines and searches, since an estimator that only ranks people looks like a regressor."""
    from_sksurv = any(each.__module__.startswith("sksurv.") for each in type(estimator).__mro__)
    if from_sksurv or hasattr(estimator, "predict_survival_function"):
        return True
    inner = estimator.steps[-1][1] if hasattr(estimator, "steps") else getattr(estimator, "estimator", None)
    return inner is not None and _is_survival(inner)


@contextmanager
def _running(label: str) -> Iterator[None]:
    """Folds already run side by side, so an estimator's own threads would only wait for each other."""
    try:
        with one_openmp_thread():
            yield
    except ForecogError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().rstrip('.')}"
        raise InputError(f'Model "{label}" failed ({cause}). Check its settings.') from error
