"""Volumes, thickness and radiomics of a segmented scan.

The three tissues are measured in MNI space, as in the SPAN-AED paper. The warp would erase a region's atrophy, so
regions are measured at their true size and shape, on a grid that is only turned to the template's axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.method import Method
from forecog.imaging.segmentation import Segmentation
from forecog.radiomics import extract_features, feature_names

TISSUES = ("gm", "wm", "csf")
REGIONS = ("hippocampus", "ventricles", "entorhinal", "fusiform", "middle_temporal")
FIRST_VOLUMES = (*TISSUES, "icv", *REGIONS[:2], "whole_brain", *REGIONS[2:])
WHITE = 100.0
"""The median of white matter in a normalised scan."""
_TAIL_PERCENT = 0.5


@dataclass(frozen=True, eq=False)
class Normalised:
    """A scan and its tissues in MNI space. `white` is the intensity that became `WHITE`."""

    image: np.ndarray
    tissues: np.ndarray
    affine: np.ndarray
    white: float


def normalise(segmentation: Segmentation, method: Method) -> Normalised:
    """Warp a scan and its tissues to MNI space, and scale its intensities so that white matter is at `WHITE`."""
    white = float(np.nanmedian(segmentation.corrected[segmentation.tissues == TISSUES.index("wm") + 1]))
    step = method.voxel_size
    image = segmentation.to_mni(segmentation.corrected, step=step) * np.float32(WHITE / white)
    tissues = _likeliest(*segmentation.to_mni(segmentation.probabilities, step=step))
    return Normalised(image, tissues, templates.AFFINE @ np.diag([step, step, step, 1]), white)


def volumes(segmentation: Segmentation) -> dict[str, float]:
    return {f"{name}_ml": segmentation.volumes[name] for name in (*FIRST_VOLUMES, *segmentation.volumes)}


def thickness(segmentation: Segmentation) -> dict[str, float]:
    return {f"{name}_thickness_mm": millimetres for name, millimetres in segmentation.thickness.items()}


def tissue_radiomics(normalised: Normalised, method: Method) -> dict[str, float]:
    return radiomics(normalised.image, normalised.tissues, TISSUES, method)


def region_radiomics(segmentation: Segmentation, white: float, method: Method) -> dict[str, float]:
    """The radiomics of `REGIONS` at their true size. `white` is white matter's intensity in the corrected scan."""
    numbers = np.zeros(256, np.uint8)
    for number, region in enumerate(REGIONS, 1):
        numbers[list(templates.GROUPS[region])] = number
    regions = numbers[segmentation.regions]
    to_voxels, shape = _upright_grid(segmentation, regions, method.voxel_size)
    mask = ndimage.affine_transform(regions, to_voxels, output_shape=shape, order=0)
    inside = np.nonzero(mask)
    image = np.zeros(shape, np.float32)
    places = to_voxels[:3, :3] @ inside + to_voxels[:3, 3:]
    image[inside] = ndimage.map_coordinates(segmentation.corrected, places, order=1) * (WHITE / white)
    return radiomics(image, mask, REGIONS, method)


def _likeliest(grey: np.ndarray, white: np.ndarray, fluid: np.ndarray) -> np.ndarray:
    labels = 1 + (white > grey).view(np.uint8)
    labels[fluid > np.maximum(grey, white)] = 3
    return labels * (grey + white + fluid >= 0.5)


def _upright_grid(segmentation: Segmentation, mask: np.ndarray, voxel_size: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """A grid around `mask` on the template's axes and origin: its map to the scan's voxels, and its shape."""
    mni_to_world = np.linalg.inv(segmentation.transform.affine)
    left, _, right = np.linalg.svd(mni_to_world[:3, :3])
    mni_to_world[:3, :3] = left @ right * voxel_size
    to_voxels = np.linalg.inv(segmentation.affine) @ mni_to_world

    places = np.linalg.inv(to_voxels[:3, :3]) @ (np.nonzero(mask) - to_voxels[:3, 3:])
    margin = np.abs(np.linalg.inv(to_voxels[:3, :3])).sum(axis=1) / 2
    low, high = np.floor(places.min(axis=1) - margin), np.ceil(places.max(axis=1) + margin)
    to_voxels[:3, 3] += to_voxels[:3, :3] @ low
    return to_voxels, tuple((high - low + 1).astype(int))


def radiomics(image: np.ndarray, mask: np.ndarray, names: Sequence[str], method: Method) -> dict[str, float]:
    """The radiomics of the labels 1, 2... in a mask, named after `names`, as in `csf_glcm_Contrast`."""
    labels = range(1, len(names) + 1)
    table = extract_features(
        _without_tails(image, mask, labels),
        mask,
        spacing=(method.voxel_size,) * 3,
        labels=labels,
        bin_count=method.bin_count,
        threads=1,
    )
    features = feature_names()
    return {
        feature.replace("original", name, 1): value
        for name, row in zip(names, table[features].to_numpy(), strict=True)
        for feature, value in zip(features, row, strict=True)
    }


def _without_tails(image: np.ndarray, mask: np.ndarray, labels: Sequence[int]) -> np.ndarray:
    """Clip each region's extreme intensities, or one bright vessel would decide where all its grey levels lie."""
    clipped = image.copy()
    for label in labels:
        inside = np.flatnonzero(mask == label)
        values = image.take(inside)
        if (finite := values[np.isfinite(values)]).size:
            clipped.put(inside, values.clip(*np.percentile(finite, [_TAIL_PERCENT, 100 - _TAIL_PERCENT])))
    return clipped
