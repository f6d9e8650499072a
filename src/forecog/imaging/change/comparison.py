"""Two scans of one head, the space halfway between them, and how they differ there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging.quality import SD_PER_MAD
from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.sampling import resample

HALVES = (np.float32(-0.5), np.float32(0.5))
"""The share of a displacement that takes a point of the midway space into the first scan, and into the second."""
_BRAIN_CENTRE = np.array([0.0, -18, 10])
_FLAT_GRADIENT = 0.03
"""A voxel holds one tissue if its intensity changes by less than this in a millimetre."""
_LEAST_NOISE = 0.01
_OUTLIER_SDS = 8


@dataclass(frozen=True, eq=False)
class Timepoint:
    """One scan, as it is compared with another.

    Attributes
    ----------
    image
        The scan without its bias field, with white matter at 1, and 0 where there is no signal.
    grid
        The image's voxels in the scanner's space.
    masks
        `whole_brain`, `hippocampus` and `ventricles`, on the image's grid.
    to_mni
        The affine from the scanner's space to the template's, from which the registration starts.
    """

    image: np.ndarray
    grid: Grid
    masks: dict[str, np.ndarray]
    to_mni: np.ndarray

    @cached_property
    def has_signal(self) -> np.ndarray:
        """This stays clear of the edge of a skull-stripping mask, which differs between scans of one head."""
        return smooth(self.image > 0, self.grid, 1.5) > 0.98

    def upright(self) -> Grid:
        """The voxels at their true size, rotated to the template's axes, with the brain at the origin."""
        to_world = np.linalg.inv(self.to_mni)
        left, _, right = np.linalg.svd(to_world[:3, :3])
        to_world[:3, 3] += to_world[:3, :3] @ _BRAIN_CENTRE
        to_world[:3, :3] = left @ right
        return self.grid.moved(np.linalg.inv(to_world))


@dataclass(frozen=True, eq=False)
class Midway:
    """Two scans, and the `grids` that place their voxels in the midway space by an affine each.

    Under a displacement `shift` (3, X, Y, Z), the point `p` lies at `p - shift / 2` in the first scan and at
    `p + shift / 2` in the second.
    """

    scans: tuple[Timepoint, Timepoint]
    grids: tuple[Grid, ...]

    def lattice(self, *regions: str, spacing: float, margin: float) -> Grid:
        """A lattice that covers these regions in both scans."""
        placed = zip(self.scans, self.grids, strict=True)
        points = np.hstack(
            [
                grid.thinned(2).points_of(scan.masks[region][::2, ::2, ::2])
                for (scan, grid), region in product(placed, regions)
            ]
        )
        return Grid.spanning(points.min(axis=1) - margin, points.max(axis=1) + margin, spacing)

    def mask(self, region: str, lattice: Grid, shift: np.ndarray) -> np.ndarray:
        """The mean of the two scans' masks of a region."""
        first, second = (
            resample(scan.masks[region], grid, lattice, shift=half * shift, outside=0)
            for scan, grid, half in zip(self.scans, self.grids, HALVES, strict=True)
        )
        return (first + second) / 2

    def volume_scales(self) -> list[float]:
        """For each scan, the volume in it that a unit volume of the midway space stands for."""
        return [scan.grid.voxel_ml / grid.voxel_ml for scan, grid in zip(self.scans, self.grids, strict=True)]


