"""Weighing the members for each outcome, by their forecasts for people whom they never saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import SHAPES, Head
from forecog.learners.protocol import Array

_EVENNESS = 100.0
"""The penalty on unequal weights, which only a large cohort can overcome."""
_CALIBRATION = 100.0
"""The penalty on weights that do not sum to one."""
_STEPS = 12


@dataclass(frozen=True, eq=False)
class Blend:
    weights: Array
    """Members by heads."""
    intercept: Array
    """Heads by shapes."""

    @classmethod
    def fit(cls, heads: Sequence[Head], held_out: np.ndarray) -> Blend:
        """`held_out` is members by landmarks by heads by shapes."""
        fits = np.array([_fit_head(head, held_out[:, :, h]) for h, head in enumerate(heads)])
        return cls(fits[:, :-SHAPES].T, fits[:, -SHAPES:])

    def combine(self, members: np.ndarray) -> np.ndarray:
        return np.einsum("mh,mnhk->nhk", self.weights, members) + self.intercept


def fit_common(head: Head, penalty: np.ndarray | None = None) -> np.ndarray:
    """The one set of coefficients that suits every landmark best, by Newton's method."""
    size = head.basis.shape[1]
    penalty = np.eye(size) if penalty is None else penalty
    coefficients = np.zeros(size)
    for _ in range(_STEPS):
        slopes, curvature = head.derivatives(coefficients.astype(np.float32))
        hessian = ((head.basis * curvature[:, None]).T @ head.basis.transpose(2, 0, 1)).sum(axis=0)
        step = np.linalg.solve(hessian + penalty, slopes.sum(axis=0, dtype=float) + penalty @ coefficients)
        longest = np.abs(step).max()
        coefficients -= step / max(1.0, longest)
        if longest < 5e-3:
            break
    return coefficients


def _fit_head(head: Head, held_out: np.ndarray) -> np.ndarray:
    """The members' weights, then the intercept. A member whose weight would be negative is dropped."""
    weights, kept = np.zeros(len(held_out)), np.arange(len(held_out))
    while len(kept):
        trial = _weigh(head, held_out[kept])
        if trial.min() >= 0:
            weights[kept] = trial
            break
        kept = np.delete(kept, trial.argmin())
    return np.append(weights, fit_common(head.shifted(np.tensordot(weights, held_out, axes=1))))


def _weigh(head: Head, held_out: np.ndarray) -> np.ndarray:
    count = len(held_out)
    curves = np.stack([head.along(member).T for member in held_out], axis=1).T
    departures = replace(head.shifted(held_out.mean(axis=0)), basis=np.hstack([curves, head.basis]))
    penalty = np.eye(count + SHAPES)
    penalty[:count, :count] = _EVENNESS * (np.eye(count) - 1 / count) + _CALIBRATION
    return 1 / count + fit_common(departures, penalty)[:count]
