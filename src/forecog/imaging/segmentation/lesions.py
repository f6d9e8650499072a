"""White-matter lesions, which are as dark as grey matter in a T1 and differ only in where they lie.

The template says how deep in white matter each voxel should be, but it misses some sulci, and large
lesions reach almost to the cortex. So its verdicts are averaged along paths that stay in dark tissue.
A stray sulcus is then outvoted by the cortex that it joins, and a lesion's rim by its core.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.intensities import TissueIntensities
from forecog.imaging.segmentation.priors import PRIOR_GRID
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp
from forecog.jit import kernel

REACH_MM = 6
# Diffusion's cost rises with the fifth power of the resolution.
FINEST_MM = 0.8
# On the way from grey to white matter: where a lesion ends, and where the halo around it does.
LESION_EDGE, HALO_EDGE = 0.55, 0.7
# Deep white matter is this much brighter than the mean. A darker filling would lower every border.
DEEP_WHITE = 0.06
# A lesion must fill most of a ball of about 2 mm. Noise and the ventricles' blurred walls do not.
BULK_MM, LEAST_BULK = 1.3, 0.45


class Lesions(NamedTuple):
    """Two masks: the lesions, and the same with their halos."""

    mask: np.ndarray
    extent: np.ndarray

    def filled(self, corrected: np.ndarray, levels: TissueIntensities) -> np.ndarray:
        """The scan as it would be without them."""
        return np.where(self.extent, np.float32(levels.wm + DEEP_WHITE * levels.contrast), corrected)


def find_lesions(corrected: np.ndarray, grid: Grid, levels: TissueIntensities, warp: Warp) -> Lesions:
    """`corrected` is the scan without its bias field, on a `grid` in aligned space."""
    lattice = warp.knots.respaced(2)
    depth = warp.pull(templates.white_depth(), PRIOR_GRID, lattice)
    box = grid.box_around(lattice.points_of(depth > -1.1))
    part = grid.cropped(box)
    found = Lesions(*np.zeros((2, *grid.shape), bool))
    found.mask[box], found.extent[box] = _search(corrected[box], part, levels, resample(depth, lattice, part))
    return found


def _search(corrected: np.ndarray, grid: Grid, levels: TissueIntensities, depth: np.ndarray) -> Lesions:
    denoised = smooth(corrected, grid, 0.7)
    whiteness = (denoised - levels.gm) / levels.contrast
    fluid = denoised < (levels.csf + levels.gm) / 2
    darkness = ramp(whiteness, HALO_EDGE, 1 - HALO_EDGE) * (~fluid & (depth > -1.5))
    votes = _diffused(np.maximum(depth, -1), darkness, grid)
    extent = (votes > 0) & (darkness > 0)
    mask = extent & (whiteness < LESION_EDGE)
    core = smooth(mask & ~ndimage.binary_dilation(fluid), grid, BULK_MM) > LEAST_BULK
    near_core = smooth(core, grid, BULK_MM) > 0.05
    return Lesions(mask & near_core, extent & near_core)


def _diffused(values: np.ndarray, conductance: np.ndarray, grid: Grid) -> np.ndarray:
    """The heat equation, run until it would blur by `REACH_MM` where the conductance is 1."""
    if grid.spacing.min() < FINEST_MM:
        coarse = grid.respaced(1.2 * FINEST_MM)
        diffused = _diffused(regrid(values, grid, coarse), regrid(conductance, grid, coarse), coarse)
        return regrid(diffused, coarse, grid)
    conductance = np.pad(conductance, 1)
    nodes = np.flatnonzero(conductance)
    numbers = np.zeros(conductance.size, np.uint32)
    numbers[nodes] = np.arange(len(nodes))
    strides = np.array(conductance.strides) // conductance.itemsize
    beside = nodes[:, None] + np.concatenate([strides, -strides])

    rates = np.tile(1 / grid.spacing**2, 2)
    steps = int(np.ceil(0.55 * REACH_MM**2 * rates.sum()))  # Enough for each step to be stable.
    links = np.minimum(conductance.take(beside), conductance.take(nodes)[:, None])
    links *= (rates * REACH_MM**2 / 2 / steps).astype(np.float32)

    padded = np.pad(values, 1)
    padded.put(nodes, _diffuse(padded.take(nodes), numbers[beside], links, steps))
    return padded[1:-1, 1:-1, 1:-1]


@kernel(fastmath=True)
def _diffuse(values: np.ndarray, neighbours: np.ndarray, links: np.ndarray, steps: int) -> np.ndarray:
    updated = np.empty_like(values)
    for _ in range(steps):
        for node in range(len(values)):
            flow = np.float32(0)
            for side in range(6):
                flow += links[node, side] * (values[neighbours[node, side]] - values[node])
            updated[node] = values[node] + flow
        values, updated = updated, values
    return values
