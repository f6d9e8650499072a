"""A voxel grid's geometry, and the marching-cubes table that gives a region's mesh on it.

A cube joins eight voxel centres, and the surface passes through the middle of each edge that has one end inside.
On each face, a line cuts off every group of adjacent inside corners. The two cubes that share a face draw the same
lines, so the mesh is closed. The lines join into loops, and each loop becomes a fan of triangles about its centre,
which favours no axis.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from nibabel.orientations import io_orientation

# Bit k of a case is set if CORNERS[k] is inside.
CORNERS = np.array(list(product((0, 1), repeat=3)))
CASES = 256

Edge = tuple[int, int]  # its inside corner, then its outside one


class CubeTable(NamedTuple):
    """Every case's triangles, wound anticlockwise seen from outside, and the volume that each case encloses."""

    case_of_triangle: np.ndarray
    triangles: np.ndarray
    vector_areas: np.ndarray
    volumes: np.ndarray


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


@cache
def cube_table() -> CubeTable:
    loops = [(case, loop) for case in range(CASES) for loop in _loops(case)]
    loop_of = np.repeat(np.arange(len(loops)), [len(loop) for _, loop in loops])
    case_of = np.array([case for case, _ in loops])[loop_of]
    sides = CORNERS[[side for _, loop in loops for side in pairwise([*loop, loop[0]])]].mean(axis=2)
    centres = np.stack([np.bincount(loop_of, along) for along in sides[:, 0].T], axis=1) / np.bincount(loop_of)[:, None]
    triangles = np.concatenate([centres[loop_of, None], sides], axis=1)
    areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    # The divergence theorem for the field (x, 0, 0), which leaves through the mesh and through the face at x = 1.
    volumes = np.bincount(case_of, areas[:, 0] * triangles[:, :, 0].mean(axis=1), CASES)
    return CubeTable(case_of, triangles, areas, volumes + [_face_area(case >> 4) for case in range(CASES)])


def _face_area(corners: int) -> float:
    """How much of a face is inside, given its four corners as bits."""
    return 1 / 4 if corners in (0b0110, 0b1001) else (0, 1 / 8, 1 / 2, 7 / 8, 1)[corners.bit_count()]


def _faces() -> Iterator[list[int]]:
    """The corners of each face, anticlockwise seen from outside the cube."""
    for across, u, v in ((4, 2, 1), (2, 1, 4), (1, 4, 2)):
        ring = [0, u, u + v, v]
        yield ring[::-1]
        yield [corner + across for corner in ring]


def _lines(case: int) -> Iterator[tuple[Edge, Edge]]:
    """Walking round each face, the edge by which a group of inside corners is entered and that by which it is left."""
    for ring in _faces():
        inside = [case >> corner & 1 for corner in ring]
        for first in range(4):
            if inside[first] and not inside[first - 1]:
                last = first
                while inside[(last + 1) % 4]:
                    last = (last + 1) % 4
                yield (ring[first], ring[first - 1]), (ring[last], ring[(last + 1) % 4])


def _loops(case: int) -> Iterator[list[Edge]]:
    following = dict(_lines(case))
    while following:
        loop = [next(iter(following))]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        yield loop
