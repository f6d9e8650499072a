"""What an aligned scan shows of how it was made: its noise, and whether it has been skull-stripped."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging.segmentation.conditioning import ConditionedScan
from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.priors import PRIOR_GRID, SOFT, WM, class_priors, interior_prior
from forecog.imaging.segmentation.sampling import resample, sample

# A scalp that is darker than this, over white matter, has been taken away.
DARKEST_SCALP = 0.15
CHECKERBOARD = np.array([1, -1, -1, 1, -1, 1, 1, -1]) / np.sqrt(8)
DEVIATIONS_A_MEDIAN = 1.4826


class AlignedScan(NamedTuple):
    """A scan on a grid in aligned space, with its voxels' true volume, and its noise over white matter's level."""

    values: np.ndarray
    grid: Grid
    voxel_ml: float
    noise: float
    stripped: bool


def inspect_scan(scan: ConditionedScan, to_scan: np.ndarray) -> AlignedScan:
    """Around a stripped brain the result has zeros, even where the scan had a floor of noise."""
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
    return float(DEVIATIONS_A_MEDIAN * np.median(np.abs(detail)))