class Comparison(NamedTuple):
    """Two scans on one lattice.

    Attributes
    ----------
    mean, gradient
        Their mean intensity, and its gradient along each axis.
    difference
        The second less the first, once their bias fields and contrasts have been matched.
    raw_difference
        The same before they were matched.
    overlap
        From 0 to 1: whether a point is near the brain and has signal in both scans.
    """

    mean: np.ndarray
    gradient: np.ndarray
    difference: np.ndarray
    raw_difference: np.ndarray
    overlap: np.ndarray

    def extra_blur(self, lattice: Grid) -> np.ndarray:
        """How much more blurred the second scan is along each axis, as a Gaussian's variance in mm²."""
        _, coefficients = self._fit_blur(lattice)
        return 2 * coefficients * lattice.spacing**2

    def equally_sharp(self, lattice: Grid) -> Comparison:
        """Take off the difference in blur, which a warp would mistake for growth."""
        curvatures, coefficients = self._fit_blur(lattice)
        return self._replace(difference=self.difference - np.tensordot(coefficients, curvatures, axes=1))

    def weights(self) -> np.ndarray:
        """Cauchy's robust weights, so that a vessel or a ghost in one scan has little pull."""
        noise = SD_PER_MAD * np.median(np.abs(self.difference[self.overlap > 0.5][::7]))
        residuals = self.difference / np.float32(_OUTLIER_SDS * max(noise, _LEAST_NOISE))
        return self.overlap / (1 + residuals**2)

    def _fit_blur(self, lattice: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Regress the difference on the second derivatives, since a blur of variance v adds v / 2 times each.

        The derivatives share the scans' noise, so smoothed copies of them serve as instrumental variables.
        """
        curvatures = np.stack([ndimage.correlate1d(self.mean, [1, -2, 1], axis) for axis in range(3)])
        instruments = (smooth(curvatures, lattice, float(lattice.spacing[0])) * self.overlap).reshape(3, -1)
        normal_matrix = instruments @ curvatures.reshape(3, -1).T
        coefficients = np.linalg.lstsq(normal_matrix, instruments @ self.difference.ravel())[0]
        return curvatures, coefficients


class Sampling(NamedTuple):
    """The lengths, in mm, at which two scans are compared.

    Attributes
    ----------
    spacing
        Of the lattice on which they are compared.
    blur, blurred_spacing
        Each scan is first blurred by this much onto a fine grid of its own. Otherwise linear interpolation would
        blur a point more or less by where it falls between voxels.
    bias
        A difference that is smooth over this distance is put down to the scanner.
    """

    spacing: float
    blur: float
    blurred_spacing: float
    bias: float = 10

    def for_scans(self, midway: Midway) -> Sampling:
        """Scans with large voxels need no fine lattice."""
        scale = max(1, max(grid.spacing.max() for grid in midway.grids) / 1.5)
        return self._replace(spacing=self.spacing * scale, blurred_spacing=self.blurred_spacing * scale)


class Comparer:
    """Compares two scans on one lattice again and again as their registration improves, starting from `shift`."""

    def __init__(self, midway: Midway, lattice: Grid, shift: np.ndarray, sampling: Sampling) -> None:
        self.lattice, self._sampling = lattice, sampling
        self._start = midway.grids
        blurs = _equalising_blurs(midway, sampling.blur)
        self._blurred = [self._blur(*each) for each in zip(midway.scans, midway.grids, blurs, strict=True)]

        self.brain = smooth(midway.mask("whole_brain", lattice, shift), lattice, 1)
        with_ventricles = self.brain + midway.mask("ventricles", lattice, shift)
        self._near_brain = ramp(smooth(with_ventricles, lattice, 1.7), 0, 1 / 6)
        self._off_boundary = (self.brain < 0.03) | (self.brain > 0.97)

    def compare(self, midway: Midway, shift: np.ndarray) -> Comparison:
        (first, first_has_signal), (second, second_has_signal) = (self._resampled(k, midway, shift) for k in (0, 1))
        overlap = self._near_brain * ramp(np.minimum(first_has_signal, second_has_signal), 0.8, 1)
        mean, raw_difference = (first + second) / 2, second - first
        gradient = np.stack(np.gradient(mean, float(self.lattice.spacing[0])))

        # Intensities are matched within tissues, where a shifted edge cannot mimic a change of brightness.
        steepness = np.einsum("i...,i...", gradient, gradient) / np.float32(_FLAT_GRADIENT**2)
        one_tissue = overlap * self._off_boundary / (1 + steepness)
        difference = _match_intensities(raw_difference, mean, one_tissue, self.lattice, self._sampling.bias)
        return Comparison(mean, gradient, difference, raw_difference, overlap)

    def _resampled(self, scan: int, midway: Midway, shift: np.ndarray) -> np.ndarray:
        """A scan's intensities, and where it has signal."""
        channels, source = self._blurred[scan]
        movement = midway.grids[scan].affine @ np.linalg.inv(self._start[scan].affine)
        return resample(channels, source.moved(movement), self.lattice, shift=HALVES[scan] * shift, outside=0)

    def _blur(self, scan: Timepoint, grid: Grid, blur: float) -> tuple[np.ndarray, Grid]:
        corner_voxels = np.indices((2, 2, 2)).reshape(3, -1).T * self.lattice.shape
        corners = self.lattice.affine[:3, :3] @ corner_voxels.T + self.lattice.affine[:3, 3:]
        box = grid.box_around(corners, margin=5)
        source = grid.cropped(box)
        target = source.respaced(self._sampling.blurred_spacing)
        return regrid(np.stack([scan.image[box], scan.has_signal[box]]), source, target, blur=blur), target


def no_shift(lattice: Grid) -> np.ndarray:
    return np.zeros((3, *lattice.shape), np.float32)


def _equalising_blurs(midway: Midway, blur: float) -> np.ndarray:
    """For each scan, the blur that brings both to one resolution."""
    spacings = np.array([scan.grid.spacing for scan in midway.scans])
    voxel_variances = np.mean(spacings**2, axis=1) / 12
    shared_blur = max(blur, 0.5 * spacings.max())  # A Gaussian of under half a voxel would do nothing.
    return np.sqrt(shared_blur**2 + voxel_variances.max() - voxel_variances)


def _match_intensities(
    difference: np.ndarray, mean: np.ndarray, weights: np.ndarray, lattice: Grid, bias_mm: float
) -> np.ndarray:
    """The residual of the weighted fit `difference = field * mean + a + b * max(1 - mean, 0)²`.

    The smooth field is the difference in bias, and the two other terms let CSF and grey matter differ on their own.
    Taking the field off those terms too makes the fit a joint one.
    """
    coarse = lattice.respaced(bias_mm / 2)
    weighted_mean = weights * mean
    local_variance = regrid(weighted_mean * mean, lattice, coarse, blur=bias_mm) + 1e-4

    def without_bias(image: np.ndarray) -> np.ndarray:
        field = regrid(weighted_mean * image, lattice, coarse, blur=bias_mm) / local_variance
        return image - mean * regrid(field, coarse, lattice)

    difference = without_bias(difference)
    constant = without_bias(np.ones_like(mean))
    quadratic = without_bias(np.maximum(1 - mean, 0) ** 2)

    sample = np.flatnonzero(weights > 0)[::5]
    design = np.array([constant.take(sample), quadratic.take(sample)], float)
    weighted_design = design * weights.take(sample)
    a, b = np.linalg.lstsq(weighted_design @ design.T, weighted_design @ difference.take(sample))[0].tolist()
    return difference - a * constant - b * quadratic
