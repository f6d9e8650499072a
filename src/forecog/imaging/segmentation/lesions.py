"""White-matter lesions, which are as dark as grey matter in a T1 and differ only in where they lie.

The template says how deep in white matter each voxel should be, but it misses some sulci, and large
lesions reach almost to the cortex. So that depth is averaged along paths that stay in dark tissue. A
stray sulcus then takes the depth of the cortex that it joins, and a lesion's rim that of its core.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.imaging.segmentation.mixture import TissueIntensities
from forecog.imaging.segmentation.priors import PRIOR_GRID
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp
from forecog.jit import kernel

REACH_MM = 6
# Diffusion's cost rises with the fifth power of the resolution.
FINEST_MM = 0.8
# Whiteness runs from 0 in grey matter to 1 in white. Healthy tracts, such as the internal capsule and the optic
# radiation, can be as dark as a lesion's edge, but not as its core.
CORE_WHITENESS, EDGE_WHITENESS, HALO_WHITENESS = 1 / 3, 0.55, 0.7
# A core's averaged depth is above 0. The rest of its lesion may reach a little nearer to the cortex.
EDGE_DEPTH = -0.1
# A lesion reaches this far from its core. Cores keep the same distance from the ventricles, whose walls blend with CSF.
MARGIN_MM = 4
# Tissue that is darker than this, on the way from CSF to grey matter, is fluid and not even the darkest of lesions.
PURE_FLUID = 0.3
# Deep white matter is this much whiter than the mean. A darker filling would lower every border.
DEEP_WHITE = 0.06


class Lesions(NamedTuple):
    """Two masks: the lesions, and the same with their halos."""

    mask: np.ndarray
    extent: np.ndarray

    def filled(self, corrected: np.ndarray, levels: TissueIntensities) -> np.ndarray:
        """The scan as it would be without them."""
        return np.where(self.extent, np.float32(levels.wm + DEEP_WHITE * levels.contrast), corrected)


def find_lesions(corrected: np.ndarray, grid: Grid, levels: TissueIntensities, warp: Warp) -> Lesions:
    """Find the dark patches in the cerebral white matter.

    Parameters
    ----------
    corrected
        The scan without its bias field.
    grid
        Its grid, in aligned space.
    levels
        The intensities of its tissues.
    warp
        From aligned space to the template.

    Returns
    -------
    Lesions
        Masks on the same grid.
    """
    lattice = warp.knots.respaced(2)
    maps = warp.pull(np.stack([templates.white_depth(), templates.deep_white()]), PRIOR_GRID, lattice)
    box = grid.box_around(lattice.points_of(maps[0] > -1.1))
    part = grid.cropped(box)
    depth, deep_white = resample(maps, lattice, part)

    found = Lesions(*np.zeros((2, *grid.shape), bool))
    found.mask[box], found.extent[box] = _search(corrected[box], part, levels, depth, deep_white > 0.5)
    return found


def _search(
    corrected: np.ndarray, grid: Grid, levels: TissueIntensities, depth: np.ndarray, deep_white: np.ndarray
) -> Lesions:
    """Hysteresis: strict limits find each lesion's core, and lenient ones the tissue that it then grows into."""
    denoised = smooth(corrected, grid, 0.7)
    greyness, whiteness = levels.greyness(denoised), levels.whiteness(denoised)
    fluid = _grown(greyness < PURE_FLUID, grid, 1, within=greyness < 0.5)

    searched = ~fluid & (depth > -1.5)
    darkness = ramp(whiteness, HALO_WHITENESS, 1 - HALO_WHITENESS) * searched
    mean_depth = _diffused(np.maximum(depth, -1), darkness, grid)
    candidates = (darkness > 0) & (mean_depth > EDGE_DEPTH)

    bulk_whiteness = smooth(np.maximum(levels.whiteness(corrected), 0), grid, 1)
    cores = candidates & (bulk_whiteness < CORE_WHITENESS) & (mean_depth > 0)
    cores &= deep_white & ~_grown(fluid, grid, MARGIN_MM / 2)

    extent = _grown(cores, grid, MARGIN_MM, within=candidates)
    return Lesions(extent & (whiteness < EDGE_WHITENESS), extent)


def _grown(mask: np.ndarray, grid: Grid, millimetres: float, *, within: np.ndarray | None = None) -> np.ndarray:
    """Dilate a mask by whole voxels, at least one. Shifting the array is many times quicker than SciPy's dilation."""
    steps = np.maximum(np.round(millimetres / grid.spacing), 1)
    for step in range(int(steps.max())):
        grown = mask.copy()
        for axis in np.flatnonzero(steps > step):
            source, target = np.moveaxis(mask, axis, 0), np.moveaxis(grown, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        mask = grown if within is None else grown & within
    return mask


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
