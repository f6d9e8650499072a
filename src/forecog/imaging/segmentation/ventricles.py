"""The lateral ventricles: placed by their local fit, and bounded by the scan's own edges."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, regrid
from forecog.imaging.segmentation.intensities import TissueIntensities
from forecog.imaging.segmentation.local_fit import LocalFit, Structure
from forecog.imaging.segmentation.priors import CSF, GM, WM
from forecog.imaging.segmentation.sampling import resample, sample

LABELS = np.array(templates.GROUPS["ventricles"], np.uint8)
# On the way from CSF to white matter, a voxel that is half fluid, by what lines the ventricle there.
GREY_WALL, WHITE_WALL = 0.37, 0.52
# Voxels further than this from a half are taken as whole, which keeps noise out of the volume.
BLEND = 0.15


def find_ventricles(filled: np.ndarray, grid: Grid, levels: TissueIntensities, fit: LocalFit) -> Structure:
    """All the fluid that is nearer to the template's ventricles than to its sulci and cisterns."""
    box, lattice = fit.site.part_of(grid), fit.site.lattice
    values, grid = filled[box], grid.cropped(box)
    guides = fit.warp.pull(_template_guides(fit), lattice, lattice)
    near = resample(guides[0], lattice, grid, outside=0) > 0.01
    white_wall, *nearness = sample(guides[1:], lattice, grid.points_of(near))

    brightness = (values[near] - levels.csf) / (levels.wm - levels.csf)
    half = GREY_WALL + (WHITE_WALL - GREY_WALL) * white_wall
    share, labels = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.uint8)
    share[near] = ramp(brightness - half, BLEND, -BLEND)
    labels[near] = LABELS[np.argmax(nearness, axis=0)]
    return Structure(box, share * ndimage.binary_dilation(share > 0.5, mask=near), labels)


def _template_guides(fit: LocalFit) -> np.ndarray:
    """On the site's lattice: the ventricles' lead over other fluid, their walls' whiteness, and each label."""
    site = fit.site

    def blurred(image: np.ndarray, millimetres: float) -> np.ndarray:
        return regrid(image, site.template_grid, site.lattice, blur=millimetres)

    parts = site.crop(templates.cerebra()) == LABELS[:, None, None, None]
    ventricles = parts.any(axis=0)
    gm, wm, csf = (site.crop(templates.tissues()[tissue]) for tissue in (GM, WM, CSF))
    nearness = blurred(parts, 2)
    other_fluid = blurred(csf * ~ndimage.maximum_filter(ventricles, 3), 2) / 255
    grey, white = blurred(gm * ~ventricles, 1.5), blurred(wm, 1.5)
    return np.stack([nearness.sum(axis=0) - other_fluid, white / (grey + white + 0.25), *nearness])
