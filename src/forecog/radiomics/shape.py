"""Shape features: a region's mesh, its diameters and its principal axes."""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.cubes import CASES, cube_table
from forecog.radiomics.diameters import diameters
from forecog.radiomics.region import Gap, Region

_PLANES = ("Row", "Column", "Slice")  # sagittal, coronal, axial


def size_features(region: Region) -> dict[str, float]:
    volume, area = _mesh(region)
    longest, in_planes = diameters(region)
    return {
        "Maximum3DDiameter": longest,
        **{f"Maximum2DDiameter{_PLANES[plane]}": in_planes[axis] for axis, plane in enumerate(region.lattice.planes)},
        "MeshVolume": volume,
        "Sphericity": math.cbrt(36 * math.pi * volume**2) / area,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": region.cells.size * region.lattice.voxel_volume,
    }


def axis_features(region: Region) -> dict[str, float]:
    count = region.cells.size
    if count == 1:
        raise Gap("one voxel has no axes")
    # Python's integers are exact at any size, so a flat region has no thickness made of rounding.
    sums = np.array(_sum_coordinates(region.cells, region.box[1], region.box[2]), dtype=object)
    first, second = sums[:3], sums[3:].reshape(3, 3)
    covariance = ((count * second - np.outer(first, first)) / (count * (count - 1))).astype(float)
    variances = np.linalg.eigvalsh(region.lattice.axes @ covariance @ region.lattice.axes.T)
    least, minor, major = 4 * np.sqrt(np.where(variances > 1e-14 * variances[-1], variances, 0))
    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
    }


def _mesh(region: Region) -> tuple[float, float]:
    """The mesh's volume and area, from how often each case of cube occurs."""
    sightings = np.zeros(CASES, np.int64)
    _sight_cubes(region.blocks.inside, sightings)
    cubes = sightings / np.maximum(np.bitwise_count(np.arange(CASES)), 1)
    return cubes @ cube_table().volumes * region.lattice.voxel_volume, cubes @ region.lattice.case_areas


@kernel
def _sight_cubes(inside: np.ndarray, sightings: np.ndarray) -> None:
    """Count the eight cubes about each voxel, so a cube is seen once from each of its inside corners."""
    buried = 0
    for block in inside:
        if block == 2**27 - 1:
            buried += 1
            continue
        for first in (0, 1, 3, 4, 9, 10, 12, 13):
            bits = block >> first
            sightings[bits & 3 | bits >> 1 & 12 | bits >> 5 & 48 | bits >> 6 & 192] += 1
    sightings[255] += 8 * buried


@kernel(error_model="numpy")
def _sum_coordinates(cells: np.ndarray, rows: int, columns: int) -> tuple[int, ...]:
    """The sums of the voxels' coordinates, then of their products."""
    x_sum = y_sum = z_sum = xx = xy = xz = yy = yz = zz = x = y = line_start = 0
    for cell in cells:
        if cell >= line_start + columns:
            line = cell // columns
            x, y, line_start = line // rows, line % rows, line * columns
        z = cell - line_start
        x_sum, y_sum, z_sum = x_sum + x, y_sum + y, z_sum + z
        xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
    return x_sum, y_sum, z_sum, xx, xy, xz, xy, yy, yz, xz, yz, zz
