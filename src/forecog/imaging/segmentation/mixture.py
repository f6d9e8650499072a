"""Each class's intensities as a mixture of Gaussians. Both EM steps work on histograms, so their cost is one pass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging.segmentation.priors import CSF
from forecog.jit import kernel

# Gaussians for grey matter, white matter, CSF, bone, soft tissue and air.
OWNERS = np.repeat(np.arange(6), (1, 1, 2, 3, 4, 2))
BINS = 512
BIN_WIDTH = 2.5 / BINS
LEVELS = np.arange(BINS) * BIN_WIDTH
LEAST_VARIANCE = 0.015**2
# Intensities with a lower density than this, such as vessels and spikes, do not widen the Gaussians.
OUTLIER = 1e-5


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians over intensities in which white matter is near 1. `shares` sum to 1 within each class.

    Stripping and defacing leave zeros, which get no Gaussian. `masked` is their share of each class outside the brain.
    """

    means: np.ndarray
    variances: np.ndarray
    shares: np.ndarray
    masked: np.ndarray

    @classmethod
    def spread_over(cls, histograms: np.ndarray) -> Mixture:
        """A start: each class's Gaussians sit at even quantiles of its histogram."""
        counts = np.bincount(OWNERS)[OWNERS]
        quantiles = (np.arange(len(OWNERS)) - np.searchsorted(OWNERS, OWNERS) + 0.5) / counts
        cumulative = (histograms * (LEVELS > 0)).cumsum(axis=1)[OWNERS]
        means = LEVELS[(cumulative >= quantiles[:, None] * cumulative[:, -1:]).argmax(axis=1)]
        return cls(means, np.full(len(OWNERS), 0.1**2), 1 / counts, _masked(histograms))

    def refitted(self, histograms: np.ndarray) -> Mixture:
        mixture = self
        for _ in range(3):
            densities = mixture._densities()
            counts = densities / (_by_class(densities)[OWNERS] + OUTLIER) * (histograms[OWNERS] + 1e-3) * (LEVELS > 0)
            totals = counts.sum(axis=1)
            means = counts @ LEVELS / totals
            variances = np.maximum(counts @ LEVELS**2 / totals - means**2, LEAST_VARIANCE)
            mixture = Mixture(means, variances, totals / _by_class(totals)[OWNERS], _masked(histograms))
        return mixture

    def pure_levels(self) -> np.ndarray:
        """The intensities of grey matter, white matter and CSF, whose brighter Gaussian takes up partial volumes."""
        return np.minimum.reduceat(self.means, np.searchsorted(OWNERS, np.arange(4)))[:3]

    def likelihoods(self) -> np.ndarray:
        """(bins, classes)."""
        table = _by_class(self._densities()).T * (1 - self.masked)
        table[0] = self.masked * np.sqrt(2 * np.pi) / BIN_WIDTH + 1e-10
        table[0, CSF] = OUTLIER  # So that zeros deep in the head, where nothing else can be, are fluid.
        return np.ascontiguousarray(table, np.float32)

    def _densities(self) -> np.ndarray:
        squares = (LEVELS - self.means[:, None]) ** 2 / self.variances[:, None]
        return (self.shares / np.sqrt(self.variances))[:, None] * np.exp(-0.5 * np.minimum(squares, 50))


def classify(values: np.ndarray, priors: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's posterior, shaped like `priors` and NaN where `values` are, and its histogram of intensities."""
    posteriors, histograms = np.empty_like(priors), np.zeros((BINS, len(priors)))
    _classify(values.ravel(), priors.reshape(len(priors), -1), likelihoods, posteriors.reshape(6, -1), histograms)
    return posteriors, histograms.T


def _masked(histograms: np.ndarray) -> np.ndarray:
    return (histograms[:, 0] + 1) / (histograms.sum(axis=1) + 2) * (np.arange(6) > CSF)


def _by_class(components: np.ndarray) -> np.ndarray:
    return np.add.reduceat(components, np.searchsorted(OWNERS, np.arange(6)))


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _classify(
    values: np.ndarray, priors: np.ndarray, likelihoods: np.ndarray, posteriors: np.ndarray, histograms: np.ndarray
) -> None:
    for voxel in range(len(values)):
        if not values[voxel] >= 0:
            for k in range(6):
                posteriors[k, voxel] = np.nan
            continue
        level = np.uint64(min(values[voxel] * (1 / BIN_WIDTH) + 0.5, BINS - 1))
        total = np.float32(1e-30)
        for k in range(6):
            total += priors[k, voxel] * likelihoods[level, k]
        scale = np.float32(1) / total
        for k in range(6):
            posterior = priors[k, voxel] * likelihoods[level, k] * scale
            posteriors[k, voxel] = posterior
            histograms[level, k] += posterior
