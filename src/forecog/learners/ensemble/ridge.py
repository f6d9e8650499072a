"""The linear members: ridge-penalised hazards, odds and medians whose effects change with the horizon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.heads import SHAPES, Head, with_intercept
from forecog.learners.protocol import Array

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_SMALL_COHORT = 3000
"""Landmarks. Below this, a fit to each penalty is cheap enough to take twice as far."""
_STEPS = 2
_LONGEST_STEP = 3.0


@dataclass(frozen=True, eq=False)
class Ridge:
    weights: Array
    """The leading features that it uses, then an intercept, by heads by shapes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features[:, : len(self.weights) - 1], self.weights[:-1], axes=1) + self.weights[-1]


def fit_ridge(features: np.ndarray, heads: Sequence[Head], training: np.ndarray) -> tuple[Ridge, np.ndarray]:
    """The mean of the folds' fits, and each fold's coefficients, as folds by landmarks by heads by shapes.

    `training` is folds by landmarks. Each head's penalty is eased, every fit starting from the last, until its held-out
    loss stops falling. All heads and folds move together, so that the work is a few large products.
    """
    design = with_intercept(features)
    variances, axes = np.linalg.eigh(design[:, :-1].T @ design[:, :-1])
    design[:, :-1] = design[:, :-1] @ axes
    solver = _Solver(design, np.append(variances.clip(0), np.float32(len(design))), training)

    best = np.zeros((len(heads), len(training), SHAPES, design.shape[1]), dtype=np.float32)
    losses, active = np.full(len(heads), np.inf), np.arange(len(heads))
    weights = best.copy()
    coefficients = solver.apply(weights)
    for penalty in _PENALTIES:
        own = [heads[h] for h in active.tolist()]
        for _ in range(4 if len(design) < _SMALL_COHORT else 2):
            solver.descend(own, weights, coefficients, penalty)
        loss = np.array(
            [head.loss(each.T).sum(dtype=float) for head, each in zip(own, solver.held_out(coefficients), strict=True)]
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
    """Weights are heads by folds by shapes by columns, and coefficients have landmarks in place of columns.

    The columns are uncorrelated, so their `variances` alone make a good preconditioner at any penalty.
    """

    def __init__(self, design: np.ndarray, variances: np.ndarray, training: np.ndarray) -> None:
        self._design, self._variances = design, variances * np.float32(training.mean())
        self._training = training[:, None].astype(np.float32)

    def apply(self, weights: np.ndarray) -> np.ndarray:
        return (weights.reshape(-1, weights.shape[-1]) @ self._design.T).reshape(*weights.shape[:-1], -1)

    def held_out(self, coefficients: np.ndarray) -> np.ndarray:
        return np.einsum("hfkn,fn->hkn", coefficients, 1 - self._training[:, 0])

    def descend(self, heads: Sequence[Head], weights: np.ndarray, coefficients: np.ndarray, penalty: float) -> None:
        """Conjugate gradients, in place, on the losses' quadratic expansion about the held-out coefficients."""
        centre = self.held_out(coefficients)
        slopes, curvatures = map(np.array, zip(*map(_expand, heads, centre), strict=True))
        penalties = np.append(np.full(len(self._variances) - 1, penalty), 1).astype(np.float32)
        usual = np.einsum("hkkn->hk", curvatures)[:, None, :, None] / len(self._design)
        preconditioner = 1 / (usual * self._variances + penalties)

        def bent(change: np.ndarray) -> np.ndarray:
            return np.einsum("hkln,hfln->hfkn", curvatures, change)

        residual = -self._gather(slopes[:, None] + bent(coefficients - centre[:, None])) - penalties * weights
        direction = preconditioner * residual
        size = _inner(residual, direction)
        for _ in range(_STEPS):
            change = self.apply(direction)
            turned = self._gather(bent(change)) + penalties * direction
            length = size / (_inner(direction, turned) + 1e-20)
            # The expansion overshoots where an outcome is rare.
            length = np.minimum(length, _LONGEST_STEP / (np.abs(change).max(axis=(2, 3), keepdims=True) + 1e-12))
            weights += length * direction
            coefficients += length * change
            residual -= length * turned
            size, earlier = _inner(residual, preconditioner * residual), size
            direction = preconditioner * residual + size / (earlier + 1e-20) * direction

    def _gather(self, slopes: np.ndarray) -> np.ndarray:
        """From each training landmark's slope in its coefficients to the slope in the weights."""
        slopes *= self._training
        return (slopes.reshape(-1, slopes.shape[-1]) @ self._design).reshape(*slopes.shape[:-1], -1)


def _expand(head: Head, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's slope and matrix of curvatures in its coefficients, with landmarks on the last axis."""
    slopes, curvature = head.derivatives(coefficients.T)
    return slopes.T, head.hessians(curvature)


def _inner(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return (these * those).sum(axis=(2, 3), keepdims=True)
