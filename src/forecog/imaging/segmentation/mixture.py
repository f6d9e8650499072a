"""The mixture model: how bright each class of voxel is.

The distributions of the brain's three tissues have fixed shapes, stretched between three levels. Were their widths
free, as in a mixture of Gaussians, then noise, lesions and stripping would each widen one, and so move the borders.
Bone and soft tissue do have free Gaussians. Both steps of EM work on histograms, so they cost one pass over the scan.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecog.imaging.segmentation.grid import ramp
from forecog.imaging.segmentation.priors import BONE, CSF, GM, SOFT, WM
from forecog.jit import kernel

BINS = 512
BIN_WIDTH = 2.5 / BINS
INTENSITIES = np.arange(BINS) * BIN_WIDTH
STANDARD_GREY = 0.6
LEAST_CONTRAST = 0.05

# In units of the contrast between grey and white matter.
GREY_SPREAD, WHITE_SPREAD, BORDER_SPREAD = 0.42, 0.17, 0.22
# Past halfway, because the mean of grey matter is darkened by its blends with CSF.
BORDER = 0.678
# Noise spills more of white matter's narrow peak over the border than it brings back. The border
# retreats by these multiples of the noise's variance and of its square, which keeps the volumes.
RETREAT = (0.3, 6)
# Pure CSF, and CSF with some tissue: the share of each, and its mean and spread on the way to grey.
CSF_PARTS = ((0.65, 0.16, 0.17), (0.35, 0.55, 0.14))

# Air counts as soft tissue, since the model reaches only as far as the scalp.
CLASS_COUNT = 5
BONE_GAUSSIANS, SOFT_GAUSSIANS = 2, 5
LEAST_DEVIATION = 0.015
# Over a Gaussian's mean. A narrower one could settle on CSF's level, and take the outer CSF for bone.
LEAST_SPREAD = 0.5
# Intensities with a lower density than this, such as vessels and spikes, do not move the fit.
OUTLIER = 1e-5
LESION_SHARE = 0.05


class TissueIntensities(NamedTuple):
    """The three tissues' levels, and the noise's standard deviation. White matter is near 1."""

    csf: float
    gm: float
    wm: float
    noise: float = 0

    @property
    def contrast(self) -> float:
        """White matter's level less grey matter's."""
        return self.wm - self.gm

    @property
    def deviations(self) -> np.ndarray:
        """The standard deviations of grey and of white matter."""
        return np.hypot(np.array([GREY_SPREAD, WHITE_SPREAD]) * self.contrast, self.noise)

    def ordered(self) -> TissueIntensities:
        """Force each tissue to be darker than the next, as it may not be in a fit that has gone wrong."""
        gm = min(self.gm, self.wm - LEAST_CONTRAST)
        return self._replace(csf=min(self.csf, gm - LEAST_CONTRAST), gm=gm)

    def greyness(self, values: np.ndarray | float) -> np.ndarray:
        """Rescale intensities so that CSF is 0 and grey matter is 1."""
        return np.subtract(values, self.csf) / (self.gm - self.csf)

    def whiteness(self, values: np.ndarray) -> np.ndarray:
        """Rescale intensities so that grey matter is 0 and white matter is 1."""
        return (values - self.gm) / self.contrast

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Put CSF at 0, grey matter at `STANDARD_GREY` and white matter at 1, whatever the contrast."""
        grey = ramp(values, self.csf, self.gm)
        white = ramp(values, self.gm, self.wm)
        return STANDARD_GREY * grey + (1 - STANDARD_GREY) * white

    def densities(self) -> np.ndarray:
        """The densities of grey matter, healthy white matter and CSF: (3, bins)."""
        tissue = self._grey() + gaussian(self.wm, self.deviations[WM])
        white = self._chance_of_white()
        return np.stack([tissue * (1 - white), tissue * white, self._csf()])

    def _grey(self) -> np.ndarray:
        """Two half Gaussians: one faces CSF, and the other white matter."""
        lower = np.hypot(0.3 * self.contrast + 0.06 * (self.gm - self.csf), self.noise / 2)
        upper = self.deviations[GM]
        deviation = np.where(self.gm > INTENSITIES, lower, upper)
        return gaussian(self.gm, deviation) * 2 * deviation / (lower + upper)

    def _chance_of_white(self) -> np.ndarray:
        """By bin, the chance that brain tissue is white: a logistic curve about the border."""
        noise_variance = (self.noise / self.contrast) ** 2
        border = max(BORDER - RETREAT[0] * noise_variance - RETREAT[1] * noise_variance**2, 0.5)
        past_border = (INTENSITIES - self.gm) / self.contrast - border
        log_odds = past_border / (BORDER_SPREAD**2 + noise_variance)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)

    def _csf(self) -> np.ndarray:
        shares, means, spreads = np.transpose(CSF_PARTS)[:, :, None]
        span = self.gm - self.csf
        parts = gaussian(self.csf + means * span, np.hypot(spreads * span, self.noise))
        return (shares * parts).sum(axis=0)


