"""The lateral ventricles: placed by the registration, and bounded by the scan's own edges."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, Grid, ramp, regrid
from forecog.imaging.segmentation.mixture import TissueIntensities
from forecog.imaging.segmentation.priors import CSF, GM, WM
from forecog.imaging.segmentation.registration import Subvolume
from forecog.imaging.segmentation.sampling import resample, sample
from forecog.imaging.segmentation.warp import Warp

LABELS = np.array(templates.GROUPS["ventricles"], np.uint8)
AROUND_VENTRICLES = Subvolume((-56, -102, -42), (56, 52, 56))
LATTICE = AROUND_VENTRICLES.lattice(2)
# On the way from CSF to white matter, the brightness of a voxel that is half fluid, by what lines the ventricle there.
GREY_WALL, WHITE_WALL = 0.37, 0.52
# Voxels further than this from that brightness are taken as whole, which keeps noise out of the volume.
BLEND = 0.15


class Structure(NamedTuple):
    """Within a box of the scan: how much of each voxel a structure fills, and which of its labels lies there."""

    box: Box
    share: np.ndarray
    labels: np.ndarray


def find_ventricles(filled: np.ndarray, grid: Grid, levels: TissueIntensities, warp: Warp) -> Structure:
    """Take all the fluid that is nearer to the template's ventricles than to its sulci and cisterns.

    Parameters
    ----------
    filled
        The scan without its bias field or lesions.
    grid
        Its grid, in aligned space.
    levels
        The intensities of its tissues.
    warp
        From `register_brain`.

    Returns
    -------
    Structure
        Both ventricles, with their inferior horns.
    """
    box = AROUND_VENTRICLES.part_of(grid)
    values, grid = filled[box], grid.cropped(box)
    maps = warp.pull(_template_maps(), LATTICE, LATTICE)
    near = resample(maps[0], LATTICE, grid, outside=0) > 0.01
    wall_whiteness, *nearness = sample(maps[1:], LATTICE, grid.points_of(near))

    brightness = (values[near] - levels.csf) / (levels.wm - levels.csf)
    half_csf = GREY_WALL + (WHITE_WALL - GREY_WALL) * wall_whiteness
    share = np.zeros(grid.shape, np.float32)
    share[near] = ramp(brightness - half_csf, BLEND, -BLEND)
    share *= ndimage.binary_dilation(share > 0.5, mask=near)

    labels = np.zeros(grid.shape, np.uint8)
    labels[near] = LABELS[np.argmax(nearness, axis=0)]
    return Structure(box, share, labels)


@cache
def _template_maps() -> np.ndarray:
    """On the lattice: the ventricles' lead over other fluid, their walls' whiteness, and the nearness of each label."""

    def blurred(image: np.ndarray, millimetres: float) -> np.ndarray:
        return regrid(image, AROUND_VENTRICLES.template_grid, LATTICE, blur=millimetres)

    parts = AROUND_VENTRICLES.crop(templates.cerebra()) == LABELS[:, None, None, None]
    ventricles = parts.any(axis=0)
    gm, wm, csf = (AROUND_VENTRICLES.crop(templates.tissues()[tissue]) for tissue in (GM, WM, CSF))

    nearness = blurred(parts, 2)
    other_csf = blurred(csf * ~ndimage.maximum_filter(ventricles, 3), 2) / 255
    grey, white = blurred(gm * ~ventricles, 1.5), blurred(wm, 1.5)
    return np.stack([nearness.sum(axis=0) - other_csf, white / (grey + white + 0.25), *nearness])
