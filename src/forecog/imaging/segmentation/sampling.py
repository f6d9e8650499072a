"""Reading an array between its voxels."""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid
from forecog.jit import kernel

_NO_SHIFT = np.zeros((3, 0, 0, 0), np.float32)


def resample(
    array: np.ndarray, source: Grid, target: Grid, *, shift: np.ndarray = _NO_SHIFT, outside: float | None = None
) -> np.ndarray:
    """Interpolate linearly at each of `target`'s voxels, moved by `shift` (3, X, Y, Z) millimetres.

    Past the array's edge the result is `outside`, or by default the edge's value.
    """
    channels = _as_channels(array)
    result = np.empty((len(channels), *target.shape), np.float32)
    _resample(channels, *_matrices(source, target), shift, outside is not None, np.float32(outside or 0), result)
    return result.reshape(*array.shape[:-3], *target.shape)


def resample_labels(labels: np.ndarray, source: Grid, target: Grid, *, shift: np.ndarray) -> np.ndarray:
    """Like `resample`, but take the nearest voxel of a uint8 array, and 0 past its edge."""
    result = np.zeros(target.shape, np.uint8)
    _resample_labels(np.require(labels, np.uint8, ["C", "W"]), *_matrices(source, target), shift, result)
    return result


def sample(array: np.ndarray, source: Grid, points: np.ndarray, *, outside: float | None = None) -> np.ndarray:
    """Interpolate linearly at points (3, N), given in millimetres."""
    origin, shift = _as_shifts(points)
    return resample(array, source, origin, shift=shift, outside=outside)[..., 0, 0, :]


def sample_labels(labels: np.ndarray, source: Grid, points: np.ndarray) -> np.ndarray:
    """The nearest voxel to each of some points (3, N), and 0 past the array's edge."""
    origin, shift = _as_shifts(points)
    return resample_labels(labels, source, origin, shift=shift)[0, 0]


def _as_shifts(points: np.ndarray) -> tuple[Grid, np.ndarray]:
    """A row of voxels that all lie at the origin, and the shifts that take them to the points."""
    origin = Grid((1, 1, points.shape[1]), np.diag([0.0, 0, 0, 1]))
    return origin, np.ascontiguousarray(points, np.float32).reshape(3, *origin.shape)


def _as_channels(array: np.ndarray) -> np.ndarray:
    return np.require(array, np.float32, ["C", "W"]).reshape(-1, *array.shape[-3:])


def _matrices(source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray]:
    """From `target`'s voxels, and from millimetres, to `source`'s voxels."""
    inverse = np.linalg.inv(source.affine)
    return (inverse @ target.affine).astype(np.float32), inverse.astype(np.float32)


@kernel(fastmath={"contract"})
def _locate_row(matrix: np.ndarray, inverse: np.ndarray, shift: np.ndarray, i: int, j: int, row: np.ndarray) -> None:
    """Where the voxels [i, j, :] of the target lie in the source: ``matrix @ voxel + inverse @ shift``."""
    for axis in range(3):
        start = matrix[axis, 0] * np.float32(i) + matrix[axis, 1] * np.float32(j) + matrix[axis, 3]
        step, a, b, c = matrix[axis, 2], inverse[axis, 0], inverse[axis, 1], inverse[axis, 2]
        for k in range(row.shape[1]):
            row[axis, k] = start + step * np.float32(k)
        for k in range(shift.shape[3]):
            row[axis, k] += a * shift[0, i, j, k] + b * shift[1, i, j, k] + c * shift[2, i, j, k]


@kernel(fastmath={"contract"})
def _resample(
    array: np.ndarray,
    matrix: np.ndarray,
    inverse: np.ndarray,
    shift: np.ndarray,
    bounded: bool,
    outside: np.float32,
    result: np.ndarray,
) -> None:
    """Trilinear interpolation, a row at a time in short, plain loops, which compile to vector instructions."""
    length = result.shape[3]
    row = np.empty((3, length), np.float32)
    corner = np.empty(length, np.uint32)
    beyond = np.empty(length, np.bool_)
    flat = array.reshape(len(array), -1)
    dx, dy, dz = np.uint64(array.shape[2] * array.shape[3]), np.uint64(array.shape[3]), np.uint64(1)
    for i in range(result.shape[1]):
        for j in range(result.shape[2]):
            _locate_row(matrix, inverse, shift, i, j, row)

            # Split each position into its cell's first corner, as an index into `flat`, and a fraction of the cell.
            for k in range(length):
                corner[k], beyond[k] = 0, False
            for axis in range(3):
                size = np.int32(array.shape[axis + 1])
                last, half = np.float32(size - 1), np.float32(0.5)
                for k in range(length):
                    position = min(max(row[axis, k], np.float32(0)), last)
                    below = np.int32(min(position, last - half))
                    beyond[k] |= abs(position - row[axis, k]) > half
                    corner[k] = corner[k] * size + below
                    row[axis, k] = position - np.float32(below)

            # Blend the cell's eight corners along z, then y, then x.
            for channel in range(len(array)):
                for k in range(length):
                    at, x, y, z = np.uint64(corner[k]), row[0, k], row[1, k], row[2, k]
                    a = flat[channel, at] + z * (flat[channel, at + dz] - flat[channel, at])
                    b = flat[channel, at + dy] + z * (flat[channel, at + dy + dz] - flat[channel, at + dy])
                    at += dx
                    c = flat[channel, at] + z * (flat[channel, at + dz] - flat[channel, at])
                    d = flat[channel, at + dy] + z * (flat[channel, at + dy + dz] - flat[channel, at + dy])
                    near, far = a + y * (b - a), c + y * (d - c)
                    result[channel, i, j, k] = outside if bounded and beyond[k] else near + x * (far - near)


@kernel
def _resample_labels(
    labels: np.ndarray, matrix: np.ndarray, inverse: np.ndarray, shift: np.ndarray, result: np.ndarray
) -> None:
    row = np.empty((3, result.shape[2]), np.float32)
    for i in range(result.shape[0]):
        for j in range(result.shape[1]):
            _locate_row(matrix, inverse, shift, i, j, row)
            for k in range(result.shape[2]):
                x, y, z = row[0, k] + 0.5, row[1, k] + 0.5, row[2, k] + 0.5
                if 0 <= x < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= z < labels.shape[2]:
                    result[i, j, k] = labels[int(x), int(y), int(z)]
