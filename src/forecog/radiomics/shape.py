"""Shape features: a region's mesh, its diameters and its principal axes."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from forecog.jit import loop, subroutine
from forecog.radiomics.mesh import CASES
from forecog.radiomics.roi import ROI, UndefinedFeature

_PLANES = ("Row", "Column", "Slice")  # sagittal, coronal, axial

Step = tuple[float, ...]

_NO_VERTEX = -(2**20)
# The bits of `ROI.inside` for the six neighbours that share a face.
_FACES = sum(1 << 13 + step for step in (-9, -3, -1, 1, 3, 9))


def size_features(region: ROI) -> dict[str, float]:
    """The features of a region's marching-cubes mesh, and its volume in voxels.

    Sphericity is (36 pi volume^2)^(1/3) / area, which is 1 for a sphere.
    """
    case_counts = np.zeros(CASES, np.int64)
    _count_cubes(region.inside, case_counts)
    volume, area = float(case_counts @ region.lattice.corner_volumes), float(case_counts @ region.lattice.corner_areas)
    longest, in_planes = diameters(region)
    return {
        "Maximum3DDiameter": longest,
        **{f"Maximum2DDiameter{_PLANES[plane]}": in_planes[axis] for axis, plane in enumerate(region.lattice.planes)},
        "MeshVolume": volume,
        "Sphericity": math.cbrt(36 * math.pi * volume**2) / area,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": region.size * region.lattice.voxel_volume,
    }


def axis_features(region: ROI) -> dict[str, float]:
    """The features of a region's principal axes.

    An axis is 4 sqrt(eigenvalue) long, where the eigenvalues are those of the covariance of the voxels' positions.
    """
    count = region.size
    if count == 1:
        raise UndefinedFeature("one voxel has no axes")
    # Python's integers are exact at any size, so a flat region has no thickness made of rounding.
    *firsts, seconds = _sum_coordinates(region.cells, region.box[1], region.box[2])
    scatter = [count * both - one * other for both, (one, other) in zip(seconds, product(firsts, firsts), strict=True)]
    axes = region.lattice.axes
    variances = np.linalg.eigvalsh(np.einsum("ij,jk,lk", axes, np.array(scatter, float).reshape(3, 3), axes)).tolist()
    least, minor, major = (
        4 * math.sqrt(variance / (count * (count - 1))) if variance > 1e-14 * variances[-1] else 0.0
        for variance in variances
    )
    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
    }


@loop()
def _count_cubes(inside: np.ndarray, case_counts: np.ndarray) -> None:
    """Count each case among the eight cubes about each voxel, which has one corner's share of their mesh."""
    interior = 0
    for block in inside:
        if block == 2**27 - 1:
            interior += 1
            continue
        for first in (0, 1, 3, 4, 9, 10, 12, 13):
            bits = block >> first
            case_counts[bits & 3 | bits >> 1 & 12 | bits >> 5 & 48 | bits >> 6 & 192] += 1
    case_counts[255] += 8 * interior


@loop()
def _sum_coordinates(cells: np.ndarray, rows: int, columns: int) -> tuple[int, int, int, tuple[int, ...]]:
    """The sums of the voxels' coordinates, then of their products."""
    x_sum = y_sum = z_sum = xx = xy = xz = yy = yz = zz = x = y = line_start = 0
    for cell in cells:
        if cell >= line_start + columns:
            line = cell // columns
            x, y, line_start = line // rows, line % rows, line * columns
        z = cell - line_start
        x_sum, y_sum, z_sum = x_sum + x, y_sum + y, z_sum + z
        xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
    return x_sum, y_sum, z_sum, (xx, xy, xz, xy, yy, yz, xz, yz, zz)


def diameters(region: ROI) -> tuple[float, list[float]]:
    """The longest distances, in mm, between a mesh's vertices: in space, and within the planes across each axis.

    Both ends of a diameter are corners of the convex hull. So only the first and last vertex of each line are kept, and
    of those only the corners of each plane's hull. Coordinates count half voxels, which makes those tests exact.
    """
    slices, rows, columns = region.box
    z_ends = np.full((2 * slices, 2 * rows, 2), _NO_VERTEX, np.int32)
    y_ends = np.full((2 * columns, 2 * slices, 2), _NO_VERTEX, np.int32)
    _find_ends(region.cells, region.inside, rows, columns, z_ends, y_ends)

    x, y, z = map(tuple, (region.lattice.axes.T / 2).tolist())
    corners, hull = np.empty((max(z_ends.size, y_ends.size), 3)), np.empty(2 * max(region.box), np.int64)
    far = np.empty((3, 2 * hull.size))
    across_z, _ = _sweep_planes(y_ends, 0, (z, x, y), corners, hull, far)
    across_y, _ = _sweep_planes(z_ends, 1, (y, x, z), corners, hull, far)
    across_x, count = _sweep_planes(z_ends, 0, (x, y, z), corners, hull, far)
    in_planes = [across_x, across_y, across_z]
    return _longest_between(corners[:count], max(in_planes), np.empty((3, count))), in_planes


