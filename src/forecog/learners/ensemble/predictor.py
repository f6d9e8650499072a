"""The fitted ensemble. It forecasts with NumPy alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forecog.errors import InputError
from forecog.learners.ensemble.blend import Blend
from forecog.learners.ensemble.history import History
from forecog.learners.ensemble.intervals import COVERAGES
from forecog.learners.ensemble.network import Network
from forecog.learners.ensemble.outcomes import Outcomes
from forecog.learners.ensemble.ridge import Ridge
from forecog.learners.ensemble.trees import Trees
from forecog.learners.ensemble.trends import Timeline
from forecog.learners.forecast import Forecast
from forecog.tasks import Starts


@dataclass(frozen=True, eq=False)
class Members:
    ridge: Ridge | None = None
    forest: Trees | None = None
    network: Network | None = None
    course: Ridge | None = None

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Coefficients, as fitted members by starts by heads by modes."""
        return np.array([member.predict(features) for member in vars(self).values() if member])


@dataclass(frozen=True, eq=False)
class EnsemblePredictor:
    history: History
    members: Members
    blend: Blend
    outcomes: Outcomes
    uses_diagnosis: bool
    """Whether it is an input, and so may say who is already past the endpoint and what stage they start in."""

    def predict(self, starts: Starts, horizons: np.ndarray) -> Forecast:
        return self._forecast(starts, horizons, 0.9)

    def intervals(
        self, starts: Starts, horizons: np.ndarray, coverage: float
    ) -> tuple[Mapping[str, np.ndarray], Mapping[str, np.ndarray]]:
        """Each score's lows and highs at another coverage than `predict`'s 0.9."""
        if coverage not in COVERAGES:
            raise InputError(f"No interval is calibrated to cover {coverage}. Choose from {COVERAGES}.")
        forecast = self._forecast(starts, horizons, coverage)
        return forecast.lows, forecast.highs

    def _forecast(self, starts: Starts, horizons: np.ndarray, coverage: float) -> Forecast:
        present = self.history.describe(starts, [score.name for score in self.outcomes.scores])
        coefficients = self.blend.combine(self.members.predict(present.features))
        diagnosis = _latest_diagnosis(starts) if self.uses_diagnosis else np.full(len(starts), "")
        return self.outcomes.forecast(coefficients, present, diagnosis, np.asarray(horizons, dtype=float), coverage)


def _latest_diagnosis(starts: Starts) -> np.ndarray:
    diagnosis = starts.visits["diagnosis"]
    latest = Timeline.of(starts.visits).last_measured(np.where(diagnosis.isna(), np.nan, 0.0)[:, None])
    return diagnosis.iloc[latest[starts.rows, 0]].to_numpy(dtype=object, na_value="").astype(str)
