"""Gradient-boosted trees on summaries of the history: the recipe that won TADPOLE (Marinescu et al. 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from forecog.learners.outside import Outside, OutsidePredictor
from forecog.learners.protocol import Abilities, Learner
from forecog.tasks import TASKS, Examples

_LINEAR_SHARE = 0.5
_LINEAR_RIDGE = 100.0


class Boosting(Learner):
    """scikit-learn's histogram boosting, on the same summaries as a user's own estimators are given."""

    stores = None

    trees: int = Field(45, ge=1, le=5000)
    learning_rate: float = Field(0.12, gt=0, le=1)
    depth: PositiveInt = 4
    leaf_rows: PositiveInt = 60
    """The fewest rows in a leaf."""
    features: int = Field(40, ge=2)
    """How many of the summaries each target is given. Most of them repeat each other, and all cost time."""

    def abilities(self) -> Abilities:
        return Abilities(tuple(TASKS), ("risk", "scores", "classes"))

    def fit(self, examples: Examples, seed: int) -> OutsidePredictor:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
        from sklearn.linear_model import Ridge

        # Early stopping would split one person's rows between its two sides.
        settings = {
            "max_iter": self.trees,
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "min_samples_leaf": self.leaf_rows,
            "max_features": 0.3,
            "max_bins": 63,
            "l2_regularization": 10.0,
            "early_stopping": False,
            "random_state": seed,
        }
        classifier = HistGradientBoostingClassifier(**settings)
        trees = HistGradientBoostingRegressor(loss="absolute_error", **settings)
        regressor = _BoostedFromLinear(Ridge(_LINEAR_RIDGE), trees)
        return Outside.of("boosting", classifier, regressor, most_features=self.features).fit(examples, seed)


@dataclass
class _BoostedFromLinear:
    """Trees that start from half of a linear forecast, and so reach the same accuracy with a third as many."""

    linear: Any
    trees: Any

    def fit(self, rows: pd.DataFrame, target: np.ndarray) -> _BoostedFromLinear:
        design, horizon = _linear_design(rows)
        self.linear.fit(design, target, sample_weight=1 / (1 + horizon))
        self.trees.fit(rows, target - _LINEAR_SHARE * self.linear.predict(design))
        return self

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return _LINEAR_SHARE * self.linear.predict(_linear_design(rows)[0]) + self.trees.predict(rows)


def _linear_design(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each column and its product with `log(1 + horizon)`; and the horizon, which is 0 where a task fixes it."""
    values = rows.to_numpy(np.float32)
    horizon = values[:, -1] if "horizon" in rows else np.zeros(len(rows), np.float32)
    return np.hstack([values, values * np.log1p(horizon)[:, None]]), horizon
