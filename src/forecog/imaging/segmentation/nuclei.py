"""The hippocampi and amygdalae: placed by the medial temporal fit, and bounded by the scan's edges.

Each starts from the voxels of the atlas's label that look like grey matter, and is then rounded off
in the scan's own space. A margin drawn in the template would instead stretch with the temporal horn,
and take in its choroid plexus.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, smooth
from forecog.imaging.segmentation.intensities import TissueIntensities
from forecog.imaging.segmentation.local_fit import LocalFit, Structure
from forecog.imaging.segmentation.priors import CSF, TEMPLATE_GRID
from forecog.imaging.segmentation.sampling import resample

ROUNDING_MM = 2.5
MARGIN_MM = 5
# The share of a voxel's surroundings that must be seeds. The hippocampus gains its alveus and fimbria,
# which the atlas leaves out, and the amygdala loses the ragged edge that the atlas gives it.
HIPPOCAMPUS_DENSITY, AMYGDALA_DENSITY = 0.275, 0.39
# Large voxels blend the rim with its surroundings, which costs it its seeds.
COARSE_ALLOWANCE = 0.05
# Tones, in which no signal is 0, the hippocampus about 0.6 and white matter 1.
SEED_TONES = (0.45, 0.8)
FLUID_TONE, WHITE_TONE = 0.31, 0.82
# The alveus, on top, belongs to the hippocampus. The white matter beneath it does not.
UNDERSIDE_TONE = 0.1


class Guides(NamedTuple):
    """Maps from the atlas. Each `ease` is above 0 where a structure may grow, and below it where not."""

    hippocampus: np.ndarray
    hippocampus_ease: np.ndarray
    amygdala: np.ndarray
    amygdala_ease: np.ndarray
    underside: np.ndarray


def find_nuclei(filled: np.ndarray, grid: Grid, levels: TissueIntensities, fit: LocalFit) -> list[Structure]:
    pairs = zip(templates.GROUPS["hippocampus"], templates.GROUPS["amygdala"], strict=True)
    return [structure for pair in pairs for structure in _one_side(*pair, filled, grid, levels, fit)]


def _one_side(
    hippocampus: int, amygdala: int, filled: np.ndarray, grid: Grid, levels: TissueIntensities, fit: LocalFit
) -> list[Structure]:
    maps, source = _template_guides(hippocampus, amygdala, fit)
    lattice = fit.warp.knots
    placed = fit.warp.pull(maps[0] + maps[2], source, lattice) > 0.3
    box = grid.box_around(lattice.points_of(placed), margin=MARGIN_MM)
    values, grid = filled[box], grid.cropped(box)
    guides = Guides(*resample(maps, source, grid, shift=resample(fit.warp.shift, lattice, grid)))

    tones = _local_levels(values, grid, levels, guides.hippocampus).tone(values)
    seeds = _between(smooth(tones, grid, 0.8), *SEED_TONES)
    solid = ramp(tones - FLUID_TONE, -0.12, 0.12)
    solid *= ramp(tones + UNDERSIDE_TONE * guides.underside - WHITE_TONE, 0.2, -0.2)
    first = solid * _rounded(seeds * guides.hippocampus, guides.hippocampus_ease, grid, HIPPOCAMPUS_DENSITY)
    second = solid * _rounded(seeds * guides.amygdala, guides.amygdala_ease, grid, AMYGDALA_DENSITY)
    return [
        Structure(box, first, np.full(grid.shape, hippocampus, np.uint8)),
        Structure(box, np.minimum(second, 1 - first), np.full(grid.shape, amygdala, np.uint8)),
    ]


def _template_guides(hippocampus: int, amygdala: int, fit: LocalFit) -> tuple[np.ndarray, Grid]:
    """A structure's free surface, on the cisterns, is its own. Its borders with other grey matter are not."""
    points = fit.site.template_grid.points_of(np.isin(fit.site.crop(templates.cerebra()), (hippocampus, amygdala)))
    box = TEMPLATE_GRID.box_around(points, margin=MARGIN_MM + 1)
    atlas, grid = templates.cerebra()[box], TEMPLATE_GRID.cropped(box)
    horn = np.isin(atlas, templates.GROUPS["ventricles"])
    cortex = np.isin(atlas, templates.CEREBRAL_CORTEX)
    cisterns = templates.tissues()[CSF][box] / np.float32(255) * ~horn * (atlas != hippocampus)
    from_hippocampus = ndimage.distance_transform_edt(atlas != hippocampus)
    guides = Guides(
        hippocampus=np.maximum(atlas == hippocampus, horn * ramp(from_hippocampus, 2, 1)),
        hippocampus_ease=smooth(0.5 * cisterns + 0.1 * horn - cortex - 0.5 * (atlas == amygdala), grid, 1.5),
        amygdala=atlas == amygdala,
        amygdala_ease=smooth(cisterns, grid, 1.5),
        underside=ramp(np.gradient(smooth(atlas == hippocampus, grid, 1.5), axis=2), 0, 0.05),
    )
    return np.array(guides, np.float32), grid


def _local_levels(
    values: np.ndarray, grid: Grid, levels: TissueIntensities, hippocampus: np.ndarray
) -> TissueIntensities:
    """The hippocampus is not quite as bright as the cortex, and by how much depends on the sequence."""
    core = smooth(hippocampus, grid, 1.5) > 0.7
    if not core.any():
        return levels
    denoised = smooth(values, grid, 0.8)
    grey = (levels.gm + float(np.median(denoised[core]))) / 2
    return levels._replace(gm=grey, wm=float(np.percentile(denoised, 95))).ordered()


def _between(tones: np.ndarray, low: float, high: float) -> np.ndarray:
    return ramp(tones, low - 0.1, low + 0.1) * ramp(tones, high + 0.1, high - 0.1)


def _rounded(seeds: np.ndarray, ease: np.ndarray, grid: Grid, least_density: float) -> np.ndarray:
    density = smooth(seeds, grid, ROUNDING_MM) * (1 + ease)
    least_density -= COARSE_ALLOWANCE * float(ramp(grid.spacing.mean(), 1.4, 2.2))
    return ramp(density, least_density - 0.12, least_density + 0.12)
