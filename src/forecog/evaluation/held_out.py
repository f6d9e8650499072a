"""Forecasts for people whom the models never saw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecog.evaluation.working_model import WorkingModel, landmark_covariates
from forecog.learners import Forecast
from forecog.model.risk_curves import RiskCurves
from forecog.tasks import Examples


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What cross-validation or external validation gives, ready to be assessed."""

    examples: Examples
    forecasts: Mapping[str, Sequence[Forecast]]
    """By model, the one of chief interest first: a forecast of every example for each repeat.

    Their horizons begin at 0 and are dense enough to interpolate between. A risk that a model does not give is NaN.
    """
    folds: np.ndarray
    """Repeats by examples: the fold in which each was held out. One row of zeros in an external validation."""
    follow_up: float
    """The longest horizon, in years, that every fitted model had training data for."""
    horizons: tuple[float, ...] = ()
    """The years at which the user asks for results. Empty for the usual ones."""
    frozen: bool = False
    """Whether the first model was trained on other people altogether, and so was not refitted in each fold."""

    @cached_property
    def arrays(self) -> dict[str, dict[str, list[np.ndarray]]]:
        """By model and name, `Forecast.arrays` of each repeat."""
        by_model = {model: [each.arrays() for each in repeats] for model, repeats in self.forecasts.items()}
        return {
            model: {
                key: [np.ascontiguousarray(each[key]) for each in repeats]
                for key in set.intersection(*map(set, repeats))
            }
            for model, repeats in by_model.items()
        }

    @cached_property
    def reach(self) -> float:
        """The longest horizon at which later visits are scored: within `follow_up`, and before a score turns blank."""
        reach = self.follow_up
        for forecast in (each for repeats in self.forecasts.values() for each in repeats):
            for curves in (*forecast.scores.values(), *forecast.stages.values()):
                cut_short = curves[np.isnan(curves[:, -1]) & ~np.isnan(curves[:, 0])]
                if len(cut_short):
                    first_blank = np.isnan(cut_short).any(axis=0).argmax()
                    reach = min(reach, float(forecast.horizons[first_blank - 1]))
        return reach

    def risk_curves(self, model: str) -> list[RiskCurves]:
        """The risks of `model` in each repeat."""
        return [self._risk_curves[forecast] for forecast in self.forecasts[model]]

    def working_model(self, curves: RiskCurves) -> WorkingModel:
        """What fills in the unseen outcomes that `curves` are scored against. It is fitted once."""
        if curves not in self._working_models:
            self._working_models[curves] = WorkingModel.fit(self.examples, curves, self._covariates)
        return self._working_models[curves]

    @cached_property
    def _risk_curves(self) -> dict[Forecast, RiskCurves]:
        return {each: RiskCurves(each, self.follow_up) for repeats in self.forecasts.values() for each in repeats}

    @cached_property
    def _working_models(self) -> dict[RiskCurves, WorkingModel]:
        return {}

    @cached_property
    def _covariates(self) -> np.ndarray:
        return landmark_covariates(self.examples)
