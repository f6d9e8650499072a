"""CerebrA's regions in the scan: carried by the warp, then fitted to the tissues."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.deep_regions import DEEP_LABELS, find_deep_regions
from forecog.imaging.segmentation.priors import CSF, GM, TEMPLATE_GRID, WM
from forecog.imaging.segmentation.sampling import resample, resample_labels
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.warp import Warp

LABELS = np.arange(len(templates.REGIONS) + 1, dtype=np.uint8)
CORTEX = tuple(
    region.label for region in templates.REGIONS if region.lobe or region.name.startswith(("cerebellum gray", "vermal"))
)
MIDLINE_VENTRICLES = templates.labels_named("third ventricle", "fourth ventricle")


@dataclass(frozen=True, eq=False)
class Regions:
    """The labels, and by label the volume in voxels, partial ones included, of the cortex and the deep regions."""

    labels: np.ndarray
    voxels: np.ndarray


def label_regions(corrected: np.ndarray, tissues: Tissues, warp: Warp) -> Regions:
    """Grey matter takes the nearest cortical label, so that none is lost where the warp misses a fold."""
    shift = resample(warp.shift, warp.knots, tissues.grid)
    atlas = resample_labels(templates.cerebra(), TEMPLATE_GRID, tissues.grid, shift=shift)
    nearest = resample_labels(templates.territories(), TEMPLATE_GRID, tissues.grid, shift=shift)
    cortex = (LABELS * np.isin(LABELS, CORTEX))[nearest]
    labels = _kept_by_tissue()[atlas, tissues.labels]
    np.copyto(labels, cortex, where=(labels == 0) & tissues.mask(GM))
    voxels = _count(cortex, tissues.probabilities[GM])
    for box, share, parts in find_deep_regions(corrected, tissues, warp):
        np.copyto(labels[box], parts, where=(share > 0.5) & (tissues.labels[box] > 0))
        voxels += _count(parts, share)
    return Regions(labels, voxels)


def _kept_by_tissue() -> np.ndarray:
    """By atlas and tissue label, what stays. The nuclei and brainstem are as often classed white as grey."""
    table = np.zeros((len(LABELS), 4), np.uint8)
    table[:, GM + 1] = table[:, WM + 1] = LABELS * ~np.isin(LABELS, (*CORTEX, *DEEP_LABELS, *MIDLINE_VENTRICLES))
    table[MIDLINE_VENTRICLES, CSF + 1] = MIDLINE_VENTRICLES
    return table


def _count(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    some = shares > 1e-3
    return np.bincount(labels[some], shares[some], len(LABELS))
