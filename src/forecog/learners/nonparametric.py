"""Comparators that can be evaluated but not saved.

Support vectors are participants' rows, and the leaves of fully grown trees are participants' outcomes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from forecog.learners.forecast import Forecast
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import Abilities, Learner
from forecog.learners.targets import fit_to_classes, fit_to_scores, score_forecast, softmax
from forecog.tasks import Examples, Landmarks, Question

# A kernel machine's time grows with the square of its training rows.
MOST_KERNEL_ROWS = 2000
# Each tree draws its own sample, so a forest still learns from everyone.
MOST_ROWS_A_TREE = 1500


@dataclass(frozen=True, eq=False)
class Estimators:
    question: Question
    preprocessor: Preprocessor
    regressors: list[Any]
    classifier: Any

    @classmethod
    def fit(
        cls, examples: Examples, *, regressor: Callable[[], Any] | None = None, classifier: Any = None
    ) -> Estimators:
        question = examples.question
        preprocessor = Preprocessor.fit(examples.landmarks, question.inputs)
        inputs = preprocessor.transform(examples.landmarks)
        return cls(
            question,
            preprocessor,
            fit_to_scores(regressor, inputs, examples) if regressor and question.scores else [],
            fit_to_classes(classifier, inputs, examples) if classifier is not None and question.classes else None,
        )

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        inputs, question = self.preprocessor.transform(landmarks), self.question
        scores, classes = {}, None
        if self.regressors:
            values = np.column_stack([regressor.predict(inputs) for regressor in self.regressors])
            scores = score_forecast(question.scores[0], question.horizons, values, horizons)
        if self.classifier is not None:
            classes = np.zeros((len(landmarks), len(question.classes)))
            classes[:, self.classifier.classes_] = self._probabilities(inputs)
        return Forecast(horizons, scores=scores, classes=classes)

    def _probabilities(self, inputs: np.ndarray) -> np.ndarray:
        """An SVM has none, so its margins stand in: they rank and choose as it does, but are not calibrated."""
        if hasattr(self.classifier, "predict_proba"):
            return self.classifier.predict_proba(inputs)
        margins = self.classifier.decision_function(inputs)
        return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)


class Svr(Learner):
    stores = None

    cost: PositiveFloat = 1.0
    """For a standardised score."""

    def abilities(self) -> Abilities:
        return Abilities(("trajectory",), ("scores",))

    def fit(self, examples: Examples, seed: int) -> Estimators:
        from sklearn.svm import SVR

        spread = float(np.nanstd(examples.score_table())) or 1.0
        return Estimators.fit(
            _sample(examples, seed), regressor=lambda: SVR(C=self.cost * spread, epsilon=0.1 * spread)
        )


class Svm(Learner):
    stores = None

    cost: PositiveFloat = 1.0

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "trajectory"), ("classes",))

    def fit(self, examples: Examples, seed: int) -> Estimators:
        from sklearn.svm import SVC

        return Estimators.fit(_sample(examples, seed), classifier=SVC(C=self.cost))


class RandomForest(Learner):
    stores = None

    trees: PositiveInt = 100

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "trajectory"), ("scores", "classes"))

    def fit(self, examples: Examples, seed: int) -> Estimators:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        share = min(MOST_ROWS_A_TREE / len(examples), 1.0)
        shared = {"n_estimators": self.trees, "max_samples": share if share < 1 else None, "random_state": seed}
        return Estimators.fit(
            examples,
            regressor=lambda: RandomForestRegressor(max_features=1 / 3, min_samples_leaf=5, **shared),
            classifier=RandomForestClassifier(**shared),
        )


def _sample(examples: Examples, seed: int) -> Examples:
    return examples.take(np.random.default_rng(seed).permutation(len(examples)) < MOST_KERNEL_ROWS)
