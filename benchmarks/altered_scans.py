"""Scans with a known truth, for the segmentation's benchmark and tests.

Real scans are given lesions or noise, or are stripped. A synthetic head is given a cortex of one thickness.
"""

from __future__ import annotations

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import ndimage
from scipy.spatial import KDTree

from forecog.imaging import templates
from forecog.imaging.segmentation import Segmentation

LESION_MARGIN_MM = 2.1
BLUR_MM = 0.5


def with_lesions(volume: np.ndarray, found: Segmentation, *, ml: float, seed: int = 0) -> np.ndarray:
    """Patches of white matter, mostly around the ventricles, made as dark as the grey matter."""
    spacing = voxel_sizes(found.affine)
    white = (found.tissues == 2) & (found.regions == 0) & ~found.lesions
    ventricles = np.isin(found.regions, templates.labels_named("lateral ventricle"))
    from_ventricles = ndimage.distance_transform_edt(~ventricles, sampling=spacing)
    depth = ndimage.distance_transform_edt(white | (from_ventricles < 1.1), sampling=spacing)
    allowed = white & (depth > LESION_MARGIN_MM) & (from_ventricles > 1.1)

    patches = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(volume.shape), 4 / spacing)
    liability = np.where(allowed, 5 * patches / patches.std() - from_ventricles, -np.inf)
    count = round(1000 * ml / spacing.prod())
    lesions = liability >= np.partition(liability, -count, axis=None)[-count]

    darkening = 1 - _median_of(found, 1) / _median_of(found, 2)
    return volume * (1 - darkening * ndimage.gaussian_filter(lesions.astype(np.float32), 0.7 / spacing))


def with_noise(volume: np.ndarray, found: Segmentation, *, share: float, seed: int = 0) -> np.ndarray:
    """Rician noise, whose deviation is a share of white matter's intensity."""
    draws = np.random.default_rng(seed).standard_normal((2, *volume.shape), np.float32)
    real, imaginary = share * _median_of(found, 2) * draws
    return np.hypot(volume + real, imaginary)


def tightly_stripped(volume: np.ndarray, found: Segmentation) -> np.ndarray:
    """Cut 2 mm outside the brain's envelope, which takes away the outer CSF."""
    spacing = voxel_sizes(found.affine)
    grown = ndimage.distance_transform_edt(~np.isin(found.tissues, (1, 2)), sampling=spacing) <= 6
    return volume * ndimage.binary_fill_holes(ndimage.distance_transform_edt(grown, sampling=spacing) > 4.1)


def head_with_cortex(thickness_mm: float, *, noise: float = 0.02, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A synthetic 1 mm head and its affine: the template, with its white matter pared and wrapped in an even cortex.

    The paring opens most sulci, so that their banks have room for the whole thickness.
    """
    atlas, inside = templates.cerebra(), templates.intracranial()
    cortex = np.isin(atlas, templates.CEREBRAL_CORTEX)
    kept = ndimage.binary_dilation((atlas > 0) & ~cortex, iterations=2) & ~cortex
    white = (templates.tissues()[1] > 127) & ~kept
    core = ndimage.gaussian_filter((white | kept).astype(np.float32), 1.5)
    height = _height_above(core, 0.55) * ~kept

    csf, gm, wm = 60, 155, 223
    brain = csf + (gm - csf) * np.clip(thickness_mm - height + 0.5, 0, 1) + (wm - gm) * np.clip(0.5 - height, 0, 1)
    volume = np.where(inside & ~kept, brain, templates.t1()).astype(np.float32)
    volume = ndimage.gaussian_filter(volume, BLUR_MM)
    draws = noise * wm * np.random.default_rng(seed).standard_normal((2, *volume.shape), np.float32)
    return np.hypot(volume + draws[0], draws[1]), templates.AFFINE


def _height_above(field: np.ndarray, level: float) -> np.ndarray:
    """Voxels from the surface on which a smooth field falls to a level, to a fraction of a voxel. -1 under it."""
    under = field > level
    skin = under & ~ndimage.binary_erosion(under)
    slope = np.array(np.gradient(field))[:, skin]
    surface = np.array(np.nonzero(skin)) - (field[skin] - level) * slope / np.maximum((slope**2).sum(axis=0), 0.01)
    near = (ndimage.distance_transform_edt(~skin) < 6) & ~(under & ~skin)
    heights = np.where(under, np.float32(-1), np.float32(6))
    heights[near] = KDTree(surface.T).query(np.argwhere(near))[0]
    heights[skin] *= -1
    return heights


def _median_of(found: Segmentation, tissue: int) -> float:
    return float(np.nanmedian(found.corrected[found.tissues == tissue]))