def gaussian(mean: float | np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
    """A normal density by bin, without the constant factor, which every class shares."""
    squares = ((INTENSITIES - mean) / deviation) ** 2
    return np.exp(-0.5 * np.minimum(squares, 50)) / deviation


def bins_of(values: np.ndarray) -> np.ndarray:
    """Each intensity's bin. NaN takes the first."""
    return np.fmin(np.fmax(values * (1 / BIN_WIDTH) + 0.5, 0), BINS - 1).astype(np.uint16)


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
        """Take a few steps of EM on a histogram."""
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
        """Each Gaussian's density times its share: (Gaussians, bins)."""
        return self.shares[:, None] * gaussian(self.means[:, None], self.deviations[:, None])


@dataclass(frozen=True, eq=False)
class Mixture:
    """The intensities of the brain and of what surrounds it, which may have been `stripped` away.

    Stripping may take the outer CSF too. `csf_removed` is then the chance that such a voxel was set to zero.
    """

    levels: TissueIntensities
    bone: Gaussians
    soft: Gaussians
    stripped: bool
    csf_removed: float = 1

    @classmethod
    def spread_over(cls, histograms: np.ndarray, levels: TissueIntensities, *, stripped: bool) -> Mixture:
        """A start, from each class's histogram under the priors alone."""
        bone = Gaussians.spread_over(histograms[BONE], BONE_GAUSSIANS)
        soft = Gaussians.spread_over(histograms[SOFT], SOFT_GAUSSIANS)
        return cls(levels, bone, soft, stripped)

    def with_levels(self, **changes: float) -> Mixture:
        """Change some of the levels, which are named as in `TissueIntensities`."""
        return replace(self, levels=self.levels._replace(**changes).ordered())

    def refitted(self, histograms: np.ndarray) -> Mixture:
        """The M step. CSF keeps its level, which a histogram of mostly blended voxels cannot give."""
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
        """Each class's likelihood: (bins, classes). With `lesions`, some white matter is as dark as grey."""
        outside = [self.bone.parts().sum(axis=0), self.soft.parts().sum(axis=0)]
        table = np.vstack([self.levels.densities(), outside]).T
        if lesions:
            table[:, WM] += LESION_SHARE * (table[:, GM] - table[:, WM])
        # A zero is not brain. If it is CSF that was stripped, only the prior can tell.
        table[0, : WM + 1] = 0
        table[0, CSF] = self.csf_removed if self.stripped else OUTLIER
        table[0, BONE:] = 1
        return np.ascontiguousarray(table, np.float32)


def classify(values: np.ndarray, priors: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The E step: each voxel's posterior is its prior times its likelihood, scaled to sum to 1.

    Parameters
    ----------
    values
        Intensities without the bias field. NaN marks a voxel that is not to be used.
    priors
        Grey matter, white matter, CSF and bone along the first axis. Soft tissue has the remainder.
    likelihoods
        From `Mixture.likelihoods`.

    Returns
    -------
    tuple of numpy.ndarray
        The posteriors, shaped like `priors` and NaN where `values` are, and each class's histogram.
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
    bins_per_unit: float,
    posteriors: np.ndarray,
    histograms: np.ndarray,
) -> None:
    last = CLASS_COUNT - 1
    for voxel in range(len(values)):
        if not values[voxel] >= 0:
            for k in range(last):
                posteriors[k, voxel] = np.nan
            continue
        level = np.uint64(min(values[voxel] * bins_per_unit + 0.5, len(likelihoods) - 1))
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
