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

_BRAIN_CENTRE = np.array([0.0, -18, 10])
_HALVES = (np.float32(-0.5), np.float32(0.5))
_FLAT_SLOPE = 0.01
"""Under this slope of intensity, a millimetre, a voxel holds one tissue."""
_BIAS_MM = 10
_LEAST_NOISE = 0.01
_OUTLIER_SDS = 4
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

    def weights(self) -> np.ndarray:
        """Cauchy's, so that a vessel or a ghost in one scan pulls little."""
        spread = _SD_PER_MAD * np.median(np.abs(self.difference[self.seen > 0.5][::7]))
        outlying = self.difference / np.float32(_OUTLIER_SDS * max(spread, _LEAST_NOISE))
        return self.seen / (1 + outlying**2)


class Comparer:
    """Compares the scans on one lattice, through a Gaussian of `blur` millimetres."""

    def __init__(self, midway: Midway, lattice: Grid, blur: float) -> None:
        self.lattice, self.spacing = lattice, float(lattice.spacing[0])
        self._start = midway.grids
        self._blurred = [self._blur(scan, grid, blur) for scan, grid in zip(midway.scans, midway.grids, strict=True)]
        coarse = lattice.respaced(max(2, self.spacing))
        brain = midway.mask("whole_brain", coarse, no_shift(coarse))
        self._near_brain = ramp(regrid(brain, coarse, lattice, blur=2), 0, 1 / 6)

    def compare(self, midway: Midway, shift: np.ndarray) -> Comparison:
        first, second = (
            resample(
                channels,
                source.moved(now.affine @ np.linalg.inv(start.affine)),
                self.lattice,
                shift=half * shift,
                outside=0,
            )
            for (channels, source), start, now, half in zip(
                self._blurred, self._start, midway.grids, _HALVES, strict=True
            )
        )
        seen = self._near_brain * ramp(np.minimum(first[1], second[1]), 0.8, 1)
        mean = (first[0] + second[0]) / 2
        slopes = np.stack(np.gradient(mean, self.spacing))
        flat = seen / (1 + np.einsum("i...,i...", slopes, slopes) / np.float32(_FLAT_SLOPE**2))
        difference = self._without_bias(second[0] - first[0], mean, flat)
        difference = self._without_bias(_without_contrast(difference, mean, flat), mean, flat)
        return Comparison(mean, slopes, difference, seen)

    def _blur(self, scan: Timepoint, grid: Grid, blur: float) -> tuple[np.ndarray, Grid]:
        corners = self.lattice.affine[:3, :3] @ (np.indices((2, 2, 2)).reshape(3, -1).T * self.lattice.shape).T
        box = grid.box_around(corners + self.lattice.affine[:3, 3:], margin=5)
        source = grid.cropped(box)
        target = source.respaced(0.75 * self.spacing) if 0.75 * self.spacing > source.spacing.min() else source
        return regrid(np.stack([scan.image[box], scan.measured[box]]), source, target, blur=blur), target

    def _without_bias(self, difference: np.ndarray, mean: np.ndarray, flat: np.ndarray) -> np.ndarray:
        """Take off the differential bias field. It is judged within tissues, where a shifted edge cannot mimic it."""
        coarse = self.lattice.respaced(6)
        weighted = flat * mean
        covariance, variance = (
            regrid(weighted * each, self.lattice, coarse, blur=_BIAS_MM) for each in (difference, mean)
        )
        return difference - mean * regrid(covariance / (variance + 1e-5), coarse, self.lattice)


def no_shift(lattice: Grid) -> np.ndarray:
    return np.zeros((3, *lattice.shape), np.float32)


def _without_contrast(difference: np.ndarray, mean: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Regress out what two acquisitions of an unchanged head differ in: offset, gain and sharpness."""
    curvature = ndimage.laplace(mean)
    sample = np.flatnonzero(flat)[::3]
    design = np.stack([np.ones(sample.size), mean.take(sample), curvature.take(sample)])
    weighted = design * flat.take(sample)
    offset, gain, sharpness = np.linalg.lstsq(weighted @ design.T, weighted @ difference.take(sample))[0].tolist()
    return difference - offset - gain * mean - sharpness * curvature
