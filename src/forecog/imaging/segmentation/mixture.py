"""Every class's intensities. Both EM steps work on histograms, so their cost is one pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.imaging.segmentation.intensities import BIN_WIDTH, BINS, INTENSITIES, TissueIntensities, gaussian
from forecog.imaging.segmentation.priors import BONE, CSF, GM, SOFT, WM
from forecog.jit import kernel

# Air counts as soft tissue, since the model reaches only as far as the scalp.
CLASS_COUNT = 5
BONE_GAUSSIANS, SOFT_GAUSSIANS = 2, 5
LEAST_DEVIATION = 0.015
# Over a Gaussian's mean. A narrower one could settle on CSF's level, and take the outer CSF for bone.
LEAST_SPREAD = 0.5
# Intensities with a lower density than this, such as vessels and spikes, do not move the fit.
OUTLIER = 1e-5
LESION_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A free mixture, for a class outside the brain. Zeros, which masks leave, are not fitted."""

    means: np.ndarray
    deviations: np.ndarray
    shares: np.ndarray

    @classmethod
    def spread_over(cls, histogram: np.ndarray, count: int) -> Gaussians:
        """A start, at even quantiles of a histogram."""
        cumulative = np.cumsum(histogram * (INTENSITIES > 0))
        quantiles = (np.arange(count) + 0.5) / count
        means = INTENSITIES[np.searchsorted(cumulative, quantiles * cumulative[-1])]
        return cls(means, np.full(count, 0.1), np.full(count, 1 / count))

    def refitted(self, histogram: np.ndarray) -> Gaussians:
        fit, histogram = self, (histogram + 1e-3) * (INTENSITIES > 0)
        for _ in range(3):
            parts = fit.parts()
            counts = parts / (parts.sum(axis=0) + OUTLIER) * histogram
            totals = counts.sum(axis=1)
            means = counts @ INTENSITIES / totals
            variances = counts @ INTENSITIES**2 / totals - means**2
            least = np.maximum(LEAST_SPREAD * means, LEAST_DEVIATION)
            fit = Gaussians(means, np.sqrt(np.maximum(variances, least**2)), totals / totals.sum())
        return fit

    def parts(self) -> np.ndarray:
        return self.shares[:, None] * gaussian(self.means[:, None], self.deviations[:, None])


@dataclass(frozen=True, eq=False)
class Mixture:
    """The intensities of the brain and of what surrounds it, which may have been `stripped` away."""

    levels: TissueIntensities
    bone: Gaussians
    soft: Gaussians
    stripped: bool

    @classmethod
    def spread_over(cls, histograms: np.ndarray, levels: TissueIntensities, *, stripped: bool) -> Mixture:
        bone = Gaussians.spread_over(histograms[BONE], BONE_GAUSSIANS)
        soft = Gaussians.spread_over(histograms[SOFT], SOFT_GAUSSIANS)
        return cls(levels, bone, soft, stripped)

    def with_levels(self, **changes: float) -> Mixture:
        return replace(self, levels=self.levels._replace(**changes).ordered())

    def refitted(self, histograms: np.ndarray) -> Mixture:
        """CSF keeps its level, which a histogram of mostly blended voxels cannot give."""
        counts = histograms[: WM + 1] * self.typical()
        gm, wm = (counts @ INTENSITIES / (counts.sum(axis=1) + 1e-9)).tolist()
        bone, soft = self.bone.refitted(histograms[BONE]), self.soft.refitted(histograms[SOFT])
        return replace(self, bone=bone, soft=soft).with_levels(gm=gm, wm=wm)

    def typical(self) -> np.ndarray:
        """By bin, the chance that grey and white matter are neither outliers nor lesions: (2, bins)."""
        grey, white, _ = self.levels.densities()
        healthy, diseased = (1 - LESION_SHARE) * white, LESION_SHARE * grey
        return np.stack([grey / (grey + OUTLIER), healthy / (healthy + diseased + OUTLIER)])

    def likelihoods(self, *, lesions: bool) -> np.ndarray:
        """(bins, classes). With `lesions`, some white matter is as dark as grey."""
        outside = [self.bone.parts().sum(axis=0), self.soft.parts().sum(axis=0)]
        table = np.vstack([self.levels.densities(), outside]).T
        if lesions:
            table[:, WM] += LESION_SHARE * (table[:, GM] - table[:, WM])
        # A zero is not brain. Stripping takes the outer CSF too, which the prior then has to restore.
        table[0, : WM + 1] = 0
        table[0, CSF] = 1 if self.stripped else OUTLIER
        table[0, BONE:] = 1
        return np.ascontiguousarray(table, np.float32)


def classify(values: np.ndarray, priors: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posteriors, shaped like `priors` and NaN where `values` are, and every class's histogram.

    `priors` leave out soft tissue, which has the remainder.
    """
    posteriors, histograms = np.empty_like(priors), np.zeros((BINS, CLASS_COUNT))
    flat = len(priors), -1
    _classify(values.ravel(), priors.reshape(flat), likelihoods, 1 / BIN_WIDTH, posteriors.reshape(flat), histograms)
    return posteriors, histograms.T


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _classify(
    values: np.ndarray,
    priors: np.ndarray,
    likelihoods: np.ndarray,
    bins_a_unit: float,
    posteriors: np.ndarray,
    histograms: np.ndarray,
) -> None:
    last = CLASS_COUNT - 1
    for voxel in range(len(values)):
        if not values[voxel] >= 0:
            for k in range(last):
                posteriors[k, voxel] = np.nan
            continue
        level = np.uint64(min(values[voxel] * bins_a_unit + 0.5, len(likelihoods) - 1))
        remainder, total = np.float32(1), np.float32(1e-30)
        for k in range(last):
            remainder -= priors[k, voxel]
            total += priors[k, voxel] * likelihoods[level, k]
        soft = max(remainder, np.float32(0)) * likelihoods[level, last]
        scale = np.float32(1) / (total + soft)
        histograms[level, last] += soft * scale
        for k in range(last):
            posterior = priors[k, voxel] * likelihoods[level, k] * scale
            posteriors[k, voxel] = posterior
            histograms[level, k] += posterior
