"""Hazards for someone who lacks many of the usual inputs.

Filling each gap with its expected value makes a forecast too sure of itself. So some training people are stripped of
measures at random, and their outcomes show how far to correct it, by how much is absent.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecog.learners.ensemble.history import History, Record
from forecog.learners.ensemble.outcomes import Outcome
from forecog.learners.ensemble.ridge import Ridge, fit_ridge
from forecog.learners.protocol import Array
from forecog.tasks import Examples

_LANDMARKS = 4000
_FOLDS = 3
_USUAL_QUANTILE = 0.9
_LEAST_KEPT = {"age": 0.95, "sex": 0.9, "diagnosis": 0.9, "education": 0.5, "mmse": 0.6}
"""What people are least likely to lack."""


class Stripped(NamedTuple):
    """Some training landmarks, the `rows`, with measures taken away at random. The rest is as in `FewInputs`."""

    rows: np.ndarray
    person: np.ndarray
    record: Record
    presence: np.ndarray
    usual_gap: float

    @classmethod
    def draw(cls, examples: Examples, history: History, record: Record) -> Stripped | None:
        """None where there is no risk, or no input to spare."""
        presence = 1 - record.absent.mean(axis=0)
        if len(presence) < 2 or not examples.question.endpoint:
            return None
        presence /= presence.sum()
        usual_gap = round(float(np.quantile(record.absent @ presence, _USUAL_QUANTILE)), 2) + 0.01

        random = np.random.default_rng(0)
        at_risk = np.flatnonzero(examples.at_risk)
        # Those who come with few measures tend to come with few visits.
        chance = 1 / (1 + record.span[at_risk])
        rows = random.choice(at_risk, min(_LANDMARKS, 2 * len(at_risk)), p=chance / chance.sum())
        stripped = record.take(rows).without(_draw_gaps(history, len(rows), random), history.changing)
        return cls(rows, examples.person[rows], stripped, presence, usual_gap)


@dataclass(frozen=True, eq=False)
class FewInputs:
    presence: Array
    """For each column, the share of training landmarks that had it, scaled to sum to one."""
    usual_gap: float
    """Most training landmarks lacked no more of `presence` than this. Up to it, nothing is corrected."""
    correction: Ridge

    @classmethod
    def fit(cls, stripped: Stripped, outcomes: Sequence[Outcome], coefficients: np.ndarray) -> FewInputs:
        """From the causes' `outcomes` for the `stripped` landmarks, and the `coefficients` that the blend gives."""
        unfitted = cls(stripped.presence, stripped.usual_gap, Ridge(np.empty(0)))
        shifted = [outcome.shifted(coefficients[:, cause]) for cause, outcome in enumerate(outcomes)]
        training = stripped.person % _FOLDS != np.arange(_FOLDS)[:, None]
        correction, _ = fit_ridge(unfitted._covariates(stripped.record, coefficients), shifted, training)
        return replace(unfitted, correction=correction)

    def shift(self, record: Record, coefficients: np.ndarray) -> np.ndarray:
        """What to add to the causes' `coefficients`. It sets in gradually, from nothing at the usual gap."""
        onset = (4 * self._gap(record)).clip(max=1)[:, :, None]
        return onset * self.correction.predict(self._covariates(record, coefficients)) if onset.any() else onset

    def _gap(self, record: Record) -> np.ndarray:
        beyond = record.absent @ self.presence - self.usual_gap
        return (beyond / max(1 - self.usual_gap, 0.01)).clip(0, 1)[:, None]

    def _covariates(self, record: Record, coefficients: np.ndarray) -> np.ndarray:
        """The forecast itself, and the measures that remain, which stand in for more as fewer are left."""
        gap = self._gap(record)
        own = coefficients.reshape(len(gap), -1)
        forecast = np.column_stack([np.full(len(gap), 2.0), own, own[:, 0].clip(min=0)])
        remaining = np.where(record.absent, 0, record.level.clip(-4, 4))
        return np.hstack([gap * forecast, gap**6 * forecast, gap**4 * remaining])


def _draw_gaps(history: History, rows: int, random: np.random.Generator) -> np.ndarray:
    """Rows by columns: most rows lose most of their measures, and a measure's columns go together."""
    names, measure = np.unique([str(name) for name in history.columns.measures], return_inverse=True)
    kept = random.random((rows, 1)) ** 5
    kept = np.maximum(kept, [_LEAST_KEPT.get(name, 0.01) for name in names])
    return (random.random(kept.shape) > kept)[:, measure]
