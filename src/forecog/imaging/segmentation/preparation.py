"""Making a raw scan fit to model, and reading from it how it was made.

`condition` comes before the affine step, and needs no template. `inspect_scan` comes after it.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging.quality import SD_PER_MAD
from forecog.imaging.segmentation.grid import Grid, ramp, smooth
from forecog.imaging.segmentation.priors import PRIOR_GRID, SOFT, WM, class_priors, interior_prior
from forecog.imaging.segmentation.sampling import resample, sample

SMALLEST_VIEW_MM = 80
LARGEST_VIEW_MM = 600
LARGEST_VOXEL_MM = 6

# A scalp that is darker than this, over white matter, has been taken away.
DARKEST_SCALP = 0.15
CHECKERBOARD = np.array([1, -1, -1, 1, -1, 1, 1, -1]) / np.sqrt(8)
# A normal distribution's standard deviation over its median absolute deviation.


@dataclass(frozen=True, eq=False)
class ConditionedScan:
    """A conditioned scan, in which the brighter tissues are near 1."""

    values: np.ndarray
    grid: Grid


def condition(volume: np.ndarray, grid: Grid) -> ConditionedScan:
    """Make a scan finite, non-negative and of unit scale, without spikes or a noisy background.

    Raises `InputError` if the image is blank, or its size cannot be that of a head.

    Parameters
    ----------
    volume
        The raw scan. It may hold NaN.
    grid
        Its grid, in its own millimetres.

    Returns
    -------
    ConditionedScan
        A float32 copy.
    """
    _check_geometry(grid)
    values = np.array(volume, np.float32, order="C")
    missing = ~np.isfinite(values)
    dark, bright = _intensity_range(values[~missing] if missing.any() else values.ravel())
    values -= dark
    values /= bright - dark
    np.clip(values, 0, 2, out=values)
    if missing.any():
        _fill_gaps(values, missing, grid)
    _silence_background(values, grid)
    return ConditionedScan(values, grid)


def _check_geometry(grid: Grid) -> None:
    if len(grid.shape) != 3 or not np.isfinite(grid.affine).all() or grid.voxel_ml == 0:
        raise InputError("the image is not a volume with a usable voxel size. Give a 3-D T1-weighted scan.")
    view = grid.spacing * grid.shape
    if view.min() < SMALLEST_VIEW_MM or view.max() > LARGEST_VIEW_MM or grid.spacing.max() > LARGEST_VOXEL_MM:
        raise InputError(
            f"no head can be measured in a view of {_dimensions(view)} mm with voxels of {_dimensions(grid.spacing)} "
            f"mm. Give a whole-head scan with voxels of at most {LARGEST_VOXEL_MM} mm, and check the voxel size in its "
            "header."
        )


def _dimensions(sizes: np.ndarray) -> str:
    return " x ".join(f"{size:.3g}" for size in sizes)


def _intensity_range(values: np.ndarray) -> tuple[float, float]:
    """The levels of no signal (below 0 only in a scan whose mean was taken off) and of bright tissue."""
    values = np.sort(values[:: 1 if values.size < 2e6 else 7])
    if values.size:
        low, high = values[values.size // 50], values[-1 - values.size // 200]  # The 2nd and 99.5th percentiles.
        signal = values[np.searchsorted(values, low + 0.15 * (high - low)) :]
        dark = min(float(values[values.size // 5]), 0)
        bright = float(signal[len(signal) * 9 // 10])
        if high > low and bright > dark:
            return dark, bright
    raise InputError("no head was found: the image is blank. Give a T1-weighted scan of the whole head.")


def _fill_gaps(values: np.ndarray, missing: np.ndarray, grid: Grid) -> None:
    """Estimate gaps from their surroundings. What was masked out around the head becomes air."""
    values[missing] = 0
    near, far = grid.spacing.min(), 5.0
    support = smooth(~missing, grid, far)
    gaps = missing & ndimage.binary_fill_holes(support > 0.55)
    total = smooth(values, grid, near)[gaps] + 1e-3 * smooth(values, grid, far)[gaps]
    weight = smooth(~missing, grid, near)[gaps] + 1e-3 * support[gaps]
    values[gaps] = (total + 1e-9) / (weight + 1e-9)  # The middle of a wide gap, out of all reach, becomes tissue.


def _silence_background(values: np.ndarray, grid: Grid) -> None:
    """MP2RAGE fills air and bone with noise as bright as tissue. It is told by being rough along every axis."""
    corners = np.stack([values[box] for box in product((slice(0, 8), slice(-8, None)), repeat=3)])
    noise = np.median(np.abs(np.diff(corners, axis=1)).mean(axis=(1, 2, 3)))
    if np.median(corners) < 0.25 or noise < 0.1:
        return
    roughness = np.full(grid.shape, np.inf, np.float32)
    for axis in range(3):
        curvature = np.abs(ndimage.correlate1d(values, [-0.5, 1, -0.5], axis=axis))
        np.minimum(roughness, smooth(curvature, grid, 0.8 * grid.spacing.min()), out=roughness)
    values *= ramp(roughness, 0.5 * float(noise), 0.375 * float(noise))


class AlignedScan(NamedTuple):
    """A scan on a grid in aligned space, with its voxels' true volume, and its noise over white matter's level."""

    values: np.ndarray
    grid: Grid
    voxel_ml: float
    noise: float
    stripped: bool


def inspect_scan(scan: ConditionedScan, to_scan: np.ndarray) -> AlignedScan:
    """Measure a scan's noise, and tell whether it has been skull-stripped.

    Parameters
    ----------
    scan
        From `condition`.
    to_scan
        The affine matrix from the template's millimetres to the scan's.

    Returns
    -------
    AlignedScan
        Around a stripped brain it has zeros, even where the scan had a floor of noise.
    """
    values, grid = scan.values, scan.grid.moved(np.linalg.inv(to_scan))
    scalp, white = (_level_of(kind, values, grid) for kind in (SOFT, WM))
    stripped = scalp < DARKEST_SCALP * white
    if stripped and scalp > 0:
        outer = resample(interior_prior(), PRIOR_GRID, grid) < 0.5
        values = values * ~(outer & (values < min(2.5 * scalp, DARKEST_SCALP * white)))
    return AlignedScan(values, grid, scan.grid.voxel_ml, _noise(values, grid), stripped)


def _level_of(kind: int, values: np.ndarray, grid: Grid) -> float:
    """A bright intensity, among those where the template has this class."""
    lattice = PRIOR_GRID.thinned(2)
    points = lattice.points_of(class_priors()[kind, ::2, ::2, ::2] > 0.5)
    found = sample(values, grid, points, outside=np.nan)
    found = found[np.isfinite(found)]
    return float(np.percentile(found, 80)) if found.size else 0.0


def _noise(values: np.ndarray, grid: Grid) -> float:
    """From the checkerboard pattern in cubes of eight voxels, of which smooth anatomy has none."""
    x, y, z = (size // 2 for size in values.shape)
    cubes = values[: 2 * x, : 2 * y, : 2 * z].reshape(x, 2, y, 2, z, 2).transpose(0, 2, 4, 1, 3, 5)
    white = resample(class_priors()[WM], PRIOR_GRID, grid.thinned(2))[:x, :y, :z] > 0.8
    corners = cubes[white].reshape(-1, 8)
    detail = corners @ CHECKERBOARD / (corners.mean(axis=1) + 1e-3)
    return float(SD_PER_MAD * np.median(np.abs(detail)))
