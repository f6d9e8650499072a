"""Gradient-boosted trees on summaries of the history: the recipe that won TADPOLE (Marinescu et al. 2021)."""

from __future__ import annotations

from pydantic import Field, PositiveInt

from forecog.learners.outside import Outside, OutsidePredictor
from forecog.learners.protocol import Abilities, Learner
from forecog.tasks import TASKS, Examples


class Boosting(Learner):
    """scikit-learn's histogram boosting, given exactly what a user's own estimators are given."""

    stores = None

    trees: int = Field(150, ge=1, le=5000)
    learning_rate: float = Field(0.05, gt=0, le=1)
    depth: PositiveInt = 4
    leaf_rows: PositiveInt = 60
    """The fewest rows in a leaf."""

    def abilities(self) -> Abilities:
        return Abilities(tuple(TASKS), ("risk", "scores", "classes"))

    def fit(self, examples: Examples, seed: int) -> OutsidePredictor:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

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
        }
        classifier = HistGradientBoostingClassifier(**settings)
        regressor = HistGradientBoostingRegressor(loss="absolute_error", **settings)
        return Outside.of("boosting", classifier, regressor).fit(examples, seed)
