"""Finer warps for the ventricles and the medial temporal lobes, which change most in disease.

They match intensities, not classes, which keeps the detail within grey matter, and they are little restrained, since
a restraint would shrink the very atrophy that is to be measured.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.priors import TEMPLATE_GRID
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp, improve

GREY_TONE = 0.6
DAMPING = 3e-4


class TissueIntensities(NamedTuple):
    """The intensities of the pure tissues."""

    csf: float
    gm: float
    wm: float

    def tone(self, values: np.ndarray) -> np.ndarray:
        """Put CSF at 0, grey matter at `GREY_TONE` and white matter at 1, whatever the scanner's contrast."""
        return GREY_TONE * ramp(values, self.csf, self.gm) + (1 - GREY_TONE) * ramp(values, self.gm, self.wm)


class Subvolume(NamedTuple):
    """A box in aligned space, the spacing of its lattice, and how it is warped (see `warp.improve`).

    Differences in tone that are smooth over `shading` millimetres are put down to the scanner, and ignored.
    """

    low: tuple[float, float, float]
    high: tuple[float, float, float]
    spacing: float
    steps: int
    stiffness: float
    shading: float | None = None

    @property
    def lattice(self) -> Grid:
        return Grid.spanning(self.low, self.high, self.spacing)

    def part_of(self, grid: Grid) -> Box:
        return grid.box_around(np.array(np.meshgrid(*zip(self.low, self.high, strict=True))).reshape(3, -1))

    @property
    def template_grid(self) -> Grid:
        return TEMPLATE_GRID.cropped(self.part_of(TEMPLATE_GRID))

    def crop(self, template_image: np.ndarray) -> np.ndarray:
        return template_image[self.part_of(TEMPLATE_GRID)]


TEMPLATE_LEVELS = TissueIntensities(csf=72, gm=171, wm=223)
VENTRICLES = Subvolume((-56, -102, -42), (56, 52, 56), spacing=1.7, steps=20, stiffness=0.1)
MEDIAL_TEMPORAL = Subvolume((-50, -54, -46), (50, 12, 16), spacing=1.2, steps=20, stiffness=0, shading=4)


@dataclass(frozen=True, eq=False)
class LocalFit:
    """A site's warp, with the scan's `tones` in the part of its grid, `box`, that holds the site."""

    site: Subvolume
    warp: Warp
    box: Box
    grid: Grid
    tones: np.ndarray

    def carry(self, maps: np.ndarray) -> np.ndarray:
        """Bring maps from the site's part of the template to its part of the scan."""
        lattice = self.site.lattice
        return resample(self.warp.pull(maps, self.site.template_grid, lattice), lattice, self.grid, outside=0)


def fit_locally(site: Subvolume, warp: Warp, corrected: np.ndarray, grid: Grid, levels: TissueIntensities) -> LocalFit:
    box, lattice, source = site.part_of(grid), site.lattice, site.template_grid
    tones, grid = levels.tone(corrected[box]), grid.cropped(box)
    fixed, template = resample(tones, grid, lattice, outside=np.nan)[None], _template_tones(site, grid)[None]
    warp = warp.on(lattice.respaced(2 * site.spacing))
    for _ in range(site.steps):
        moved = warp.pull(template, source, lattice)
        if site.shading:
            difference = np.where(np.isnan(fixed), 0, fixed - moved)
            moved += regrid(regrid(difference, lattice, warp.knots, blur=site.shading), warp.knots, lattice)
        warp = improve(warp, fixed, moved, lattice, blur=3, damping=DAMPING, stiffness=site.stiffness)
    return LocalFit(site, warp.unfolded(), box, grid, tones)


def _template_tones(site: Subvolume, scan: Grid) -> np.ndarray:
    """At the scan's resolution. Averaging left the template's narrow horns grey, but in any one head they are dark."""
    tones = TEMPLATE_LEVELS.tone(site.crop(templates.t1()).astype(np.float32))
    tones[np.isin(site.crop(templates.cerebra()), templates.GROUPS["ventricles"])] = 0
    return smooth(tones, site.template_grid, 0.35 * scan.spacing.mean())
