"""The hippocampi and amygdalae: placed by the medial temporal registration, and bounded by the scan's edges.

Each starts from seeds, the voxels of the atlas's label that look like grey matter, and is then rounded off in the
scan's own space. A margin drawn in the template would instead stretch with the temporal horn, and take in its choroid
plexus.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, ramp, smooth
from forecog.imaging.segmentation.mixture import TissueIntensities
from forecog.imaging.segmentation.priors import CSF, TEMPLATE_GRID
from forecog.imaging.segmentation.registration import MEDIAL_TEMPORAL, register_medial_temporal
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.ventricles import Structure
from forecog.imaging.segmentation.warp import Warp

ROUNDING_MM = 2.5
MARGIN_MM = 5
# The share of a voxel's surroundings that must be seeds. The hippocampus gains its alveus and fimbria, which the atlas
# leaves out, and the amygdala loses the ragged edge that the atlas gives it.
HIPPOCAMPUS_DENSITY, AMYGDALA_DENSITY = 0.275, 0.39
# Large voxels blend the rim with its surroundings, which costs it its seeds.
COARSE_ALLOWANCE = 0.05
# Standardised intensities, in which no signal is 0, the hippocampus about 0.6 and white matter 1.
DARKEST_SEED, BRIGHTEST_SEED = 0.45, 0.8
CSF_EDGE, WHITE_EDGE = 0.31, 0.82
# The alveus, on top, belongs to the hippocampus. The white matter beneath does not, so its edge is this much darker.
UNDERSIDE_SHIFT = 0.1


class AtlasMaps(NamedTuple):
    """One side's labels. Each `growth` is above 0 where its structure may grow, and below 0 where it may not."""

    hippocampus: np.ndarray
    hippocampus_growth: np.ndarray
    amygdala: np.ndarray
    amygdala_growth: np.ndarray
    underside: np.ndarray


def find_hippocampi_and_amygdalae(
    filled: np.ndarray, grid: Grid, levels: TissueIntensities, warp: Warp
) -> list[Structure]:
    """Outline the hippocampus and the amygdala on each side.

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
    list of Structure
        Four structures, which do not overlap.
    """
    # Small ventricles make CSF look brighter than it is, which must not shrink the hippocampus.
    levels = levels._replace(csf=0)
    warp = register_medial_temporal(warp, filled, grid, levels)
    sides = zip(templates.GROUPS["hippocampus"], templates.GROUPS["amygdala"], strict=True)
    return [structure for labels in sides for structure in _one_side(*labels, filled, grid, levels, warp)]


def _one_side(
    hippocampus_label: int, amygdala_label: int, filled: np.ndarray, grid: Grid, levels: TissueIntensities, warp: Warp
) -> list[Structure]:
    in_template, source = _atlas_maps(hippocampus_label, amygdala_label)
    placed = warp.pull(in_template.hippocampus + in_template.amygdala, source, warp.knots) > 0.3
    box = grid.box_around(warp.knots.points_of(placed), margin=MARGIN_MM)
    values, grid = filled[box], grid.cropped(box)
    shift = resample(warp.shift, warp.knots, grid)
    atlas = AtlasMaps(*resample(np.array(in_template, np.float32), source, grid, shift=shift))

    image = _local_levels(values, grid, levels, atlas.hippocampus).standardised(values)
    denoised = smooth(image, grid, 0.8)
    seeds = ramp(denoised - DARKEST_SEED, -0.1, 0.1) * ramp(denoised - BRIGHTEST_SEED, 0.1, -0.1)

    not_csf = ramp(image - CSF_EDGE, -0.12, 0.12)
    not_white = ramp(image + UNDERSIDE_SHIFT * atlas.underside - WHITE_EDGE, 0.2, -0.2)
    grey = not_csf * not_white

    hippocampus = grey * _rounded(seeds * atlas.hippocampus, atlas.hippocampus_growth, grid, HIPPOCAMPUS_DENSITY)
    amygdala = grey * _rounded(seeds * atlas.amygdala, atlas.amygdala_growth, grid, AMYGDALA_DENSITY)
    return [
        Structure(box, hippocampus, np.full(grid.shape, hippocampus_label, np.uint8)),
        Structure(box, np.minimum(amygdala, 1 - hippocampus), np.full(grid.shape, amygdala_label, np.uint8)),
    ]


def _atlas_maps(hippocampus_label: int, amygdala_label: int) -> tuple[AtlasMaps, Grid]:
    """A structure may grow into the cisterns, where its surface is free, but not into other grey matter."""
    both = np.isin(MEDIAL_TEMPORAL.crop(templates.cerebra()), (hippocampus_label, amygdala_label))
    box = TEMPLATE_GRID.box_around(MEDIAL_TEMPORAL.template_grid.points_of(both), margin=MARGIN_MM + 1)
    labels, grid = templates.cerebra()[box], TEMPLATE_GRID.cropped(box)

    hippocampus, amygdala = labels == hippocampus_label, labels == amygdala_label
    horn = np.isin(labels, templates.GROUPS["ventricles"])
    cortex = np.isin(labels, templates.CEREBRAL_CORTEX)
    cisterns = templates.tissues()[CSF][box] / np.float32(255) * ~horn * ~hippocampus
    floor_of_horn = horn * ramp(ndimage.distance_transform_edt(~hippocampus), 2, 1)
    upward_slope = np.gradient(smooth(hippocampus, grid, 1.5), axis=2)

    maps = AtlasMaps(
        hippocampus=np.maximum(hippocampus, floor_of_horn),
        hippocampus_growth=smooth(0.5 * cisterns + 0.1 * horn - cortex - 0.5 * amygdala, grid, 1.5),
        amygdala=amygdala,
        amygdala_growth=smooth(cisterns, grid, 1.5),
        underside=ramp(upward_slope, 0, 0.05),
    )
    return maps, grid


def _local_levels(
    values: np.ndarray, grid: Grid, levels: TissueIntensities, hippocampus: np.ndarray
) -> TissueIntensities:
    """The hippocampus is not quite as bright as the cortex, and by how much depends on the sequence."""
    core = smooth(hippocampus, grid, 1.5) > 0.7
    if not core.any():
        return levels
    denoised = smooth(values, grid, 0.8)
    grey = (levels.gm + float(np.median(denoised[core]))) / 2
    white = float(np.percentile(denoised, 95))
    return levels._replace(gm=grey, wm=white).ordered()


def _rounded(seeds: np.ndarray, growth: np.ndarray, grid: Grid, least_density: float) -> np.ndarray:
    """Each voxel's membership, from 0 to 1, by the density of seeds around it."""
    density = smooth(seeds, grid, ROUNDING_MM) * (1 + growth)
    least_density -= COARSE_ALLOWANCE * float(ramp(grid.spacing.mean(), 1.4, 2.2))
    return ramp(density, least_density - 0.12, least_density + 0.12)
