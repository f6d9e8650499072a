"""Regular grids of voxels, and the filters that act on one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

Box = tuple[slice, ...]
BAND_ROWS = 32


@dataclass(frozen=True, eq=False)
class Grid:
    """A grid's shape and its voxel-to-millimetre matrix. Arrays on it may have leading axes of channels."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def spanning(cls, low: Sequence[float], high: Sequence[float], spacing: float) -> Grid:
        """An upright grid of cubes, centred on the box between two corners and covering it."""
        counts = np.ceil(np.subtract(high, low) / spacing).astype(int) + 1
        affine = np.diag([spacing, spacing, spacing, 1.0])
        affine[:3, 3] = (np.add(low, high) - (counts - 1) * spacing) / 2
        return cls(tuple(counts.tolist()), affine)

    @cached_property
    def spacing(self) -> np.ndarray:
        """The distance between voxels along each axis, in millimetres."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        """One voxel's volume."""
        return abs(float(np.linalg.det(self.affine))) / 1000

    def moved(self, matrix: np.ndarray) -> Grid:
        """The same voxels, placed in another space."""
        return Grid(self.shape, matrix @ self.affine)

    def cropped(self, box: Box) -> Grid:
        """The grid of `array[box]`."""
        shift = np.eye(4)
        shift[:3, 3] = [side.start for side in box]
        return Grid(tuple(side.stop - side.start for side in box), self.affine @ shift)

    def thinned(self, step: int) -> Grid:
        """The grid of `array[::step, ::step, ::step]`."""
        shape = tuple(math.ceil(size / step) for size in self.shape)
        return Grid(shape, self.affine @ np.diag([step, step, step, 1]))

    def respaced(self, spacing: float) -> Grid:
        """A grid with the same centre and axes that covers this one."""
        centre = (np.array(self.shape) - 1) / 2
        lengths = 2 * centre * self.spacing
        counts = np.ceil(lengths / spacing - 1e-3).astype(int) + 1
        new_centre = (counts - 1) / 2

        new_to_old = np.diag([*(spacing / self.spacing), 1])
        new_to_old[:3, 3] = centre - new_centre * spacing / self.spacing
        return Grid(tuple(counts.tolist()), self.affine @ new_to_old)

    def points_of(self, mask: np.ndarray) -> np.ndarray:
        """Where a mask's voxels lie: (3, N)."""
        affine = self.affine.astype(np.float32)
        voxels = np.empty((3, np.count_nonzero(mask)), np.float32)
        for row, indices in zip(voxels, np.indices(self.shape, np.float32, sparse=True), strict=True):
            row[:] = np.broadcast_to(indices, self.shape)[mask]
        return affine[:3, :3] @ voxels + affine[:3, 3:]

    def box_around(self, points: np.ndarray, *, margin: float = 0) -> Box:
        """The voxels within `margin` millimetres of the box that holds some points (3, N)."""
        voxels = np.linalg.solve(self.affine[:3, :3], points - self.affine[:3, 3:])
        low = np.floor(voxels.min(axis=1) - margin / self.spacing)
        high = np.ceil(voxels.max(axis=1) + margin / self.spacing) + 1

        # The box stays within the grid, and has two voxels a side at least.
        low = np.clip(low, 0, np.array(self.shape) - 2)
        high = np.clip(high, low + 2, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def regrid(array: np.ndarray, source: Grid, target: Grid, *, blur: float = 0) -> np.ndarray:
    """Move an array to a grid with parallel axes: linearly, or through a Gaussian of `blur` millimetres' deviation."""
    change = np.linalg.solve(source.affine, target.affine)
    array = array.astype(np.float32, copy=False)
    # The axes that shrink go first, and the last axis, which is the slowest to work along, where the array is small.
    growing = math.prod(target.shape) > math.prod(source.shape)
    for axis in (2, 1, 0) if growing else (0, 1, 2):
        step, start = change[axis, axis], change[axis, 3]
        bands = _bands(start, step, target.shape[axis], source.shape[axis], blur / source.spacing[axis])
        array = _along_axis(array, array.ndim - 3 + axis, bands)
    return array


def smooth(array: np.ndarray, grid: Grid, blur: float) -> np.ndarray:
    """Blur an array by a Gaussian whose standard deviation is `blur` millimetres."""
    return regrid(array, grid, grid, blur=blur)


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each of the last three axes by its own matrix, which is far quicker than filtering line by line."""
    first, second, third = matrices
    *channels, rows, columns, layers = array.shape
    array = first @ array.astype(np.float32, copy=False).reshape(-1, rows, columns * layers)
    array = second @ array.reshape(-1, columns, layers)
    return (array.reshape(-1, layers) @ third.T).reshape(*channels, len(first), len(second), len(third))


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """0 up to `zero` and 1 from `one`, whichever is the greater, and linear between."""
    return np.clip((values - zero) / (one - zero), 0, 1)


class _Band(NamedTuple):
    """Some rows of a matrix, cut down to the columns in which they are not 0."""

    rows: slice
    columns: slice
    weights: np.ndarray


def _along_axis(array: np.ndarray, axis: int, bands: tuple[_Band, ...]) -> np.ndarray:
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    lines = array.reshape(math.prod(before), array.shape[axis], -1)
    result = np.empty((len(lines), bands[-1].rows.stop, lines.shape[2]), np.float32)
    for rows, columns, weights in bands:
        if after:
            np.matmul(weights, lines[:, columns], out=result[:, rows])
        else:
            np.matmul(lines[:, columns, 0], weights.T, out=result[:, rows, 0])
    return result.reshape(*before, -1, *after)


@lru_cache(maxsize=64)
def _bands(start: float, step: float, count: int, size: int, blur: float) -> tuple[_Band, ...]:
    """The matrix that reads `size` voxels at `count` evenly spaced places."""
    matrix, bands = _weights(start + step * np.arange(count), size, blur), []
    for first in range(0, count, BAND_ROWS):
        rows = slice(first, min(first + BAND_ROWS, count))
        used = np.flatnonzero(matrix[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1)
        bands.append(_Band(rows, columns, matrix[rows, columns].copy()))
    return tuple(bands)


def _weights(positions: np.ndarray, count: int, blur: float) -> np.ndarray:
    """Each position's weights over `count` voxels. Positions past the ends take the end's value."""
    distance = np.abs(np.arange(count) - np.clip(positions, 0, count - 1)[:, None])
    if blur > 0.4:  # Linear interpolation blurs by this much, and a narrower Gaussian would miss voxels.
        weights = np.exp(-0.5 * (distance / blur) ** 2) * (distance < 4 * blur)
    else:
        weights = np.maximum(1 - distance, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
