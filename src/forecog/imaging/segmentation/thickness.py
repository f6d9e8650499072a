"""Cortical thickness, along rays that leave the white matter at right angles.

A ray starts where the intensity falls most steeply from white to grey matter. It ends at the CSF, at the darkest point
of a narrow sulcus, or halfway across a closed one. Intensities are on a scale on which CSF is 0 and grey matter is 1.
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

# Unsharp masking undoes the blur of a voxel's width and of interpolation, which wears down the gyri's thin white cores.
SHARPENING = 0.6
# Fat and vessels are dimmed to this multiple of white matter, or sharpening would darken the cortex beside them.
BRIGHTEST_WHITE = 1.1
# Just dark enough to end a ray.
BARRED_LEVEL = 0.45
# A first outline of the white matter lies this far from grey to white, so that it holds those thin cores too.
OUTLINE_LEVEL = 1 / 3
NORMAL_BLUR_MM = 1.2
# A ray is read at these distances from the outline. The white surface is sought within `SEARCH_STEPS` of it.
STEP_MM = 0.5
SEARCH_STEPS = 3
DISTANCES_MM = STEP_MM * np.arange(-SEARCH_STEPS, 17, dtype=np.float32)
# A ray takes the label that it meets at the first distance. It is dropped if it faces another structure at the second.
OWN_LABEL_MM, FACING_MM = 1, 5
# Where the cortex is over 3 mm thick, a point 2 mm out is far enough from both its surfaces to be pure grey matter.
THICK_MM, MID_CORTEX_MM = 3, 2
# A dip of this depth, between grey matter on both sides, is a narrow sulcus.
SULCUS_DEPTH = 0.25
FEWEST_RAYS = 20
RAYS_AT_A_TIME = 4096

LABEL_COUNT = len(templates.REGIONS) + 1
IS_CORTEX = np.isin(np.arange(256), templates.CEREBRAL_CORTEX)
IS_OTHER_STRUCTURE = ~IS_CORTEX & (np.arange(256) > 0)


class Cortex(NamedTuple):
    """By label: the thickness in millimetres, and the area of white surface, which is 0 where none was seen."""

    thickness: np.ndarray
    area: np.ndarray

    def mean_of(self, labels: list[int]) -> float:
        """The thickness of some regions together, weighted by their areas."""
        area = self.area[labels]
        return float(self.thickness[labels] @ area / area.sum()) if area.any() else np.nan


class Rays(NamedTuple):
    """Points on the white matter's outline (3, N), their outward normals (3, N), their areas and their regions."""

    origins: np.ndarray
    normals: np.ndarray
    areas: np.ndarray
    labels: np.ndarray


def measure_cortex(filled: np.ndarray, tissues: Tissues, regions: np.ndarray, grid: Grid) -> Cortex:
    """Measure the thickness of each cortical region.

    A region's thickness is the interquartile mean of its rays' lengths, weighted by area. The mean of all rays would
    be too high, because some graze a bank or run along a sulcus from its floor.

    Parameters
    ----------
    filled
        The scan without its bias field or lesions.
    tissues
        Its tissues, and their intensities.
    regions
        Its CerebrA labels.
    grid
        Places the scan in its own millimetres, not the template's.

    Returns
    -------
    Cortex
        Each label's thickness and area.
    """
    white = float(tissues.levels.greyness(tissues.levels.wm))
    outline_level = 1 + OUTLINE_LEVEL * (white - 1)
    image = _cortical_image(filled, white, tissues, regions, grid)

    rays = _rays_from_outline(image, white, outline_level, regions, grid)
    profiles = _profiles_along(rays, image, grid)

    pial = np.empty(len(profiles), np.float32)
    _find_pial_surface(profiles, outline_level, pial)
    grey = _regional_grey_level(profiles, pial, rays.labels)
    lengths = pial - _find_white_surface(profiles, grey)
    return _summarise(lengths, rays)


def _cortical_image(filled: np.ndarray, white: float, tissues: Tissues, regions: np.ndarray, grid: Grid) -> np.ndarray:
    """The sharpened scan, darkened wherever a ray must neither start nor go: dura, marrow and other grey structures."""
    image = tissues.levels.greyness(filled)
    np.minimum(image, BRIGHTEST_WHITE * white, out=image)
    barred = tissues.probabilities[GM] + tissues.probabilities[WM] < 0.02
    barred |= IS_OTHER_STRUCTURE[regions] & tissues.mask(GM)

    np.minimum(image, BARRED_LEVEL, out=image, where=barred)
    image += SHARPENING * (image - smooth(image, grid, float(grid.spacing.mean())))
    np.minimum(image, BARRED_LEVEL, out=image, where=barred)
    return image


def _rays_from_outline(image: np.ndarray, white: float, level: float, regions: np.ndarray, grid: Grid) -> Rays:
    """One ray from every voxel face that the outline crosses, if it leads into the cortex.

    Cortex that faces the cerebellum has the tentorium against it, which is as bright as grey matter. Its outer surface
    cannot be seen, so its rays are dropped.
    """
    origins, faces = _crossings(image - level, grid)
    whiteness = smooth(ramp(image, 1, white), grid, NORMAL_BLUR_MM)
    normals = _downhill(whiteness, grid, origins)
    areas = (faces * normals).sum(axis=0)

    labels = sample_labels(regions, grid, origins + OWN_LABEL_MM * normals)
    facing = sample_labels(regions, grid, origins + FACING_MM * normals)
    kept = IS_CORTEX[labels] & ~IS_OTHER_STRUCTURE[facing] & (areas > 0)
    return Rays(origins[:, kept], normals[:, kept], areas[kept], labels[kept])


