"""The geometry of a voxel grid, which all the regions on it share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec
from nibabel.orientations import io_orientation

from forecog.radiomics.cubes import CASES, cube_table


@dataclass(frozen=True)
class Lattice:
    """A grid of `shape` voxels, measured in mm.

    Attributes
    ----------
    axes, planes
        Column `k` of `axes` is one step along array axis `k`, and `planes[k]` is the nearest axis of the head.
    corner_volumes, corner_areas
        For each case of cube, its part of the mesh's volume and area, shared out among its inside corners.
    """

    shape: tuple[int, ...]
    axes: np.ndarray
    planes: list[int]
    voxel_volume: float
    corner_volumes: np.ndarray
    corner_areas: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], axes: np.ndarray) -> Lattice:
        planes = io_orientation(from_matvec(axes))[:, 0].astype(int).tolist()
        faces = np.cross(axes.T[[1, 2, 0]], axes.T[[2, 0, 1]])
        table = cube_table()
        areas = np.bincount(table.case_of_triangle, np.linalg.norm(table.vector_areas @ faces, axis=1), CASES)
        volume = abs(float(faces[0] @ axes[:, 0]))
        corners = np.maximum(np.bitwise_count(np.arange(CASES)), 1)
        return cls(shape, axes, planes, volume, table.volumes * volume / corners, areas / corners)
