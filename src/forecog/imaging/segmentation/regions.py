"""CerebrA's regions in the scan: carried by the registration, then fitted to the tissues."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.hippocampus import find_hippocampi_and_amygdalae
from forecog.imaging.segmentation.priors import CSF, GM, TEMPLATE_GRID, WM
from forecog.imaging.segmentation.registration import register_brain
from forecog.imaging.segmentation.sampling import sample, sample_labels
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.ventricles import find_ventricles
from forecog.imaging.segmentation.warp import Warp

LABELS = np.arange(len(templates.REGIONS) + 1, dtype=np.uint8)
CEREBELLAR_CORTEX = tuple(
    region.label for region in templates.REGIONS if region.name.startswith(("cerebellum gray", "vermal"))
)
IS_CORTEX = np.isin(LABELS, templates.CEREBRAL_CORTEX + CEREBELLAR_CORTEX)
IS_CSF = np.isin(LABELS, templates.labels_named("third ventricle", "fourth ventricle"))
HAS_OWN_METHOD = np.isin(LABELS, templates.labels_named("hippocampus", "amygdala") + templates.GROUPS["ventricles"])
# The deep nuclei and the brainstem are as often classed white as grey.
IS_ANY_TISSUE = (LABELS > 0) & ~(IS_CORTEX | IS_CSF | HAS_OWN_METHOD)


@dataclass(frozen=True, eq=False)
class Regions:
    """The labels, and by label the volume in voxels, partial ones included."""

    labels: np.ndarray
    voxels: np.ndarray


def label_regions(filled: np.ndarray, tissues: Tissues, warp: Warp) -> Regions:
    """Divide the brain into the atlas's regions.

    Parameters
    ----------
    filled
        The scan without its bias field or lesions, on the tissues' grid.
    tissues
        Its grey matter, white matter and CSF.
    warp
        The unified model's warp, which is refined here.

    Returns
    -------
    Regions
        Labels on the tissues' grid, and their volumes.
    """
    fine_warp = register_brain(warp, filled, tissues)
    regions = _carried_by(warp, fine_warp, tissues)

    ventricles = find_ventricles(filled, tissues.grid, tissues.levels, fine_warp)
    medial_temporal = find_hippocampi_and_amygdalae(filled, tissues.grid, tissues.levels, fine_warp)
    for box, share, labels in (ventricles, *medial_temporal):
        np.copyto(regions.labels[box], labels, where=(share > 0.5) & (tissues.labels[box] > 0))
        some = share > 0
        regions.voxels[:] += np.bincount(labels[some], share[some], len(LABELS))
    return regions


def _carried_by(smooth_warp: Warp, fine_warp: Warp, tissues: Tissues) -> Regions:
    """The deep structures follow the smooth warp, since their faint edges would mislead the fine one.

    Other grey matter takes the nearest label if that is cortical, so that little is lost where a fold is missed.
    """
    inside = tissues.labels > 0
    points = tissues.grid.points_of(inside)

    def carried(atlas: np.ndarray, warp: Warp) -> np.ndarray:
        return sample_labels(atlas, TEMPLATE_GRID, points + sample(warp.shift, warp.knots, points))

    exact = carried(templates.cerebra(), smooth_warp)
    nearest = carried(templates.territories(), fine_warp) * ~IS_ANY_TISSUE[exact]

    gm, wm, csf = (probability[inside] for probability in tissues.probabilities)
    voxels = IS_CORTEX * np.bincount(nearest, gm, len(LABELS))
    voxels += IS_ANY_TISSUE * np.bincount(exact, gm + wm, len(LABELS))
    voxels += IS_CSF * np.bincount(exact, csf, len(LABELS))

    # By tissue and label: the label if that tissue may bear it, or else 0.
    allowed = np.zeros((4, len(LABELS)), np.uint8)
    allowed[GM + 1] = allowed[WM + 1] = LABELS * IS_ANY_TISSUE
    allowed[CSF + 1] = LABELS * IS_CSF
    tissue = tissues.labels[inside]
    deep = allowed[tissue, exact]
    cortical = (LABELS * IS_CORTEX)[nearest] * (tissue == GM + 1)

    labels = np.zeros(tissues.grid.shape, np.uint8)
    labels[inside] = np.where(deep > 0, deep, cortical)
    return Regions(labels, voxels)
