"""Any estimator in scikit-learn's style as a learner. Its kind decides what it forecasts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import model_serializer

from forecog.errors import ForecogError, InputError
from forecog.learners.forecast import Forecast
from forecog.learners.outside.outputs import ClassifiedHazard, Risks, Scores, Stages, SurvivalHazard, Trainer
from forecog.learners.outside.summaries import Summaries
from forecog.learners.protocol import Abilities, Learner
from forecog.learners.targets import fit_to_classes
from forecog.tasks import TASKS, Examples, Landmarks, Output, Question
from forecog.workers import one_blas_thread, one_openmp_thread

Kind = Literal["survival", "classifier", "regressor"]

_OUTPUTS: dict[Kind, tuple[Output, ...]] = {
    "survival": ("risk",),
    "classifier": ("risk", "classes"),
    "regressor": ("scores",),
}


class Outside(Learner):
    """Estimators, at most one of each kind. Each fit has copies of its own, and those given are never touched."""

    stores = None

    label: str
    estimators: dict[Kind, Any]
    most_features: int | None = None

    @classmethod
    def of(cls, label: str, *estimators: Any, most_features: int | None = None) -> Outside:
        """The `estimators` as one model, which errors call `label`. Each target may be given only `most_features`."""
        by_kind = {_kind_of(estimator, label): estimator for estimator in estimators}
        if len(by_kind) < len(estimators) or not by_kind:
            raise InputError(f'Model "{label}" needs one estimator of a kind, such as a classifier and a regressor.')
        return cls(label=label, estimators=by_kind, most_features=most_features)

    def abilities(self) -> Abilities:
        outputs = dict.fromkeys(output for kind in self.estimators for output in _OUTPUTS[kind])
        return Abilities(tuple(TASKS), tuple(outputs))

    def fit(self, examples: Examples, seed: int) -> OutsidePredictor:
        question = examples.question
        with one_blas_thread:
            summaries, features = Summaries.fit(examples.landmarks, question)
            features = summaries.standardised(features)
        trainers = {
            kind: Trainer(partial(self._copy, kind, seed), seed, self.most_features) for kind in self.estimators
        }
        risks, stages, classifier = None, None, None
        with _running(self.label):
            if question.endpoint and "survival" in trainers:
                risks = Risks.fit(trainers["survival"], SurvivalHazard, features, examples)
            elif question.endpoint and "classifier" in trainers:
                risks = Risks.fit(trainers["classifier"], ClassifiedHazard, features, examples)
            if question.stages and "classifier" in trainers:
                stages = Stages.fit(trainers["classifier"], features, examples)
            if question.classes and "classifier" in trainers:
                classifier = fit_to_classes(trainers["classifier"].new(), features, examples)
            asked = question.scores if "regressor" in trainers else ()
            scores = tuple(Scores.fit(trainers["regressor"], score, features, examples) for score in asked)
        return OutsidePredictor(self.label, question, summaries, risks, stages, classifier, scores)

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
    risks: Risks | None
    stages: Stages | None
    classifier: Any
    scores: tuple[Scores, ...]

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        features = self.summaries.standardised(self.summaries.table(landmarks))
        with _running(self.label):
            forecast = self.risks.forecast(features, horizons) if self.risks else Forecast(horizons)
            stages = self.stages.forecast(features, landmarks, forecast) if self.stages else {}
            scores = {each.score.name: each.forecast(features, landmarks, horizons) for each in self.scores}
            classes = None if self.classifier is None else self._classes(features)
        return replace(forecast, stages=stages, scores=scores, classes=classes)

    def _classes(self, features: pd.DataFrame) -> np.ndarray:
        chances = np.asarray(self.classifier.predict_proba(features))
        classes = np.zeros((len(features), len(self.question.classes)))
        classes[:, getattr(self.classifier, "classes_", slice(None))] = chances
        return classes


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
        with one_blas_thread, one_openmp_thread():
            yield
    except ForecogError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().rstrip('.')}"
        raise InputError(f'Model "{label}" failed ({cause}). Check its settings.') from error
