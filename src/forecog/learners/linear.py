"""Logistic regression and the elastic net, kept as their coefficients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat

from forecog.cohort import Measure
from forecog.learners.forecast import Forecast
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import Abilities, Array, Learner
from forecog.learners.targets import fit_to_classes, fit_to_scores, score_forecast, softmax
from forecog.tasks import Examples, Landmarks

_NEVER_SEEN = -1e3


@dataclass(frozen=True, eq=False)
class LogisticPredictor:
    preprocessor: Preprocessor
    weights: Array
    intercepts: Array

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        return Forecast(
            horizons, classes=softmax(self.preprocessor.transform(landmarks) @ self.weights + self.intercepts)
        )


class Logistic(Learner):
    stores = LogisticPredictor

    ridge: PositiveFloat | None = None
    """The penalty on standardised coefficients; by default a quarter of the number of columns."""

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "trajectory"), ("classes",))

    def fit(self, examples: Examples, seed: int) -> LogisticPredictor:
        from sklearn.linear_model import LogisticRegression

        preprocessor = Preprocessor.fit(examples.landmarks, examples.question.inputs)
        inputs, count = preprocessor.transform(examples.landmarks), len(examples.question.classes)
        # Shrinking the inputs is the same as raising the penalty from 1, whose name changes between releases.
        scale = (self.ridge or inputs.shape[1] / 4) ** -0.5
        fitted = fit_to_classes(LogisticRegression(max_iter=1000, tol=1e-6), inputs * scale, examples)
        weights, intercepts = np.zeros((inputs.shape[1], count)), np.full(count, _NEVER_SEEN)
        # With two classes there is one equation, for the second against the first.
        intercepts[fitted.classes_] = 0
        modelled = fitted.classes_[-len(fitted.coef_) :]
        weights[:, modelled], intercepts[modelled] = fitted.coef_.T * scale, fitted.intercept_
        return LogisticPredictor(preprocessor, weights, intercepts)


@dataclass(frozen=True, eq=False)
class ElasticNetPredictor:
    preprocessor: Preprocessor
    score: Measure
    times: tuple[float, ...]
    weights: Array
    intercepts: Array

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        values = self.preprocessor.transform(landmarks) @ self.weights + self.intercepts
        return Forecast(horizons, scores=score_forecast(self.score, self.times, values, horizons))


class ElasticNet(Learner):
    """The penalty at each horizon is chosen by three-fold cross-validation among the training people."""

    stores = ElasticNetPredictor

    l1_ratio: float = Field(0.5, gt=0, le=1)

    def abilities(self) -> Abilities:
        return Abilities(("trajectory",), ("scores",))

    def fit(self, examples: Examples, seed: int) -> ElasticNetPredictor:
        from sklearn.linear_model import ElasticNetCV
        from sklearn.model_selection import KFold

        question = examples.question
        preprocessor = Preprocessor.fit(examples.landmarks, question.inputs)
        folds = KFold(3, shuffle=True, random_state=seed)
        fitted = fit_to_scores(
            lambda: ElasticNetCV(l1_ratio=self.l1_ratio, alphas=15, eps=1e-2, cv=folds, max_iter=5000),
            preprocessor.transform(examples.landmarks),
            examples,
        )
        weights, intercepts = np.array([net.coef_ for net in fitted]).T, np.array([net.intercept_ for net in fitted])
        return ElasticNetPredictor(preprocessor, question.scores[0], question.horizons, weights, intercepts)
