"""The latent disease course: a few factors behind every measure's level, through which measures inform each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.learners.ensemble.kalman import UNKNOWN
from forecog.learners.protocol import Array
from forecog.workers import by_blocks

_MOST_FACTORS = 8
_LEAST_UNIQUE = 0.05
_SHRINKAGE = 20
"""A correlation seen in this many landmarks is halved."""


class Posterior(NamedTuple):
    """Where each landmark lies, given all its measures."""

    factors: np.ndarray
    level: np.ndarray
    variance: np.ndarray
    factor_covariance: np.ndarray
    """The covariance of each landmark's factors."""


@dataclass(frozen=True, eq=False)
class FactorModel:
    """A factor model of true levels: mean + loadings x factors + a part unique to each column."""

    mean: Array
    loadings: Array
    unique: Array

    @classmethod
    def fit(cls, level: np.ndarray, variance: np.ndarray, people: int) -> FactorModel:
        """Find principal-axis factors of the covariance between the filtered levels, less their own error.

        `level` and `variance` are landmarks by columns, from the Kalman filter. Each pass puts the variance that the
        factors should explain on the diagonal, and takes the leading eigenvectors as the loadings.
        """
        known = variance < UNKNOWN / 2
        mean = level.sum(axis=0, where=known) / known.sum(axis=0).clip(1)

        def products(rows: slice) -> np.ndarray:
            present, centred = known[rows].astype(float), known[rows] * (level[rows] - mean)
            return np.array([present.T @ present, centred.T @ centred])

        counts, scatter = np.sum(by_blocks(products, len(level)), axis=0)
        covariance = scatter / (counts + _SHRINKAGE)

        error = variance.sum(axis=0, where=known) / (counts.diagonal() + _SHRINKAGE)
        total = np.maximum(covariance.diagonal() - error, covariance.diagonal() / 4).clip(_LEAST_UNIQUE)

        count = _count_factors(covariance, people)
        unique = total / 2
        for _ in range(20):
            np.fill_diagonal(covariance, total - unique)
            variances, axes = np.linalg.eigh(covariance)
            loadings = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, :count]
            unique = np.maximum(total - (loadings**2).sum(axis=1), _LEAST_UNIQUE * total)
        return cls(mean, np.ascontiguousarray(loadings), unique)  # As when read from a file, so that it rounds alike.

    def locate(self, level: np.ndarray, variance: np.ndarray) -> Posterior:
        """The posterior factors and levels. A noisy, old or absent measure is drawn to what the others imply.

        With loadings L, and a diagonal precision P of 1 / (variance + unique) that is zero where nothing is known:

            factor covariance = (I + L' P L)^-1
            factors           = factor covariance L' P (level - mean)
            posterior level   = implied + unique P (level - implied), where implied = mean + L factors

        `level` may hold several versions of the landmarks in `variance`, one after another. They then share the
        inversion.
        """
        (columns, count), landmarks = self.loadings.shape, len(variance)
        versions = level.reshape(len(level) // max(landmarks, 1), landmarks, columns)

        precision = (variance < UNKNOWN / 2) / (variance + self.unique)
        outer = (self.loadings[:, :, None] * self.loadings[:, None, :]).reshape(columns, count * count)
        information = (precision @ outer).reshape(landmarks, count, count)
        factor_covariance = np.linalg.inv(np.eye(count) + information)
        evidence = (precision * (versions - self.mean)) @ self.loadings
        factors = np.einsum("nkl,rnl->rnk", factor_covariance, evidence)

        implied = self.mean + factors @ self.loadings.T
        reliability = self.unique * precision

        implied_variance = factor_covariance.reshape(landmarks, count * count) @ outer.T
        posterior_variance = (1 - reliability) * (self.unique + (1 - reliability) * implied_variance)
        return Posterior(
            factors.reshape(len(level), count),
            (implied + reliability * (versions - implied)).reshape(level.shape),
            np.tile(posterior_variance, (len(versions), 1)),
            np.tile(factor_covariance, (len(versions), 1, 1)),
        )


def _count_factors(covariance: np.ndarray, people: int) -> int:
    """How many eigenvalues of the correlations lie above any that unrelated measures would give (Marchenko-Pastur)."""
    spread = np.sqrt(covariance.diagonal().clip(_LEAST_UNIQUE))
    noise_edge = (1 + np.sqrt(len(spread) / people)) ** 2
    count = (np.linalg.eigvalsh(covariance / np.outer(spread, spread)) > noise_edge).sum()
    return min(max(int(count), 1), _MOST_FACTORS, len(spread) // 2)
