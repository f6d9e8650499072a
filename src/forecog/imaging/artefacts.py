"""Signs of head motion and of gadolinium in a scan, as percentages."""

from __future__ import annotations

import numpy as np

from forecog.imaging import templates
from forecog.imaging.features import WHITE, Normalised
from forecog.imaging.segmentation import Segmentation
from forecog.imaging.segmentation.grid import Grid, regrid, smooth

_SPACING_MM = 2
_BLUR_MM = 1.2
_BRIGHT = 1.3
"""No tissue is this many times as bright as white matter, unless it has taken up gadolinium."""
_FEWEST_VOXELS = 500
_SD_PER_MAD = 1.4826


def enhancement(normalised: Normalised) -> float:
    """The share of the skull's cavity that is far brighter than white matter, as enhanced veins and dura are."""
    step = round(normalised.affine[0, 0])
    cavity = templates.intracranial()[::step, ::step, ::step]
    return 100 * float(np.mean(normalised.image[cavity] > _BRIGHT * WHITE))


def motion(segmentation: Segmentation, white: float) -> dict[str, float]:
    """Motion copies edges along a phase axis: as `ringing` in deep white matter, and as `ghosting` in the air.

    Both are percentages of white matter's intensity. Without air, as after skull-stripping, ghosting is 0.
    """
    native = Grid(segmentation.corrected.shape, segmentation.affine)
    step = max(1, round(_SPACING_MM / native.spacing.mean()))
    grid, thinned = native.thinned(step), np.s_[::step, ::step, ::step]
    volume = segmentation.corrected
    volume = np.nan_to_num(volume) if np.isnan(volume.max()) else volume
    image = regrid(volume, native, grid, blur=_BLUR_MM) / np.float32(white)
    tissues = segmentation.tissues[thinned]
    sound_white = (tissues == 2) & ~segmentation.lesions[thinned]
    deep = smooth(sound_white, grid, 2) > 0.97
    air = _air_beside_brain(image, volume[thinned] > 0, tissues > 0, grid)
    return {"ringing": _ringing(image, deep), "ghosting": _ghosting(image, air, grid)}


def _ringing(image: np.ndarray, deep: np.ndarray) -> float:
    """The ripple along the roughest axis beyond that along the smoothest. Noise is alike along all."""
    if deep.sum() < _FEWEST_VOXELS:
        return 0.0
    places = np.flatnonzero(deep)
    spreads = []
    for stride in np.array(image.strides) // image.itemsize:
        beside = image.take(places - stride, mode="clip") + image.take(places + stride, mode="clip")
        spreads.append(_SD_PER_MAD * np.median(np.abs(image.take(places) - beside / 2)))
    return 100 * float(np.sqrt(max(spreads) ** 2 - min(spreads) ** 2))


def _air_beside_brain(image: np.ndarray, has_signal: np.ndarray, cavity: np.ndarray, grid: Grid) -> np.ndarray:
    """Level with the top half of the brain, since the eyes and the throat move in everyone."""
    head = smooth(image > 0.35, grid, 4) + smooth(cavity, grid, 8)
    heights = np.flatnonzero(cavity.any(axis=(0, 1)))
    air = (head < 0.01) & (smooth(has_signal, grid, 2) > 0.7)
    air[..., : heights[len(heights) // 2]] = air[..., heights[-1] :] = False
    return air


def _ghosting(image: np.ndarray, air: np.ndarray, grid: Grid) -> float:
    if air.sum() < _FEWEST_VOXELS:
        return 0.0
    fine, broad = (smooth(image * air, grid, blur)[air] / smooth(air, grid, blur)[air] for blur in (2, 8))
    return 100 * float(np.std(fine - broad))
