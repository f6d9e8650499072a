"""The rules that a model must beat to be worth anything."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.learners.forecast import Forecast
from forecog.learners.hazards import Baseline
from forecog.learners.protocol import Abilities, Array, Learner
from forecog.tasks import UNLABELLED, Examples, Landmarks, class_from


@dataclass(frozen=True, eq=False)
class AveragePredictor:
    baseline: Baseline | None
    class_shares: Array
    score_means: dict[str, float]

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        count = len(landmarks)
        risks = self.baseline.forecast(np.zeros(count), horizons) if self.baseline else Forecast(horizons)
        scores = {name: np.full((count, len(horizons)), mean) for name, mean in self.score_means.items()}
        classes = np.tile(self.class_shares, (count, 1)) if len(self.class_shares) else None
        return replace(risks, scores=scores, classes=classes)


class Average(Learner):
    """The training people's risk curve, class shares and mean scores, for everyone."""

    stores = AveragePredictor

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "trajectory", "forecast"), ("risk", "scores", "classes"))

    def fit(self, examples: Examples, seed: int) -> AveragePredictor:
        followed = examples.take(examples.at_risk)
        baseline = Baseline.fit(followed, np.zeros(len(followed))) if len(followed) else None
        return AveragePredictor(baseline, class_shares(examples), _score_means(examples))


@dataclass(frozen=True, eq=False)
class CarryForwardPredictor:
    classes: tuple[str, ...]
    stages: tuple[str, ...]
    class_shares: Array
    score_means: dict[str, float]

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        known = landmarks.known
        diagnosis = known["diagnosis"]

        def level(values: pd.Series) -> np.ndarray:
            return np.repeat(values.to_numpy(dtype=float)[:, None], len(horizons), axis=1)

        scores = {name: level(known[name].fillna(mean)) for name, mean in self.score_means.items()}
        staged = diagnosis.isin(self.stages)
        stages = {name: level(diagnosis.eq(name) + ~staged / len(self.stages)) for name in self.stages}
        if not self.classes:
            return Forecast(horizons, scores=scores, stages=stages)
        unchanged = class_from(diagnosis, diagnosis, diagnosis.eq("dementia"), self.classes)
        classes = np.column_stack([unchanged.eq(name) for name in self.classes]).astype(float)
        classes[unchanged.isna()] = self.class_shares
        return Forecast(horizons, scores=scores, classes=classes)


class CarryForward(Learner):
    """Nothing changes: the latest score stays, and so does the diagnosis. It may use both, inputs or not."""

    stores = CarryForwardPredictor

    def abilities(self) -> Abilities:
        return Abilities(("trajectory", "forecast"), ("scores", "classes"))

    def fit(self, examples: Examples, seed: int) -> CarryForwardPredictor:
        question = examples.question
        return CarryForwardPredictor(question.classes, question.stages, class_shares(examples), _score_means(examples))


def class_shares(examples: Examples) -> np.ndarray:
    counts = np.bincount(examples.label[examples.label != UNLABELLED], minlength=len(examples.question.classes))
    return counts / max(int(counts.sum()), 1)


def _score_means(examples: Examples) -> dict[str, float]:
    return {score.name: float(examples.later[score.name].mean()) for score in examples.question.scores}
