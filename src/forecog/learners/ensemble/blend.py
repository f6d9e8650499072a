"""Weighing the members for each outcome, by their forecasts for people whom they never saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.outcomes import SHAPES, Outcome
from forecog.learners.protocol import Array
from forecog.stats.solver import maximise

_EVENNESS = 100.0
"""The penalty on unequal weights, which only a large cohort can overcome."""
_CALIBRATION = 100.0
"""The penalty on weights that do not sum to one."""
_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Blend:
    weights: Array
    """Members by outcomes."""
    intercept: Array
    """Outcomes by shapes."""

    @classmethod
    def fit(cls, outcomes: Sequence[Outcome], held_out: np.ndarray) -> Blend:
        """`held_out` is members by landmarks by outcomes by shapes."""
        fits = np.array([_fit_outcome(outcome, held_out[:, :, place]) for place, outcome in enumerate(outcomes)])
        return cls(fits[:, :-SHAPES].T, fits[:, -SHAPES:])

    def combine(self, members: np.ndarray) -> np.ndarray:
        """The weighted sum of the `members`' coefficients, as landmarks by outcomes by shapes."""
        return np.einsum("mh,mnhk->nhk", self.weights, members) + self.intercept


def fit_common(outcome: Outcome, penalty: np.ndarray | None = None) -> np.ndarray:
    """The one set of coefficients that suits every landmark best, under a `penalty` that is by default 1 on each."""

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        single = coefficients.astype(np.float32)
        slopes, curvature = outcome.derivatives(single)
        log_likelihood, gradient = -outcome.loss(single).sum(dtype=float), -slopes.sum(axis=0, dtype=float)
        return log_likelihood, gradient, lambda: outcome.hessians(curvature).sum(axis=2, dtype=float)

    size = outcome.basis.shape[-2]
    penalty = np.eye(size) if penalty is None else penalty
    return maximise(objective, np.zeros(size), penalty, tolerance=_TOLERANCE, what="The ensemble's blend").parameters


def _fit_outcome(outcome: Outcome, held_out: np.ndarray) -> np.ndarray:
    """The members' weights, then the intercept. A member whose weight would be negative is dropped."""
    weights, kept = np.zeros(len(held_out)), np.arange(len(held_out))
    while len(kept):
        trial = _weigh(outcome, held_out[kept])
        if trial.min() >= 0:
            weights[kept] = trial
            break
        kept = np.delete(kept, trial.argmin())
    return np.append(weights, fit_common(outcome.shifted(np.tensordot(weights, held_out, axes=1))))


def _weigh(outcome: Outcome, held_out: np.ndarray) -> np.ndarray:
    """The members' weights, fitted as departures from equal ones beside an intercept."""
    count = len(held_out)
    curves = np.stack([outcome.along(member).T for member in held_out], axis=1).T
    shapes = np.broadcast_to(outcome.basis, (len(curves), *outcome.basis.shape[-2:]))
    departures = replace(outcome.shifted(held_out.mean(axis=0)), basis=np.hstack([curves, shapes]))
    penalty = np.eye(count + SHAPES)
    penalty[:count, :count] = _EVENNESS * (np.eye(count) - 1 / count) + _CALIBRATION
    return 1 / count + fit_common(departures, penalty)[:count]
