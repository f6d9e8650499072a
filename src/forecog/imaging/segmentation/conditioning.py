"""Making a raw scan fit to model: finite, non-negative, without spikes or a noisy background, and of unit scale."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging.segmentation.grid import Grid, ramp, smooth

SMALLEST_VIEW_MM = 80
LARGEST_VIEW_MM = 600
LARGEST_VOXEL_MM = 6


@dataclass(frozen=True, eq=False)
class ConditionedScan:
    """A conditioned scan, in which the brighter tissues are near 1."""

    values: np.ndarray
    grid: Grid


def condition(volume: np.ndarray, grid: Grid) -> ConditionedScan:
    _check_geometry(grid)
    values = np.array(volume, np.float32, order="C")
    missing = ~np.isfinite(values)
    dark, bright = _range(values[~missing] if missing.any() else values.ravel())
    values -= dark
    values /= bright - dark
    np.clip(values, 0, 2, out=values)
    if missing.any():
        _fill(values, missing, grid)
    _silence_background(values, grid)
    return ConditionedScan(values, grid)


def _check_geometry(grid: Grid) -> None:
    if len(grid.shape) != 3 or not np.isfinite(grid.affine).all() or grid.voxel_ml == 0:
        raise InputError("the image is not a volume with a usable voxel size. Give a 3-D T1-weighted scan.")
    view = grid.spacing * grid.shape
    if view.min() < SMALLEST_VIEW_MM or view.max() > LARGEST_VIEW_MM or grid.spacing.max() > LARGEST_VOXEL_MM:
        raise InputError(
            f"no head can be measured in a view of {_by(view)} mm with voxels of {_by(grid.spacing)} mm. Give a "
            f"whole-head scan with voxels of at most {LARGEST_VOXEL_MM} mm, and check the voxel size in its header."
        )


def _by(sizes: np.ndarray) -> str:
    return " x ".join(f"{size:.3g}" for size in sizes)


def _range(values: np.ndarray) -> tuple[float, float]:
    """The levels of no signal (below 0 only in a scan whose mean was taken off) and of bright tissue."""
    values = np.sort(values[:: 1 if values.size < 2e6 else 7])
    if values.size:
        low, high = values[values.size // 50], values[-1 - values.size // 200]
        signal = values[np.searchsorted(values, low + 0.15 * (high - low)) :]
        dark, bright = min(float(values[values.size // 5]), 0), float(signal[len(signal) * 9 // 10])
        if high > low and bright > dark:
            return dark, bright
    raise InputError("no head was found: the image is blank. Give a T1-weighted scan of the whole head.")


def _fill(values: np.ndarray, missing: np.ndarray, grid: Grid) -> None:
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
        bend = np.abs(ndimage.correlate1d(values, [-0.5, 1, -0.5], axis=axis))
        np.minimum(roughness, smooth(bend, grid, 0.8 * grid.spacing.min()), out=roughness)
    values *= ramp(roughness, 0.5 * float(noise), 0.375 * float(noise))
