"""Fine registration of the template to a scan, to carry the atlas's labels into the person's own folds.

The unified model's warp is too smooth for that. It is refined here by the demons algorithm, first over the whole brain
and then over the medial temporal lobes. Both match intensities, not tissue classes, which keeps the detail within grey
matter. Both are little restrained, since a restraint would shrink the very atrophy that is to be measured.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Box, Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.mixture import TissueIntensities
from forecog.imaging.segmentation.priors import GM, TEMPLATE_GRID, WM
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.warp import Warp, demons_step

TEMPLATE_LEVELS = TissueIntensities(csf=72, gm=171, wm=223)
DAMPING = 3e-4
STIFFNESS = 0.1
# The standard deviation of the blur that a voxel's own width causes, over that width.
VOXEL_BLUR = 0.35


class Subvolume(NamedTuple):
    """A box in aligned space, between two corners in millimetres."""

    low: tuple[float, float, float]
    high: tuple[float, float, float]

    def lattice(self, spacing: float) -> Grid:
        """An upright grid that covers the box."""
        return Grid.spanning(self.low, self.high, spacing)

    def part_of(self, grid: Grid) -> Box:
        """The voxels of a grid that hold the box."""
        corners = np.array(np.meshgrid(*zip(self.low, self.high, strict=True)))
        return grid.box_around(corners.reshape(3, -1))

    @property
    def template_grid(self) -> Grid:
        """The grid of a template image after `crop`."""
        return TEMPLATE_GRID.cropped(self.part_of(TEMPLATE_GRID))

    def crop(self, template_image: np.ndarray) -> np.ndarray:
        """Cut the box out of one of the template's 1 mm images."""
        return template_image[self.part_of(TEMPLATE_GRID)]


class Schedule(NamedTuple):
    """Steps of the demons algorithm on a lattice of `spacing` mm, with the warp's knots twice as far apart.

    Each step is smooth over `blur` mm and repeats a share, `momentum`, of the step before. Differences of
    intensity that are smooth over `shading` mm are put down to the scanner.
    """

    spacing: float
    steps: int
    blur: float
    momentum: float
    shading: float = 0


BRAIN = Subvolume((-74, -108, -72), (74, 76, 84))
BRAIN_SCHEDULES = (Schedule(3, 20, 4.5, momentum=0.7), Schedule(2, 16, 3, momentum=0.7))
MEDIAL_TEMPORAL = Subvolume((-47, -51, -40), (47, 8, 13))
MEDIAL_TEMPORAL_SCHEDULE = Schedule(1.2, 30, 3, momentum=0.3, shading=1.5)


def register_brain(warp: Warp, filled: np.ndarray, tissues: Tissues) -> Warp:
    """Refine a warp so that it follows the sulci and the ventricles.

    Parameters
    ----------
    warp
        From aligned space to the template: the unified model's.
    filled
        The scan without its bias field or lesions, on the tissues' grid.
    tissues
        They mask the scan, so that the skull and scalp have no pull.

    Returns
    -------
    Warp
        It does not fold. It holds only within the brain, and may squeeze the CSF around it.
    """
    brain = ramp(tissues.probabilities[GM] + tissues.probabilities[WM], 0, 1 / 3)
    image = tissues.levels.standardised(filled) * brain
    for schedule in BRAIN_SCHEDULES:
        lattice, blur = BRAIN.lattice(schedule.spacing), VOXEL_BLUR * schedule.spacing
        fixed = resample(smooth(image, tissues.grid, blur), tissues.grid, lattice, outside=np.nan)
        warp = _register(warp, fixed, lattice, _template_brain(schedule.spacing), lattice, schedule)
    return warp.unfolded()


def register_medial_temporal(warp: Warp, filled: np.ndarray, grid: Grid, levels: TissueIntensities) -> Warp:
    """Refine a warp further, for the hippocampi and amygdalae.

    Parameters
    ----------
    warp
        From `register_brain`.
    filled
        The scan without its bias field or lesions.
    grid
        Its grid, in aligned space.
    levels
        The intensities of its tissues.

    Returns
    -------
    Warp
        It does not fold, and covers only `MEDIAL_TEMPORAL`.
    """
    box, lattice = MEDIAL_TEMPORAL.part_of(grid), MEDIAL_TEMPORAL.lattice(MEDIAL_TEMPORAL_SCHEDULE.spacing)
    fixed = resample(levels.standardised(filled[box]), grid.cropped(box), lattice, outside=np.nan)

    source = MEDIAL_TEMPORAL.template_grid
    template = TEMPLATE_LEVELS.standardised(MEDIAL_TEMPORAL.crop(templates.t1()).astype(np.float32))
    template = smooth(template, source, VOXEL_BLUR * grid.spacing.mean())
    return _register(warp, fixed, lattice, template, source, MEDIAL_TEMPORAL_SCHEDULE).unfolded()


def _register(
    warp: Warp, fixed: np.ndarray, lattice: Grid, template: np.ndarray, source: Grid, schedule: Schedule
) -> Warp:
    """`fixed` is on the lattice, with NaN out of view, and the template is on `source`."""
    knots = lattice.respaced(2 * schedule.spacing)
    warp = warp.on(knots)
    step = np.zeros_like(warp.shift)
    for _ in range(schedule.steps):
        moved = warp.pull(template, source, lattice)
        if schedule.shading:
            difference = np.where(np.isnan(fixed), 0, fixed - moved)
            moved += regrid(regrid(difference, lattice, knots, blur=schedule.shading), knots, lattice)
        step *= schedule.momentum
        step += demons_step(fixed[None], moved[None], lattice, knots, blur=schedule.blur, damping=DAMPING)
        warp = warp.after(step).relaxed(STIFFNESS)
    return warp


@cache
def _template_brain(spacing: float) -> np.ndarray:
    """On the brain's lattice. Averaging left the template's narrow horns grey, so they are made fluid here."""
    standardised = TEMPLATE_LEVELS.standardised(np.arange(256, dtype=np.float32))[BRAIN.crop(templates.t1())]
    ventricles = np.isin(np.arange(256), templates.GROUPS["ventricles"])[BRAIN.crop(templates.cerebra())]
    brain = standardised * (BRAIN.crop(templates.intracranial()) & ~ventricles)
    return regrid(brain, BRAIN.template_grid, BRAIN.lattice(spacing), blur=VOXEL_BLUR * spacing)
