"""Shape features: a region's mesh, its diameters and its principal axes."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from forecog.jit import loop
from forecog.radiomics.diameters import diameters
from forecog.radiomics.mesh import CASES
from forecog.radiomics.roi import ROI, UndefinedFeature

_PLANES = ("Row", "Column", "Slice")  # sagittal, coronal, axial


def size_features(region: ROI) -> dict[str, float]:
    sightings = np.zeros(CASES, np.int64)
    _count_cubes(region.inside, sightings)
    volume, area = float(sightings @ region.lattice.corner_volumes), float(sightings @ region.lattice.corner_areas)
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
def _count_cubes(inside: np.ndarray, sightings: np.ndarray) -> None:
    """Count each case among the eight cubes about each voxel, which has one corner's share of their mesh."""
    buried = 0
    for block in inside:
        if block == 2**27 - 1:
            buried += 1
            continue
        for first in (0, 1, 3, 4, 9, 10, 12, 13):
            bits = block >> first
            sightings[bits & 3 | bits >> 1 & 12 | bits >> 5 & 48 | bits >> 6 & 192] += 1
    sightings[255] += 8 * buried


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
