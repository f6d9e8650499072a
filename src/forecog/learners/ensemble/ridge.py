"""The linear members: ridge-penalised hazards, odds and medians whose effects change with the horizon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.outcomes import SHAPES, Outcome, with_intercept
from forecog.learners.protocol import Array

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_SMALL_COHORT = 3000
"""Landmarks. Below this, a fit to each penalty is cheap enough to take twice as far."""
_STEPS = 2
_LONGEST_STEP = 3.0


@dataclass(frozen=True, eq=False)
class Ridge:
    weights: Array
    """The leading features that it uses, then an intercept, by outcomes by shapes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features[:, : len(self.weights) - 1], self.weights[:-1], axes=1) + self.weights[-1]


def fit_ridge(features: np.ndarray, outcomes: Sequence[Outcome], training: np.ndarray) -> tuple[Ridge, np.ndarray]:
    """Fit a ridge regression for each outcome in each fold, and choose each outcome's penalty by its held-out loss.

    Each fit minimises loss(features @ weights) + penalty * sum(weights^2) / 2. The penalty is lowered step by step,
    with each fit starting from the last, until the held-out loss stops falling. All the outcomes and folds move
    together, so that the work is a few large matrix products. `training` is folds by landmarks.

    Returns the mean of the folds' fits, and each fold's coefficients, as folds by landmarks by outcomes by shapes.
    """
    design = with_intercept(features)
    variances, axes = np.linalg.eigh(design[:, :-1].T @ design[:, :-1])
    design[:, :-1] = design[:, :-1] @ axes
    solver = _Solver(design, np.append(variances.clip(0), np.float32(len(design))), training)

    best = np.zeros((len(outcomes), len(training), SHAPES, design.shape[1]), dtype=np.float32)
    losses, active = np.full(len(outcomes), np.inf), np.arange(len(outcomes))
    weights = best.copy()
    coefficients = solver.apply(weights)
    for penalty in _PENALTIES:
        own = [outcomes[place] for place in active.tolist()]
        for _ in range(4 if len(design) < _SMALL_COHORT else 2):
            solver.descend(own, weights, coefficients, penalty)
        loss = np.array(
            [
                outcome.loss(each.T).sum(dtype=float)
                for outcome, each in zip(own, solver.held_out(coefficients), strict=True)
            ]
        )
        better = loss < losses[active]
        active, weights, coefficients = active[better], weights[better], coefficients[better]
        losses[active], best[active] = loss[better], weights
        if not len(active):
            break

    by_fold = solver.apply(best).transpose(1, 3, 0, 2)
    mean = best.mean(axis=1)
    mean[..., :-1] = mean[..., :-1] @ axes.T
    return Ridge(mean.transpose(2, 0, 1)), by_fold


class _Solver:
    """Weights are outcomes by folds by shapes by columns, and coefficients have landmarks in place of columns.

    The columns are uncorrelated, so their `variances` alone make a good preconditioner at any penalty.
    """

    def __init__(self, design: np.ndarray, variances: np.ndarray, training: np.ndarray) -> None:
        self._design, self._variances = design, variances * np.float32(training.mean())
        self._training = training[:, None].astype(np.float32)

    def apply(self, weights: np.ndarray) -> np.ndarray:
        return (weights.reshape(-1, weights.shape[-1]) @ self._design.T).reshape(*weights.shape[:-1], -1)

    def held_out(self, coefficients: np.ndarray) -> np.ndarray:
        return np.einsum("hfkn,fn->hkn", coefficients, 1 - self._training[:, 0])

    def descend(
        self, outcomes: Sequence[Outcome], weights: np.ndarray, coefficients: np.ndarray, penalty: float
    ) -> None:
        """Conjugate gradients, in place, on the losses' quadratic expansion about the held-out coefficients."""
        centre = self.held_out(coefficients)
        slopes, curvatures = map(np.array, zip(*map(_expand, outcomes, centre), strict=True))
        penalties = np.append(np.full(len(self._variances) - 1, penalty), 1).astype(np.float32)
        usual = np.einsum("hkkn->hk", curvatures)[:, None, :, None] / len(self._design)
        preconditioner = 1 / (usual * self._variances + penalties)

        def times_hessian(change: np.ndarray) -> np.ndarray:
            return np.einsum("hkln,hfln->hfkn", curvatures, change)

        gradient = self._to_weights(slopes[:, None] + times_hessian(coefficients - centre[:, None]))
        residual = -gradient - penalties * weights
        direction = preconditioner * residual
        residual_norm = _inner(residual, direction)

        for _ in range(_STEPS):
            change = self.apply(direction)
            curved_direction = self._to_weights(times_hessian(change)) + penalties * direction
            step = residual_norm / (_inner(direction, curved_direction) + 1e-20)
            # The expansion overshoots where an outcome is rare.
            step = np.minimum(step, _LONGEST_STEP / (np.abs(change).max(axis=(2, 3), keepdims=True) + 1e-12))

            weights += step * direction
            coefficients += step * change
            residual -= step * curved_direction
            residual_norm, earlier = _inner(residual, preconditioner * residual), residual_norm
            direction = preconditioner * residual + residual_norm / (earlier + 1e-20) * direction

    def _to_weights(self, slopes: np.ndarray) -> np.ndarray:
        """From each training landmark's slope in its coefficients to the slope in the weights."""
        slopes *= self._training
        return (slopes.reshape(-1, slopes.shape[-1]) @ self._design).reshape(*slopes.shape[:-1], -1)


def _expand(outcome: Outcome, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's slope and matrix of curvatures in its coefficients, with landmarks on the last axis."""
    slopes, curvature = outcome.derivatives(coefficients.T)
    return slopes.T, outcome.hessians(curvature)


def _inner(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return (these * those).sum(axis=(2, 3), keepdims=True)
