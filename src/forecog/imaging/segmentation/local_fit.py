"""Finer warps for the ventricles and the medial temporal lobes, which change most in disease."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, Grid, smooth
from forecog.imaging.segmentation.priors import TEMPLATE_GRID
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp, improve

TEMPLATE_LEVELS = (72, 171, 223)
TONES = (0, 0.6, 1)
DAMPING = 3e-4
TBLUR = 0.35


class Site(NamedTuple):
    """A box in aligned space, the spacing of its lattice, and how freely it is warped (see `warp.improve`)."""

    low: tuple[float, float, float]
    high: tuple[float, float, float]
    spacing: float
    steps: int
    blur: float
    stiffness: float

    @property
    def lattice(self) -> Grid:
        return Grid.spanning(self.low, self.high, self.spacing)

    def part_of(self, grid: Grid, *, margin: float = 0) -> Box:
        corners = np.array(np.meshgrid(*zip(self.low, self.high, strict=True))).reshape(3, -1)
        return grid.box_around(corners, margin=margin)


VENTRICLES = Site((-54, -96, -42), (54, 50, 56), spacing=1.6, steps=20, blur=3, stiffness=0.1)
MEDIAL_TEMPORAL = Site((-50, -54, -46), (50, 12, 16), spacing=1.1, steps=20, blur=2.5, stiffness=0.15)


@dataclass(frozen=True, eq=False)
class LocalFit:
    site: Site
    warp: Warp

    def carry(self, array: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
        """Bring maps from the template to a grid in aligned space. They are 0 outside the site."""
        return resample(self.warp.pull(array, source, self.site.lattice), self.site.lattice, target, outside=0)


def tone(values: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Put CSF, grey and white matter, whose intensities are `levels`, at `TONES`, whatever the scanner's contrast."""
    (csf, gm, wm), grey = map(np.float32, levels), np.float32(TONES[1])
    return grey * np.clip((values - csf) / (gm - csf), 0, 1) + (1 - grey) * np.clip((values - gm) / (wm - gm), 0, 1)


def fit_locally(site: Site, warp: Warp, toned: np.ndarray, grid: Grid) -> LocalFit:
    """Refine a warp by matching the scan's tones to the template's, blurred to the scan's resolution."""
    lattice, box = site.lattice, site.part_of(TEMPLATE_GRID, margin=8)
    source = TEMPLATE_GRID.cropped(box)
    template = smooth(tone(templates.t1()[box], TEMPLATE_LEVELS), source, TBLUR * grid.spacing.mean())[None]
    fixed, warp = resample(toned, grid, lattice, outside=np.nan)[None], warp.on(lattice.respaced(2 * site.spacing))
    for _ in range(site.steps):
        moved = warp.pull(template, source, lattice)
        warp = improve(warp, fixed, moved, lattice, blur=site.blur, damping=DAMPING, stiffness=site.stiffness)
    return LocalFit(site, warp)
