"""The fitted ensemble. It forecasts with NumPy alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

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
from forecog.workers import Workers

_BATCH_VISITS = 12_000


@dataclass(frozen=True)
class EnsemblePredictor:
    history: History
    ridge: Ridge | None
    forest: Trees | None
    network: Network | None
    blend: Blend
    outcomes: Outcomes
    uses_diagnosis: bool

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
        horizons, batches = np.asarray(horizons, dtype=float), list(batches_of(starts))
        if len(batches) == 1:
            return self._forecast_batch(starts, horizons, coverage)
        done = dict(Workers().map(lambda batch: self._forecast_batch(batch, horizons, coverage), batches))
        return Forecast.concatenate([done[batch] for batch in batches])

    def _forecast_batch(self, starts: Starts, horizons: np.ndarray, coverage: float) -> Forecast:
        features, anchors = self.history.describe(starts, [score.name for score in self.outcomes.scores])
        members = np.array([member.predict(features) for member in (self.ridge, self.forest, self.network) if member])
        diagnosis = _latest_diagnosis(starts) if self.uses_diagnosis else np.full(len(starts), "")
        return self.outcomes.forecast(self.blend.combine(members), anchors, diagnosis, horizons, coverage)


def batches_of(starts: Starts) -> Iterator[Starts]:
    """Whole people, few enough at a time to stay in the processor's cache."""
    turn = Timeline.of(starts.visits).turn
    cuts = np.arange(_BATCH_VISITS, len(turn), _BATCH_VISITS)
    for first, end in pairwise([0, *np.unique(cuts - turn[cuts]), len(turn)]):
        rows = starts.rows[slice(*np.searchsorted(starts.rows, [first, end]))]
        yield Starts(starts.visits.iloc[first:end], rows - first)


def _latest_diagnosis(starts: Starts) -> np.ndarray:
    diagnosis = starts.visits["diagnosis"]
    latest = Timeline.of(starts.visits).last_measured(np.where(diagnosis.isna(), np.nan, 0.0)[:, None])
    return diagnosis.iloc[latest[starts.rows, 0]].to_numpy(dtype=object, na_value="").astype(str)
