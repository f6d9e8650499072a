"""The linear members: ridge-penalised hazards, odds and medians whose effects change with the horizon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head, with_intercept
from forecog.learners.protocol import Array

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_USED_MODES = 2
"""A curve's bow is left to the other members."""
_STEPS = 4
_LONGEST_STEP = 3.0
_HESSIAN_LANDMARKS = 6000


@dataclass(frozen=True, eq=False)
class Ridge:
    weights: Array
    """The leading features that it uses, then an intercept, by heads by modes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features[:, : len(self.weights) - 1], self.weights[:-1], axes=1) + self.weights[-1]


def fit_ridge(features: np.ndarray, heads: Sequence[Head], training: np.ndarray) -> tuple[Ridge, np.ndarray]:
    """The mean of the folds' fits, and each landmark's coefficients from the fold that held it out.

    `training` is folds by landmarks.
    """
    design = with_intercept(features)
    fits = [_fit_head(design, head, training) for head in heads]
    weights, held_out = (np.stack(part, axis=1) for part in zip(*fits, strict=True))
    return Ridge(weights), held_out


def _fit_head(design: np.ndarray, head: Head, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ease the penalty, each fit starting from the last, until the held-out loss stops falling."""
    head = replace(head, basis=head.basis[:, :_USED_MODES])
    weights = np.zeros((len(training), design.shape[1], _USED_MODES), dtype=np.float32)
    held_out = np.zeros((len(design), _USED_MODES), dtype=np.float32)
    best = (np.inf, weights, held_out)
    for penalty in _PENALTIES:
        penalties = np.full(weights.shape[1:], penalty, dtype=np.float32)
        penalties[-1] = 1.0
        preconditioner = np.linalg.inv(_hessian(design, head, held_out) + np.diag(penalties.ravel()))
        weights = _descend(design, head, training, weights, penalties, preconditioner)
        held_out = (design @ weights)[training.argmin(axis=0), np.arange(len(design))]
        loss = head.loss(held_out).sum(dtype=float)
        if not loss < best[0]:
            break
        best = (loss, weights, held_out)
    unused = ((0, 0), (0, MODES - _USED_MODES))
    return np.pad(best[1].mean(axis=0), unused), np.pad(best[2], unused)


def _hessian(design: np.ndarray, head: Head, coefficients: np.ndarray) -> np.ndarray:
    """An estimate from some of the landmarks. One serves every fold, since it only steers the steps to their goal."""
    stride = -(-len(design) // _HESSIAN_LANDMARKS)
    rows = np.flatnonzero(head.weight.any(axis=1))[::stride]
    some = head.take(rows)
    blocks = (some.basis * some.derivatives(coefficients[rows])[1][:, None]) @ some.basis.swapaxes(1, 2)
    roots = np.linalg.cholesky(stride * blocks.astype(float) + 1e-3 * np.eye(_USED_MODES)).astype(np.float32)
    root = np.einsum("nkl,np->nlkp", roots, design[rows]).reshape(-1, _USED_MODES * design.shape[1])
    size = (_USED_MODES, design.shape[1])
    return (root.T @ root).reshape(*size, *size).transpose(1, 0, 3, 2).reshape(root.shape[1], -1)


def _descend(
    design: np.ndarray,
    head: Head,
    training: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    preconditioner: np.ndarray,
) -> np.ndarray:
    """Every fold's penalised minimum, by preconditioned steps whose length is Newton's."""
    coefficients = design @ weights
    for _ in range(_STEPS):
        slopes, curvature = head.derivatives(coefficients)
        gradient = design.T @ (slopes * training[..., None]) + penalties * weights
        direction = (gradient.reshape(len(training), -1) @ preconditioner).reshape(weights.shape)
        change = design @ direction
        along = head.along(change) * training[..., None]
        bend = (curvature * along**2).sum(axis=(1, 2)) + (penalties * direction**2).sum(axis=(1, 2))
        length = (gradient * direction).sum(axis=(1, 2)) / (bend + 1e-12)
        if head.binary:  # Newton's step overshoots where an outcome is rare.
            length = np.minimum(length, _LONGEST_STEP / (np.abs(along).max(axis=(1, 2)) + 1e-12))
        weights = weights - length[:, None, None] * direction
        coefficients -= length[:, None, None] * change
    return weights
