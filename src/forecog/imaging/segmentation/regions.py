"""CerebrA's regions in the scan: carried by the warp, then fitted to the tissues."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.local_fit import MEDIAL_TEMPORAL, VENTRICLES, Structure, fit_locally
from forecog.imaging.segmentation.nuclei import find_nuclei
from forecog.imaging.segmentation.priors import CSF, GM, TEMPLATE_GRID, WM
from forecog.imaging.segmentation.sampling import sample, sample_labels
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.ventricles import find_ventricles
from forecog.imaging.segmentation.warp import Warp

LABELS = np.arange(len(templates.REGIONS) + 1, dtype=np.uint8)
CEREBELLAR_CORTEX = tuple(
    region.label for region in templates.REGIONS if region.name.startswith(("cerebellum gray", "vermal"))
)
IS_CORTEX = np.isin(LABELS, templates.CEREBRAL_CORTEX + CEREBELLAR_CORTEX)
IS_FLUID = np.isin(LABELS, templates.labels_named("third ventricle", "fourth ventricle"))
IS_FITTED_LOCALLY = np.isin(LABELS, templates.labels_named("hippocampus", "amygdala") + templates.GROUPS["ventricles"])
# The deep nuclei and the brainstem are as often classed white as grey.
IS_ANY_TISSUE = (LABELS > 0) & ~(IS_CORTEX | IS_FLUID | IS_FITTED_LOCALLY)


@dataclass(frozen=True, eq=False)
class Regions:
    """The labels, and by label the volume in voxels, partial ones included."""

    labels: np.ndarray
    voxels: np.ndarray


def label_regions(filled: np.ndarray, tissues: Tissues, warp: Warp) -> Regions:
    """`filled` is the scan without its bias field or lesions, on the tissues' grid."""
    labels, voxels = _carried_by(warp, tissues)
    for box, share, parts in _fitted_locally(filled, tissues, warp):
        np.copyto(labels[box], parts, where=(share > 0.5) & (tissues.labels[box] > 0))
        some = share > 0
        voxels += np.bincount(parts[some], share[some], len(LABELS))
    return Regions(labels, voxels)


def _carried_by(warp: Warp, tissues: Tissues) -> tuple[np.ndarray, np.ndarray]:
    """Grey matter takes the nearest cortical label, so that none is lost where the warp misses a fold."""
    inside = tissues.labels > 0
    points = tissues.grid.points_of(inside)
    points += sample(warp.shift, warp.knots, points)
    atlas = sample_labels(templates.cerebra(), TEMPLATE_GRID, points)
    nearest = sample_labels(templates.territories(), TEMPLATE_GRID, points)

    gm, wm, csf = (probability[inside] for probability in tissues.probabilities)
    voxels = IS_CORTEX * np.bincount(nearest, gm, len(LABELS))
    voxels += IS_ANY_TISSUE * np.bincount(atlas, gm + wm, len(LABELS))
    voxels += IS_FLUID * np.bincount(atlas, csf, len(LABELS))

    kept = np.zeros((4, len(LABELS)), np.uint8)
    kept[GM + 1] = kept[WM + 1] = LABELS * IS_ANY_TISSUE
    kept[CSF + 1] = LABELS * IS_FLUID
    tissue = tissues.labels[inside]
    found = kept[tissue, atlas]
    labels = np.zeros(tissues.grid.shape, np.uint8)
    labels[inside] = np.where((found == 0) & (tissue == GM + 1), (LABELS * IS_CORTEX)[nearest], found)
    return labels, voxels


def _fitted_locally(filled: np.ndarray, tissues: Tissues, warp: Warp) -> list[Structure]:
    grid, levels = tissues.grid, tissues.levels
    # Small ventricles make CSF look brighter than it is, which must not shrink the hippocampus.
    from_zero = levels._replace(csf=0)
    ventricles = fit_locally(VENTRICLES, warp, filled, grid, levels)
    temporal = fit_locally(MEDIAL_TEMPORAL, ventricles.warp, filled, grid, from_zero)
    return [find_ventricles(filled, grid, levels, ventricles), *find_nuclei(filled, grid, from_zero, temporal)]
