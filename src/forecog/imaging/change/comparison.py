"""How two scans differ in the midway space, once what the scanner changed is taken off."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging.change.midway import HALVES, Midway, Timepoint
from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.sampling import resample

_FLAT_SLOPE = 0.03
"""Under this slope of intensity, a millimetre, a voxel holds one tissue."""
_LEAST_NOISE = 0.01
_OUTLIER_SDS = 8
_SD_PER_MAD = 1.4826


class Comparison(NamedTuple):
    """On a lattice: the scans' `mean`, its `slopes`, and the second less the first where both are `seen` (0 to 1)."""

    mean: np.ndarray
    slopes: np.ndarray
    difference: np.ndarray
    seen: np.ndarray

    def equally_sharp(self, lattice: Grid) -> Comparison:
        """A warp would take extra blur for growth. Smoother copies of the curvatures find it, unswayed by noise."""
        curvatures = np.stack([ndimage.correlate1d(self.mean, [1, -2, 1], axis) for axis in range(3)])
        instruments = (smooth(curvatures, lattice, float(lattice.spacing[0])) * self.seen).reshape(3, -1)
        blurs = np.linalg.lstsq(instruments @ curvatures.reshape(3, -1).T, instruments @ self.difference.ravel())[0]
        return self._replace(difference=self.difference - np.tensordot(blurs, curvatures, axes=1))

    def weights(self) -> np.ndarray:
        """Cauchy's, so that a vessel or a ghost in one scan pulls little."""
        spread = _SD_PER_MAD * np.median(np.abs(self.difference[self.seen > 0.5][::7]))
        outlying = self.difference / np.float32(_OUTLIER_SDS * max(spread, _LEAST_NOISE))
        return self.seen / (1 + outlying**2)


class Sampling(NamedTuple):
    """How the scans are seen, in mm.

    Attributes
    ----------
    spacing
        Of the lattice on which they are compared.
    blur, fineness
        They are first blurred onto grids this fine, since linear interpolation blurs by where a point falls.
    bias
        A difference that is smooth over this distance is put down to the scanner.
    """

    spacing: float
    blur: float
    fineness: float
    bias: float = 10

    def for_scans(self, midway: Midway) -> Sampling:
        """Scans with large voxels need no fine lattice."""
        scale = max(1, max(grid.spacing.max() for grid in midway.grids) / 1.5)
        return self._replace(spacing=self.spacing * scale, fineness=self.fineness * scale)


class Comparer:
    """Compares the scans on one lattice, starting from `shift`."""

    def __init__(self, midway: Midway, lattice: Grid, shift: np.ndarray, sampling: Sampling) -> None:
        self.lattice, self._sampling = lattice, sampling
        self._start = midway.grids
        self._blurred = [
            self._blur(*each)
            for each in zip(midway.scans, midway.grids, _equal_blurs(midway, sampling.blur), strict=True)
        ]
        self.brain = smooth(midway.mask("whole_brain", lattice, shift), lattice, 1)
        filled = self.brain + midway.mask("ventricles", lattice, shift)
        self._near_brain = ramp(smooth(filled, lattice, 1.7), 0, 1 / 6)
        self._off_boundary = (self.brain < 0.03) | (self.brain > 0.97)

    def compare(self, midway: Midway, shift: np.ndarray) -> Comparison:
        first, second = (self._resampled(scan, midway, shift) for scan in (0, 1))
        seen = self._near_brain * ramp(np.minimum(first[1], second[1]), 0.8, 1)
        mean = (first[0] + second[0]) / 2
        slopes = np.stack(np.gradient(mean, float(self.lattice.spacing[0])))
        # Intensities are matched within tissues, where a shifted edge cannot mimic a change of brightness.
        pure = seen * self._off_boundary / (1 + np.einsum("i...,i...", slopes, slopes) / np.float32(_FLAT_SLOPE**2))
        difference = _matched(second[0] - first[0], mean, pure, self.lattice, self._sampling.bias)
        return Comparison(mean, slopes, difference, seen)

    def _resampled(self, scan: int, midway: Midway, shift: np.ndarray) -> np.ndarray:
        """A scan's intensities, and where it was measured."""
        channels, source = self._blurred[scan]
        movement = midway.grids[scan].affine @ np.linalg.inv(self._start[scan].affine)
        return resample(channels, source.moved(movement), self.lattice, shift=HALVES[scan] * shift, outside=0)

    def _blur(self, scan: Timepoint, grid: Grid, blur: float) -> tuple[np.ndarray, Grid]:
        corners = self.lattice.affine[:3, :3] @ (np.indices((2, 2, 2)).reshape(3, -1).T * self.lattice.shape).T
        box = grid.box_around(corners + self.lattice.affine[:3, 3:], margin=5)
        source = grid.cropped(box)
        target = source.respaced(self._sampling.fineness)
        return regrid(np.stack([scan.image[box], scan.measured[box]]), source, target, blur=blur), target


def _equal_blurs(midway: Midway, blur: float) -> np.ndarray:
    """For each scan, the blur that brings both to one resolution. Under half a voxel, a Gaussian would do nothing."""
    spacings = np.array([scan.grid.spacing for scan in midway.scans])
    own = np.mean(spacings**2, axis=1) / 12
    return np.sqrt(max(blur, 0.5 * spacings.max()) ** 2 + own.max() - own)


def _matched(difference: np.ndarray, mean: np.ndarray, pure: np.ndarray, lattice: Grid, bias: float) -> np.ndarray:
    """Take off a smooth bias field, and two terms of contrast that let CSF and grey matter differ on their own.

    Bias and contrast are fitted jointly, by first taking the field off the terms too.
    """
    coarse, weighted = lattice.respaced(bias / 2), pure * mean
    variance = regrid(weighted * mean, lattice, coarse, blur=bias) + 1e-4

    def without_bias(image: np.ndarray) -> np.ndarray:
        field = regrid(weighted * image, lattice, coarse, blur=bias) / variance
        return image - mean * regrid(field, coarse, lattice)

    difference = without_bias(difference)
    terms = without_bias(np.ones_like(mean)), without_bias(np.maximum(1 - mean, 0) ** 2)
    sample = np.flatnonzero(pure > 0)[::5]
    design = np.array([term.take(sample) for term in terms], float)
    pull = design * pure.take(sample)
    offset, bend = np.linalg.lstsq(pull @ design.T, pull @ difference.take(sample))[0].tolist()
    return difference - offset * terms[0] - bend * terms[1]