def _crossings(field: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Where a field is 0 between two voxels (3, N), and the area vector of their shared face, pointing downhill."""
    axes, origin = grid.affine[:3, :3], grid.affine[:3, 3:]
    face_vectors = np.linalg.inv(axes) * abs(np.linalg.det(axes))
    positive = field > 0
    points, faces = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)[:, :, None]):
        changes = np.diff(positive, axis=axis)
        voxels = np.array(np.unravel_index(np.flatnonzero(changes), changes.shape))
        here, there = field[*voxels], field[*(voxels + step)]
        fraction = here / (here - there)
        points.append(axes @ (voxels + step * fraction) + origin)
        faces.append(np.outer(face_vectors[axis], np.sign(here - there)))
    return np.hstack(points, dtype=np.float32), np.hstack(faces, dtype=np.float32)


def _downhill(field: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Unit vectors (3, N) against the field's gradient."""
    offsets = np.diag(np.full(3, grid.spacing.mean() / 2, np.float32))[:, :, None]
    slopes = np.array([sample(field, grid, points - each) - sample(field, grid, points + each) for each in offsets])
    return slopes / (np.linalg.norm(slopes, axis=0) + 1e-12)


def _profiles_along(rays: Rays, image: np.ndarray, grid: Grid) -> np.ndarray:
    """The image at each of `DISTANCES_MM`: (rays, distances)."""
    profiles = np.empty((len(rays.labels), len(DISTANCES_MM)), np.float32)
    for first in range(0, len(profiles), RAYS_AT_A_TIME):
        some = slice(first, first + RAYS_AT_A_TIME)
        points = rays.origins[:, None, some] + rays.normals[:, None, some] * DISTANCES_MM[:, None]
        profiles[some] = sample(image, grid, points.reshape(3, -1)).reshape(len(DISTANCES_MM), -1).T
    return profiles


@kernel(error_model="numpy")
def _find_pial_surface(profiles: np.ndarray, outline_level: float, distances: np.ndarray) -> None:
    """How far each ray goes from the outline, in millimetres. One that never ends is given half its length.

    The area under a profile, capped at 1, is the length of grey matter passed, without any CSF that is blended in.
    """
    steps = profiles.shape[1] - SEARCH_STEPS - 1
    for ray in range(len(profiles)):
        before = darkest = outline_level
        grey_passed = grey_to_darkest = 0.0
        end = steps / 2
        for step in range(steps):
            now = profiles[ray, SEARCH_STEPS + 1 + step]
            if now < 0.5:  # CSF.
                end = step + (before - 0.5) / (before - now)
                break
            if darkest + SULCUS_DEPTH < min(now, 1):  # A narrow sulcus has been crossed.
                end = grey_to_darkest
                break
            if now > outline_level > before:  # The other bank's white matter.
                end = (grey_passed + (outline_level - before) / (now - before)) / 2
                break
            grey_passed += (min(before, 1) + min(now, 1)) / 2
            if now < darkest:
                darkest, grey_to_darkest = now, grey_passed
            before = now
        distances[ray] = STEP_MM * end


def _regional_grey_level(profiles: np.ndarray, pial: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each ray, the intensity of its region's cortex, which varies with myelin and with age.

    A region with too few thick places to show it keeps the whole brain's level, which is 1.
    """
    thick = pial > THICK_MM
    mid_cortex = profiles[thick, SEARCH_STEPS + round(MID_CORTEX_MM / STEP_MM)]
    totals = np.bincount(labels[thick], mid_cortex, LABEL_COUNT)
    counts = np.bincount(labels[thick], minlength=LABEL_COUNT)
    levels = (totals + FEWEST_RAYS) / (counts + FEWEST_RAYS)
    return levels.astype(np.float32)[labels]


def _find_white_surface(profiles: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The distance from the outline to the steepest fall, as the centroid of the slope's fourth power.

    The fall is counted only down to the cortex's own level. Otherwise, in thin cortex, the fall to CSF would win.
    """
    window = slice(0, 2 * SEARCH_STEPS + 1)
    above_grey = np.maximum(profiles[:, window], grey[:, None])
    falls = np.maximum(-np.diff(above_grey, axis=1), 0)
    weights = np.square(np.square(falls)) + 1e-20
    midpoints = DISTANCES_MM[window][1:] - STEP_MM / 2
    return weights @ midpoints / weights.sum(axis=1)


def _summarise(lengths: np.ndarray, rays: Rays) -> Cortex:
    cortex = Cortex(np.zeros(LABEL_COUNT), np.zeros(LABEL_COUNT))
    for label in np.flatnonzero(np.bincount(rays.labels) >= FEWEST_RAYS):
        own = np.flatnonzero(rays.labels == label)
        own = own[np.argsort(lengths[own])]
        cortex.area[label] = rays.areas[own].sum()
        quantiles = np.cumsum(rays.areas[own], dtype=float) / cortex.area[label]
        weights = np.diff(np.clip(quantiles, 0.25, 0.75), prepend=0.25)
        cortex.thickness[label] = np.average(lengths[own], weights=weights)
    return cortex
