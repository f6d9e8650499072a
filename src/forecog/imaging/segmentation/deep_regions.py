"""The lateral ventricles, hippocampi and amygdalae: placed by the local fits, and bounded by the scan's own edges."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, ramp, smooth
from forecog.imaging.segmentation.local_fit import MEDIAL_TEMPORAL, VENTRICLES, LocalFit, TissueIntensities, fit_locally
from forecog.imaging.segmentation.priors import CENTRAL_BOX, CSF, GM, WM
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.warp import Warp

NUCLEI = ("amygdala", "hippocampus")
DEEP_LABELS = tuple(label for group in (*NUCLEI, "ventricles") for label in templates.GROUPS[group])
# Tones between which a voxel turns from fluid to tissue. The margins on either side keep noise out of the volumes.
FLUID, SOLID = 0.2, 0.5


class Structure(NamedTuple):
    """Within a box of the scan: how much of each voxel the structure fills, and which of its labels lies there."""

    box: Box
    share: np.ndarray
    labels: np.ndarray


def find_deep_regions(corrected: np.ndarray, tissues: Tissues, warp: Warp) -> list[Structure]:
    levels = _levels(corrected, tissues)
    ventricles = fit_locally(VENTRICLES, warp, corrected, tissues.grid, levels)
    temporal = fit_locally(MEDIAL_TEMPORAL, ventricles.warp, corrected, tissues.grid, levels)
    return [*(_nucleus(name, temporal) for name in NUCLEI), _ventricles(ventricles)]


def _levels(corrected: np.ndarray, tissues: Tissues) -> TissueIntensities:
    """Most CSF voxels hold some tissue, so pure CSF is taken from the darkest in and around the ventricles."""
    middle = tissues.grid.box_around(CENTRAL_BOX)
    denoised = smooth(corrected[middle], tissues.grid.cropped(middle), 1.2)
    csf = float(np.percentile(denoised[tissues.mask(CSF)[middle]], 2))
    return TissueIntensities(csf, *(float(np.median(corrected[tissues.mask(tissue)])) for tissue in (GM, WM)))


def _nucleus(name: str, fit: LocalFit) -> Structure:
    """The atlas's label and a margin of about 1 mm, less the fluid and white matter that the scan shows there."""
    labels, site = np.array(templates.GROUPS[name], np.uint8), fit.site
    atlas, grey = site.crop(templates.cerebra()), site.crop(templates.tissues()[GM]) > 127
    core, horns = np.isin(atlas, labels), np.isin(atlas, templates.GROUPS["ventricles"])
    room = (smooth(core, site.template_grid, 1.2) > 0.17) & (core | horns | grey)
    sides = fit.carry(room & (site.crop(templates.territories()) == labels[:, None, None, None]))
    share = sides.sum(axis=0) * ramp(fit.tones, FLUID, SOLID) * ramp(fit.tones, 1.1, 0.8)
    return Structure(fit.box, share, _likeliest(sides, labels))


def _ventricles(fit: LocalFit) -> Structure:
    """All the fluid that is nearer to the template's ventricles than to its sulci and cisterns."""
    labels, site = np.array(templates.GROUPS["ventricles"], np.uint8), fit.site
    parts, grid = site.crop(templates.cerebra()) == labels[:, None, None, None], site.template_grid
    elsewhere = site.crop(templates.tissues()[CSF]) / np.float32(255) * (smooth(parts.any(axis=0), grid, 1.5) < 0.05)
    nearness = fit.carry(smooth(np.concatenate([parts, elsewhere[None]]), grid, 2))
    share = ramp(fit.tones, SOLID, FLUID) * (nearness[:-1].sum(axis=0) > nearness[-1] + 0.01)
    return Structure(fit.box, share * ndimage.binary_dilation(share > 0.5), _likeliest(nearness[:-1], labels))


def _likeliest(maps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.select(list(maps == maps.max(axis=0)), list(labels))
