"""Finer warps for the ventricles and the medial temporal lobes, which change most in disease.

They match intensities, not classes, which keeps the detail within grey matter. They are little
restrained, since a restraint would shrink the very atrophy that is to be measured.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, Grid, regrid, smooth
from forecog.imaging.segmentation.intensities import TissueIntensities
from forecog.imaging.segmentation.priors import TEMPLATE_GRID
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp, improve

DAMPING = 3e-4
TEMPLATE_LEVELS = TissueIntensities(csf=72, gm=171, wm=223)


class Subvolume(NamedTuple):
    """A box in aligned space, the spacing of its lattice, and how it is warped (see `warp.improve`).

    Differences in tone that are smooth over `shading` millimetres are put down to the scanner. Averaging
    left the template's narrow horns grey, and `dark_horns` makes them fluid, as in any one head.
    """

    low: tuple[float, float, float]
    high: tuple[float, float, float]
    spacing: float
    steps: int
    stiffness: float
    shading: float | None = None
    dark_horns: bool = False

    @property
    def lattice(self) -> Grid:
        return Grid.spanning(self.low, self.high, self.spacing)

    def part_of(self, grid: Grid) -> Box:
        corners = np.array(np.meshgrid(*zip(self.low, self.high, strict=True)))
        return grid.box_around(corners.reshape(3, -1))

    @property
    def template_grid(self) -> Grid:
        return TEMPLATE_GRID.cropped(self.part_of(TEMPLATE_GRID))

    def crop(self, template_image: np.ndarray) -> np.ndarray:
        return template_image[self.part_of(TEMPLATE_GRID)]


VENTRICLES = Subvolume((-56, -102, -42), (56, 52, 56), spacing=2, steps=16, stiffness=0.1, dark_horns=True)
MEDIAL_TEMPORAL = Subvolume((-47, -51, -40), (47, 8, 13), spacing=1.2, steps=30, stiffness=0.05, shading=1.8)


class LocalFit(NamedTuple):
    site: Subvolume
    warp: Warp


class Structure(NamedTuple):
    """Within a box of the scan: how much of each voxel a structure fills, and which of its labels lies there."""

    box: Box
    share: np.ndarray
    labels: np.ndarray


def fit_locally(site: Subvolume, warp: Warp, filled: np.ndarray, grid: Grid, levels: TissueIntensities) -> LocalFit:
    box, lattice, source = site.part_of(grid), site.lattice, site.template_grid
    fixed = resample(levels.tone(filled[box]), grid.cropped(box), lattice, outside=np.nan)[None]
    unseen = np.isnan(fixed)
    template = _template_tones(site, grid)[None]
    warp = warp.on(lattice.respaced(2 * site.spacing))
    for _ in range(site.steps):
        moved = warp.pull(template, source, lattice)
        if site.shading:
            shading = regrid(np.where(unseen, 0, fixed - moved), lattice, warp.knots, blur=site.shading)
            moved += regrid(shading, warp.knots, lattice)
        warp = improve(warp, fixed, moved, lattice, blur=3, damping=DAMPING, stiffness=site.stiffness)
    return LocalFit(site, warp.unfolded())


def _template_tones(site: Subvolume, scan: Grid) -> np.ndarray:
    """At the scan's resolution."""
    tones = TEMPLATE_LEVELS.tone(site.crop(templates.t1()).astype(np.float32))
    if site.dark_horns:
        tones[np.isin(site.crop(templates.cerebra()), templates.GROUPS["ventricles"])] = 0
    return smooth(tones, site.template_grid, 0.35 * scan.spacing.mean())
