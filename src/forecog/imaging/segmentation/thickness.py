"""Cortical thickness, along rays that leave the white matter at right angles.

A ray starts where the intensity is halfway from white to grey matter, and ends where it is halfway
from grey matter to CSF. In a narrow sulcus it ends at the darkest point, less the CSF blended in. In a
closed one it meets the other bank's white matter, and half of its length is the thickness.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, smooth
from forecog.imaging.segmentation.priors import GM, WM
from forecog.imaging.segmentation.sampling import sample, sample_labels
from forecog.imaging.segmentation.tissues import Tissues
from forecog.jit import kernel

# Undoes the blur of a voxel's width and of interpolation, which wears down the gyri's thin white cores.
SHARPENING = 0.6
STEP_MM = 0.5
LONGEST_MM = 9
# A dip of this share of the way from grey matter to CSF is a narrow sulcus.
VALLEY = 0.12
RAYS_AT_A_TIME = 4096
NORMAL_BLUR_MM = 1.2
# A ray belongs to the region that it is in at this distance.
LABEL_AT_MM = 0.75
AREA_A_RAY_MM2 = 3
FEWEST_RAYS = 20
# Rays that graze a bank, or run along a sulcus from its floor, are too long, so the middle ones are used.
KEPT_QUANTILES = (0.25, 0.65)
IS_OTHER_REGION = ~np.isin(np.arange(256), (0, *templates.CEREBRAL_CORTEX))


class Cortex(NamedTuple):
    """By label: the thickness in millimetres, and the area of white surface, which is 0 where none was seen."""

    thickness: np.ndarray
    area: np.ndarray

    def mean_of(self, labels: list[int]) -> float:
        area = self.area[labels]
        return float(self.thickness[labels] @ area / area.sum()) if area.any() else np.nan


def measure_cortex(filled: np.ndarray, tissues: Tissues, regions: np.ndarray, grid: Grid) -> Cortex:
    """`filled` is the scan without its bias field or lesions. `grid` places it in the scan's own millimetres."""
    levels = tissues.levels
    sharpened = filled + SHARPENING * (filled - smooth(filled, grid, float(grid.spacing.mean())))
    greyness = (sharpened - levels.csf) / (levels.gm - levels.csf)
    white = (levels.wm - levels.csf) / (levels.gm - levels.csf)
    white_edge = (1 + white) / 2
    outside = tissues.probabilities[GM] + tissues.probabilities[WM] < 0.02
    outside |= IS_OTHER_REGION[regions] & tissues.mask(GM)
    np.minimum(greyness, 0.45, out=greyness, where=outside)  # No ray enters the dura, hippocampus or cerebellum.

    starts, faces = _crossings(greyness - white_edge, grid)
    normals = _downhill(smooth(ramp(greyness, 1, white), grid, NORMAL_BLUR_MM), grid, starts)
    labels = sample_labels(regions, grid, starts + LABEL_AT_MM * normals)
    areas = (faces * normals).sum(axis=0)
    cortical = np.isin(labels, templates.CEREBRAL_CORTEX) & (areas > 0)

    lengths = _trace(greyness, grid, starts[:, cortical], normals[:, cortical], white_edge)
    return _by_region(lengths, areas[cortical], labels[cortical])


def _crossings(field: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Where a field is 0 between two voxels (3, N), and the area vector of their face, pointing downhill."""
    axes = grid.affine[:3, :3]
    positive, points, faces = field > 0, [], []
    for axis, face in enumerate(np.linalg.inv(axes) * 1000 * grid.voxel_ml):
        stride = max(round(AREA_A_RAY_MM2 / float(np.linalg.norm(face))), 1)
        changes = np.diff(positive, axis=axis)
        voxels = np.array(np.unravel_index(np.flatnonzero(changes)[::stride], changes.shape))
        here = field[*voxels]
        there = field[*(voxels + np.eye(3, dtype=int)[:, [axis]])]
        points.append(axes @ voxels + axes[:, [axis]] * (here / (here - there)) + grid.affine[:3, 3:])
        faces.append(np.outer(stride * face, np.sign(here - there)))
    return np.hstack(points, dtype=np.float32), np.hstack(faces, dtype=np.float32)


def _downhill(field: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Unit vectors (3, N)."""
    offsets = np.diag(np.full(3, grid.spacing.mean() / 2, np.float32))[:, :, None]
    slopes = np.array([sample(field, grid, points - each) - sample(field, grid, points + each) for each in offsets])
    return slopes / (np.linalg.norm(slopes, axis=0) + 1e-12)


def _trace(greyness: np.ndarray, grid: Grid, starts: np.ndarray, normals: np.ndarray, white_edge: float) -> np.ndarray:
    """Each ray's thickness."""
    distances = np.arange(STEP_MM, LONGEST_MM, STEP_MM, dtype=np.float32)
    thickness = np.empty(starts.shape[1], np.float32)
    for first in range(0, len(thickness), RAYS_AT_A_TIME):
        rays = slice(first, first + RAYS_AT_A_TIME)
        points = starts[:, rays, None] + normals[:, rays, None] * distances
        profiles = sample(greyness, grid, points.reshape(3, -1)).reshape(-1, len(distances))
        _read_profiles(profiles, white_edge, thickness[rays])
    return STEP_MM * thickness


@kernel(error_model="numpy")
def _read_profiles(profiles: np.ndarray, white_edge: float, thickness: np.ndarray) -> None:
    """In steps. Along a profile CSF is 0 and grey matter 1, and `grey` is the area under it."""
    for ray in range(len(profiles)):
        before = lowest = white_edge
        grey = grey_to_lowest = 0.0
        found = profiles.shape[1] / 2
        for step in range(profiles.shape[1]):
            now = profiles[ray, step]
            if now < 0.5:
                found = step + (before - 0.5) / (before - now)
                break
            if now > white_edge > before:
                found = (grey + (white_edge - before) / (now - before)) / 2
                break
            if lowest + VALLEY < min(now, 1):
                found = grey_to_lowest
                break
            grey += (min(before, 1) + min(now, 1)) / 2
            if now < lowest:
                lowest, grey_to_lowest = now, grey
            before = now
        thickness[ray] = found


def _by_region(lengths: np.ndarray, areas: np.ndarray, labels: np.ndarray) -> Cortex:
    cortex = Cortex(*np.zeros((2, len(templates.REGIONS) + 1)))
    for label in np.flatnonzero(np.bincount(labels) >= FEWEST_RAYS):
        own = np.flatnonzero(labels == label)
        own = own[np.argsort(lengths[own])]
        quantiles = np.cumsum(areas[own]) / areas[own].sum()
        weights = np.diff(np.clip(quantiles, *KEPT_QUANTILES), prepend=KEPT_QUANTILES[0])
        cortex.thickness[label] = np.average(lengths[own], weights=weights)
        cortex.area[label] = areas[own].sum()
    return cortex
