"""The longest distances between vertices of a region's mesh: in space, and within the planes across each axis.

Both ends of a diameter are corners of the convex hull. So only the first and last vertex of each line are kept, and
of those only the corners of each plane's hull. Coordinates count half voxels, which makes those tests exact.
"""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.region import Region

_NO_VERTEX = -(2**20)


def diameters(region: Region) -> tuple[float, list[float]]:
    """In mm: the diameter in space, and the longest within any plane across each of the three array axes."""
    x_side, y_side, z_side = (2 * side for side in region.box)
    z_ends = np.full((2, x_side, y_side), _NO_VERTEX, np.int32)
    y_ends = np.full((2, z_side, x_side), _NO_VERTEX, np.int32)
    _find_ends(region.cells, region.blocks.inside, region.box[1], region.box[2], z_ends, y_ends)
    half_steps = region.lattice.axes / 2
    across_x, x_corners = _longest_in_planes(z_ends, half_steps[:, [1, 2]])
    across_y, y_corners = _longest_in_planes(z_ends.transpose(0, 2, 1).copy(), half_steps[:, [0, 2]])
    across_z, _ = _longest_in_planes(y_ends, half_steps[:, [0, 1]])
    end, x, y = np.nonzero(x_corners & y_corners.transpose(0, 2, 1))
    points = half_steps @ np.array([x, y, z_ends[end, x, y] * (2 * end - 1)])
    return _longest_between(points, x.size), [across_x, across_y, across_z]


def _longest_in_planes(ends: np.ndarray, half_steps: np.ndarray) -> tuple[float, np.ndarray]:
    corners = np.zeros(ends.shape, np.bool_)
    rows = ends.shape[2]
    longest = _sweep_planes(ends, half_steps.copy(), corners, np.empty(rows, np.int64), np.empty((3, 2 * rows)))
    return longest, corners


@kernel(error_model="numpy")
def _find_ends(
    cells: np.ndarray, inside: np.ndarray, rows: int, columns: int, z_ends: np.ndarray, y_ends: np.ndarray
) -> None:
    """For each line along z, and each along y, its first vertex (negated) and its last."""
    faces = 1 << 4 | 1 << 10 | 1 << 12 | 1 << 14 | 1 << 16 | 1 << 22
    for voxel in range(cells.size):
        exposed = ~np.int64(inside[voxel]) & faces
        if not exposed:
            continue
        line = cells[voxel] // columns
        x0, y0, z0 = 2 * (line // rows), 2 * (line % rows), 2 * (cells[voxel] % columns)
        for dx, dy, dz in ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)):
            if exposed >> (13 + 9 * dx + 3 * dy + dz) & 1:
                x, y, z = x0 + dx, y0 + dy, z0 + dz
                z_ends[0, x, y], z_ends[1, x, y] = max(z_ends[0, x, y], -z), max(z_ends[1, x, y], z)
                y_ends[0, z, x], y_ends[1, z, x] = max(y_ends[0, z, x], -y), max(y_ends[1, z, x], y)


@kernel
def _sweep_planes(
    ends: np.ndarray, half_steps: np.ndarray, corners: np.ndarray, hull: np.ndarray, points: np.ndarray
) -> float:
    """Mark the corners of each plane's hull, and return the longest distance within any plane."""
    longest = 0.0
    for plane in range(ends.shape[1]):
        count = 0
        for end in range(2):
            heights = ends[end, plane]
            for corner in range(_upper_hull(heights, hull)):
                row = hull[corner]
                corners[end, plane, row] = True
                for axis in range(3):
                    points[axis, count] = half_steps[axis, 0] * row + half_steps[axis, 1] * heights[row] * (2 * end - 1)
                count += 1
        longest = max(longest, _longest_between(points, count))
    return longest


@kernel(inline="always")
def _upper_hull(heights: np.ndarray, hull: np.ndarray) -> int:
    """Andrew's monotone chain: put the rows of the corners in `hull`, and return their number."""
    size = 0
    for row in range(heights.size):
        if heights[row] == _NO_VERTEX:
            continue
        while size >= 2:
            base, middle = hull[size - 2], hull[size - 1]
            if (heights[middle] - heights[base]) * (row - base) > (heights[row] - heights[base]) * (middle - base):
                break
            size -= 1
        hull[size] = row
        size += 1
    return size


@kernel(fastmath=True)
def _longest_between(points: np.ndarray, count: int) -> float:
    longest = 0.0
    for i in range(count):
        for j in range(i):
            x, y, z = points[0, i] - points[0, j], points[1, i] - points[1, j], points[2, i] - points[2, j]
            longest = max(longest, x * x + y * y + z * z)
    return math.sqrt(longest)
