"""Fitting scikit-learn estimators to the scores and classes of the baseline tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.forecast import interpolate
from forecog.tasks import UNLABELLED, Examples


def fit_to_scores(make: Callable[[], Any], inputs: np.ndarray, examples: Examples) -> list[Any]:
    """A regressor for each horizon, fitted on the people who have the score there."""
    return [make().fit(inputs[~np.isnan(score)], score[~np.isnan(score)]) for score in examples.score_table().T]


def fit_to_classes(classifier: Any, inputs: np.ndarray, examples: Examples) -> Any:
    labelled = examples.label != UNLABELLED
    if len(set(examples.label[labelled])) < 2:
        raise InputError("The training people all have one class. Add people, or use more folds.")
    return classifier.fit(inputs[labelled], examples.label[labelled])


def score_forecast(score: Measure, times: tuple[float, ...], values: np.ndarray, horizons: np.ndarray) -> dict:
    """`Forecast.scores` from the values at the task's own times, kept within the score's range."""
    return {score.name: interpolate(np.array(times), np.clip(values, score.low, score.high), horizons)}


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
