"""Two scans of one head, resampled to the space halfway between them and compared there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.sampling import resample

BIAS_MM = 10
_BRAIN_CENTRE = np.array([0.0, -18, 10])
_HALVES = (np.float32(-0.5), np.float32(0.5))
_FLAT_SLOPE = 0.03
"""Under this slope of intensity, a millimetre, a voxel holds one tissue."""
_LEAST_NOISE = 0.01
_OUTLIER_SDS = 8
_SD_PER_MAD = 1.4826


@dataclass(frozen=True, eq=False)
class Timepoint:
    """One scan, as it is compared with another.

    Attributes
    ----------
    image
        Without its bias field, with white matter at 1, and 0 where there is no signal.
    masks
        `whole_brain`, `hippocampus` and `ventricles`, on the image's grid.
    to_mni
        The affine from the scan's world to the template's, which gives the registration its start.
    """

    image: np.ndarray
    grid: Grid
    masks: dict[str, np.ndarray]
    to_mni: np.ndarray

    @cached_property
    def measured(self) -> np.ndarray:
        """Away from the edge of a skull-stripping mask, which differs between scans though the head does not."""
        return smooth(self.image > 0, self.grid, 1.5) > 0.98

    def upright(self) -> Grid:
        """The voxels, turned to the template's axes with the brain at the origin, at their true size."""
        to_world = np.linalg.inv(self.to_mni)
        left, _, right = np.linalg.svd(to_world[:3, :3])
        to_world[:3, 3] += to_world[:3, :3] @ _BRAIN_CENTRE
        to_world[:3, :3] = left @ right
        return self.grid.moved(np.linalg.inv(to_world))


@dataclass(frozen=True, eq=False)
class Midway:
    """The scans, and `grids` that place their voxels in the midway space by an affine each.

    Under a `shift` (3, X, Y, Z), a point `p` is `p - shift / 2` in the first and `p + shift / 2` in the second.
    """

    scans: tuple[Timepoint, Timepoint]
    grids: tuple[Grid, ...]

    def lattice(self, *regions: str, spacing: float, margin: float) -> Grid:
        """A lattice around these regions in both scans."""
        points = np.hstack(
            [
                grid.thinned(2).points_of(scan.masks[region][::2, ::2, ::2])
                for (scan, grid), region in product(zip(self.scans, self.grids, strict=True), regions)
            ]
        )
        return Grid.spanning(points.min(axis=1) - margin, points.max(axis=1) + margin, spacing)

    def mask(self, region: str, lattice: Grid, shift: np.ndarray) -> np.ndarray:
        """The mean of the two scans' masks."""
        first, second = (
            resample(scan.masks[region], grid, lattice, shift=half * shift, outside=0)
            for scan, grid, half in zip(self.scans, self.grids, _HALVES, strict=True)
        )
        return (first + second) / 2

    def scales(self) -> list[float]:
        """In each scan, the volume that a unit of the midway space stands for."""
        return [scan.grid.voxel_ml / grid.voxel_ml for scan, grid in zip(self.scans, self.grids, strict=True)]


class Comparison(NamedTuple):
    """On a lattice: the scans' `mean`, its `slopes`, and the second less the first where both are `seen` (0 to 1)."""

    mean: np.ndarray
    slopes: np.ndarray
    difference: np.ndarray
    seen: np.ndarray

    def equally_sharp(self, lattice: Grid) -> Comparison:
        """A warp would take extra blur for growth. A smoother copy of the curvature finds it, unswayed by noise."""
        curvature = ndimage.laplace(self.mean)
        instrument = smooth(curvature, lattice, float(lattice.spacing[0])) * self.seen
        blur = np.vdot(instrument, self.difference) / np.vdot(instrument, curvature)
        return self._replace(difference=self.difference - blur * curvature)

    def weights(self) -> np.ndarray:
        """Cauchy's, so that a vessel or a ghost in one scan pulls little."""
        spread = _SD_PER_MAD * np.median(np.abs(self.difference[self.seen > 0.5][::7]))
        outlying = self.difference / np.float32(_OUTLIER_SDS * max(spread, _LEAST_NOISE))
        return self.seen / (1 + outlying**2)


class Comparer:
    """Compares the scans on one lattice, starting from `shift`.

    They are seen through a Gaussian of `blur` mm, and what is smooth over `bias` mm is put down to the scanner.
    """

    def __init__(self, midway: Midway, lattice: Grid, shift: np.ndarray, *, blur: float, bias: float = BIAS_MM) -> None:
        self.lattice, self.spacing, self._bias = lattice, float(lattice.spacing[0]), bias
        self._start = midway.grids
        self._blurred = [self._blur(scan, grid, blur) for scan, grid in zip(midway.scans, midway.grids, strict=True)]
        self.brain = smooth(midway.mask("whole_brain", lattice, shift), lattice, 1)
        filled = self.brain + midway.mask("ventricles", lattice, shift)
        self._near_brain = ramp(smooth(filled, lattice, 1.7), 0, 1 / 6)
        self._off_boundary = (self.brain < 0.03) | (self.brain > 0.97)

    def compare(self, midway: Midway, shift: np.ndarray) -> Comparison:
        first, second = (self._resampled(scan, midway, shift) for scan in (0, 1))
        seen = self._near_brain * ramp(np.minimum(first[1], second[1]), 0.8, 1)
        mean = (first[0] + second[0]) / 2
        slopes = np.stack(np.gradient(mean, self.spacing))
        # Intensities are matched within tissues, where a shifted edge cannot mimic a change of brightness.
        pure = seen * self._off_boundary / (1 + np.einsum("i...,i...", slopes, slopes) / np.float32(_FLAT_SLOPE**2))
        difference = _matched(second[0] - first[0], mean, pure, self.lattice, self._bias)
        return Comparison(mean, slopes, difference, seen)

    def _resampled(self, scan: int, midway: Midway, shift: np.ndarray) -> np.ndarray:
        """A scan's intensities, and where it was measured."""
        channels, source = self._blurred[scan]
        movement = midway.grids[scan].affine @ np.linalg.inv(self._start[scan].affine)
        return resample(channels, source.moved(movement), self.lattice, shift=_HALVES[scan] * shift, outside=0)

    def _blur(self, scan: Timepoint, grid: Grid, blur: float) -> tuple[np.ndarray, Grid]:
        corners = self.lattice.affine[:3, :3] @ (np.indices((2, 2, 2)).reshape(3, -1).T * self.lattice.shape).T
        box = grid.box_around(corners + self.lattice.affine[:3, 3:], margin=5)
        source = grid.cropped(box)
        target = source.respaced(0.75 * self.spacing) if 0.75 * self.spacing > source.spacing.min() else source
        return regrid(np.stack([scan.image[box], scan.measured[box]]), source, target, blur=blur), target


def no_shift(lattice: Grid) -> np.ndarray:
    return np.zeros((3, *lattice.shape), np.float32)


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
