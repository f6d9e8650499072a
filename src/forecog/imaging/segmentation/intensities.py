"""How bright the brain's three tissues are.

Their distributions have fixed shapes, stretched between three levels. Were the widths free, as in a
mixture of Gaussians, noise, lesions and stripping would each widen one, and so move the borders.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging.segmentation.grid import ramp

BINS = 512
BIN_WIDTH = 2.5 / BINS
INTENSITIES = np.arange(BINS) * BIN_WIDTH
GREY_TONE = 0.6
LEAST_CONTRAST = 0.05

# In units of the contrast between grey and white matter.
GREY_SPREAD, WHITE_SPREAD, BORDER_SPREAD = 0.42, 0.17, 0.22
# Past halfway, because the mean of grey matter is darkened by its blends with CSF.
BORDER = 0.678
# Noise spills more of white matter's narrow peak over the border than it brings back. The border
# retreats by these multiples of the noise's variance and of its square, which keeps the volumes.
RETREAT = (0.3, 6)
# Pure CSF, and CSF with some tissue: the share of each, and its mean and spread on the way to grey.
FLUID_PARTS = ((0.65, 0.16, 0.17), (0.35, 0.55, 0.14))


class TissueIntensities(NamedTuple):
    """The three tissues' levels, and the noise's standard deviation. White matter is near 1."""

    csf: float
    gm: float
    wm: float
    noise: float = 0

    @property
    def contrast(self) -> float:
        return self.wm - self.gm

    @property
    def deviations(self) -> np.ndarray:
        """Of grey and of white matter."""
        return np.hypot(np.array([GREY_SPREAD, WHITE_SPREAD]) * self.contrast, self.noise)

    def ordered(self) -> TissueIntensities:
        """With each tissue darker than the next, as they may not be in a fit that has gone wrong."""
        gm = min(self.gm, self.wm - LEAST_CONTRAST)
        return self._replace(csf=min(self.csf, gm - LEAST_CONTRAST), gm=gm)

    def tone(self, values: np.ndarray) -> np.ndarray:
        """Put CSF at 0, grey matter at `GREY_TONE` and white matter at 1, whatever the contrast."""
        grey = ramp(values, self.csf, self.gm)
        white = ramp(values, self.gm, self.wm)
        return GREY_TONE * grey + (1 - GREY_TONE) * white

    def densities(self) -> np.ndarray:
        """Of grey matter, healthy white matter and CSF: (3, bins)."""
        tissue = self._grey() + gaussian(self.wm, self.deviations[1])
        whiteness = self._whiteness()
        return np.stack([tissue * (1 - whiteness), tissue * whiteness, self._fluid()])

    def _grey(self) -> np.ndarray:
        """Two half Gaussians: one faces CSF, and the other white matter."""
        lower = np.hypot(0.3 * self.contrast + 0.06 * (self.gm - self.csf), self.noise / 2)
        upper = self.deviations[0]
        deviation = np.where(self.gm > INTENSITIES, lower, upper)
        return gaussian(self.gm, deviation) * 2 * deviation / (lower + upper)

    def _whiteness(self) -> np.ndarray:
        noise_variance = (self.noise / self.contrast) ** 2
        border = max(BORDER - RETREAT[0] * noise_variance - RETREAT[1] * noise_variance**2, 0.5)
        past_border = (INTENSITIES - self.gm) / self.contrast - border
        log_odds = past_border / (BORDER_SPREAD**2 + noise_variance)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)

    def _fluid(self) -> np.ndarray:
        shares, means, spreads = np.transpose(FLUID_PARTS)[:, :, None]
        span = self.gm - self.csf
        parts = gaussian(self.csf + means * span, np.hypot(spreads * span, self.noise))
        return (shares * parts).sum(axis=0)


def gaussian(mean: float | np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
    """By bin, and without the constant factor, which every class shares."""
    squares = ((INTENSITIES - mean) / deviation) ** 2
    return np.exp(-0.5 * np.minimum(squares, 50)) / deviation


def bins_of(values: np.ndarray) -> np.ndarray:
    """Each intensity's bin. NaN takes the first."""
    return np.fmin(np.fmax(values * (1 / BIN_WIDTH) + 0.5, 0), BINS - 1).astype(np.uint16)