@loop()
def _find_ends(
    cells: np.ndarray, inside: np.ndarray, rows: int, columns: int, z_ends: np.ndarray, y_ends: np.ndarray
) -> None:
    """For each line along z, and each along y, note its first vertex (negated) and its last."""
    x0 = y0 = line_start = 0
    for voxel in range(cells.size):
        if inside[voxel] & _FACES == _FACES:
            continue
        if cells[voxel] >= line_start + columns:
            line = cells[voxel] // columns
            x0, y0, line_start = 2 * (line // rows), 2 * (line % rows), line * columns
        z0 = 2 * (cells[voxel] - line_start)
        for dx, dy, dz in ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)):
            # A face with no vertex is written too, out of reach: a branch here would be guessed wrong too often.
            hidden = (inside[voxel] >> (13 + 9 * dx + 3 * dy + dz) & 1) * 2 * _NO_VERTEX
            x, y, z = np.uint64(x0 + dx), np.uint64(y0 + dy), np.uint64(z0 + dz)
            z_ends[x, y, 0] = max(z_ends[x, y, 0], hidden - z0 - dz)
            z_ends[x, y, 1] = max(z_ends[x, y, 1], hidden + z0 + dz)
            y_ends[z, x, 0] = max(y_ends[z, x, 0], hidden - y0 - dy)
            y_ends[z, x, 1] = max(y_ends[z, x, 1], hidden + y0 + dy)


@loop()
def _sweep_planes(
    ends: np.ndarray, across: int, steps: tuple[Step, ...], corners: np.ndarray, hull: np.ndarray, far: np.ndarray
) -> tuple[float, int]:
    """Find each plane's hull. Returns the longest distance within a plane, and how many `corners` were listed.

    `steps` are the half steps in mm from plane to plane, from row to row, and along a row. The last two
    arrays are scratch space.
    """
    longest, count = 0.0, 0
    for plane in range(ends.shape[across]):
        first = count
        for end in range(2):
            heights = ends[:, plane, end] if across else ends[plane, :, end]
            for corner in range(_upper_hull(heights, hull)):
                row = hull[corner]
                height = heights[row] * (2 * end - 1)
                for axis in range(3):
                    corners[count, axis] = steps[0][axis] * plane + steps[1][axis] * row + steps[2][axis] * height
                count += 1
        longest = _longest_between(corners[first:count], longest, far)
    return longest, count


@subroutine()
def _upper_hull(heights: np.ndarray, hull: np.ndarray) -> int:
    """Andrew's monotone chain: put the rows of the corners in `hull`, and return their number."""
    bulges = 0
    two_back, one_back, here, one_on = heights[0], heights[0], heights[1], heights[2]
    for row in range(1, heights.size - 2):  # Only a row that stands above its neighbours can be a corner.
        two_on = heights[np.uint64(row + 2)]
        hull[np.uint64(bulges)] = row
        bulges += 2 * here > max(one_back + one_on, two_back + two_on)
        two_back, one_back, here, one_on = one_back, here, one_on, two_on
    size = 0
    for bulge in range(bulges):
        row = hull[bulge]
        while size >= 2:
            base, middle = hull[size - 2], hull[size - 1]
            if (heights[middle] - heights[base]) * (row - base) > (heights[row] - heights[base]) * (middle - base):
                break
            size -= 1
        hull[size] = row
        size += 1
    return size


@loop(fastmath=True)
def _longest_between(points: np.ndarray, known: float, far: np.ndarray) -> float:
    """The longest distance between two points if that exceeds `known`, else `known`. `far` is scratch space."""
    x_low = y_low = z_low = 1e300
    x_high = y_high = z_high = -1e300
    for i in range(len(points)):
        x_low, y_low, z_low = min(x_low, points[i, 0]), min(y_low, points[i, 1]), min(z_low, points[i, 2])
        x_high, y_high, z_high = max(x_high, points[i, 0]), max(y_high, points[i, 1]), max(z_high, points[i, 2])
    x_middle, y_middle, z_middle = (x_low + x_high) / 2, (y_low + y_high) / 2, (z_low + z_high) / 2
    radius = 0.0
    for i in range(len(points)):
        x, y, z = points[i, 0] - x_middle, points[i, 1] - y_middle, points[i, 2] - z_middle
        radius = max(radius, x * x + y * y + z * z)
    # All the points lie in a ball, so one that is near its centre is not far from any other.
    too_central = max(known - math.sqrt(radius), 0.0) ** 2
    longest, kept = known * known, 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - x_middle, points[i, 1] - y_middle, points[i, 2] - z_middle
        if x * x + y * y + z * z >= too_central:
            for j in range(kept):
                square = (x - far[0, j]) ** 2 + (y - far[1, j]) ** 2 + (z - far[2, j]) ** 2
                longest = square if square > longest else longest
            far[0, kept], far[1, kept], far[2, kept] = x, y, z
            kept += 1
    return math.sqrt(longest)
