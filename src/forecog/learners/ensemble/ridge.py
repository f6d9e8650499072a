"""The linear member: ridge-penalised hazards, odds and medians whose effects change with the horizon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head
from forecog.learners.protocol import Array

PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0)
_USED_MODES = 2
_STEPS = 4


@dataclass(frozen=True)
class Ridge:
    weights: Array
    """Features, then an intercept, by heads by modes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features, self.weights[:-1], axes=1) + self.weights[-1]


def fit_ridge(features: np.ndarray, heads: Sequence[Head], training: np.ndarray) -> tuple[Ridge, np.ndarray]:
    """The mean of the folds' fits, and each start's coefficients from the fold that held it out.

    `training` is folds by starts.
    """
    design = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
    fits = [_fit_head(design, head, training) for head in heads]
    weights, held_out = (np.stack(part, axis=1) for part in zip(*fits, strict=True))
    return Ridge(weights), held_out


def _fit_head(design: np.ndarray, head: Head, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ease the penalty, each fit starting from the last, until the held-out loss stops falling."""
    weights = np.zeros((len(training), design.shape[1], MODES), dtype=np.float32)
    held_out = np.zeros((len(design), MODES), dtype=np.float32)
    best = (np.inf, weights, held_out)
    for penalty in PENALTIES:
        weights = _minimise(design, head, training, weights, penalty, _fold_hessians(design, head, training, held_out))
        held_out = (design @ weights)[training.argmin(axis=0), np.arange(len(design))]
        loss = head.loss(held_out).sum(dtype=float)
        if not loss < best[0]:
            break
        best = (loss, weights, held_out)
    return best[1].mean(axis=0), best[2]


def _fold_hessians(design: np.ndarray, head: Head, training: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Each fold's Hessian, as the whole cohort's less its held-out part. It sets the pace of the steps, not their goal."""
    curvature = head.derivatives(coefficients)[1]
    roots = np.linalg.cholesky(
        head.hessians(curvature)[:, :_USED_MODES, :_USED_MODES].astype(float) + 1e-5 * np.eye(_USED_MODES)
    )
    parts = []
    for rows in ~training & head.weight.any(axis=1):
        root = np.einsum("np,nkl->nlpk", design[rows], roots[rows].astype(np.float32)).reshape(
            -1, design.shape[1] * _USED_MODES
        )
        parts.append(root.T @ root)
    return np.sum(parts, axis=0) - parts


def _minimise(
    design: np.ndarray, head: Head, training: np.ndarray, weights: np.ndarray, penalty: float, hessians: np.ndarray
) -> np.ndarray:
    penalties = np.full((design.shape[1], _USED_MODES), penalty, dtype=np.float32)
    penalties[-1] = 1.0
    inverses = np.linalg.inv(hessians + np.diag(penalties.ravel()))
    weights = weights.copy()
    used = weights[..., :_USED_MODES]
    for _ in range(_STEPS):
        slopes = head.derivatives(design @ weights)[0][..., :_USED_MODES] * training[..., None]
        gradient = design.T @ slopes + penalties * used
        used -= (inverses @ gradient.reshape(len(training), -1, 1)).reshape(used.shape)
    return weights
