"""CerebrA's regions in the scan: carried by the warp, then fitted to the tissues."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation import local_fit as L
from forecog.imaging.segmentation.grid import Box, Grid, smooth
from forecog.imaging.segmentation.local_fit import TONES, LocalFit, fit_locally, tone
from forecog.imaging.segmentation.priors import CSF, GM, TEMPLATE_GRID, WM
from forecog.imaging.segmentation.sampling import resample, resample_labels
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.warp import Warp

LABELS = len(templates.REGIONS) + 1
CORTEX = (
    *(region.label for region in templates.REGIONS if region.lobe),
    *templates.labels_named(
        "cerebellum gray matter", "vermal lobules i-v", "vermal lobules vi-vii", "vermal lobules viii-x"
    ),
)
MIDLINE_VENTRICLES = templates.labels_named("third ventricle", "fourth ventricle")
VT = 0.5
HT = 0.5
HW = 0.95


@dataclass(frozen=True, eq=False)
class Regions:
    """The labels, and each label's volume in voxels, counting partial ones."""

    labels: np.ndarray
    volumes: np.ndarray


def label_regions(corrected: np.ndarray, tissues: Tissues, warp: Warp) -> Regions:
    regions = _from_atlas(tissues, warp)
    toned = tone(corrected, _levels(corrected, tissues))
    ventricles = fit_locally(L.VENTRICLES, warp, toned, tissues.grid)
    temporal = fit_locally(L.MEDIAL_TEMPORAL, ventricles.warp, toned, tissues.grid)
    for name in ("amygdala", "hippocampus"):
        _add_grey_nucleus(regions, name, temporal, toned, tissues.grid)
    _add_ventricles(regions, ventricles, toned, tissues.grid)
    return regions


def _levels(corrected: np.ndarray, tissues: Tissues) -> tuple[float, ...]:
    csf, gm, wm = (corrected[tissues.labels == tissue + 1] for tissue in (CSF, GM, WM))
    return float(np.percentile(csf, 25)), float(np.median(gm)), float(np.median(wm))


def _from_atlas(tissues: Tissues, warp: Warp) -> Regions:
    shift = resample(warp.shift, warp.knots, tissues.grid)
    atlas, nearest = (
        resample_labels(labels, TEMPLATE_GRID, tissues.grid, shift=shift)
        for labels in (templates.cerebra(), templates.territories())
    )
    table = np.zeros((LABELS, 4), np.uint8)
    table[:, 1] = table[:, 2] = np.arange(LABELS)
    table[[*CORTEX, *MIDLINE_VENTRICLES, *templates.GROUPS["ventricles"], 48, 99, 19, 70]] = 0
    table[MIDLINE_VENTRICLES, 3] = MIDLINE_VENTRICLES
    is_cortex = np.isin(np.arange(LABELS), CORTEX)
    cortex = nearest * is_cortex[nearest]
    labels = table[atlas, tissues.labels]
    volumes = np.bincount(labels.ravel(), minlength=LABELS) + np.bincount(
        cortex.ravel(), tissues.probabilities[GM].ravel(), LABELS
    )
    return Regions(np.where((labels == 0) & (tissues.labels == 1), cortex, labels), volumes)


def _paint(regions: Regions, box: Box, share: np.ndarray, labels: np.ndarray) -> None:
    np.copyto(regions.labels[box], labels, where=share > 0.5)
    regions.volumes[:] += np.bincount(labels.ravel(), share.ravel(), LABELS)


def _add_grey_nucleus(regions: Regions, name: str, fit: LocalFit, toned: np.ndarray, grid: Grid) -> None:
    box, part = fit.site.part_of(grid), fit.site.part_of(TEMPLATE_GRID)
    labels = np.array(templates.GROUPS[name], np.uint8)
    maps = fit.carry(
        templates.cerebra()[part] == labels[:, None, None, None], TEMPLATE_GRID.cropped(part), grid.cropped(box)
    )
    share = maps.sum(axis=0) * np.clip(toned[box] / TONES[1] * 2 - 2 * HT + 0.5, 0, 1)
    _paint(regions, box, share, np.where(maps[0] > maps[1], *labels))


def _add_ventricles(regions: Regions, fit: LocalFit, toned: np.ndarray, grid: Grid) -> None:
    box, part = fit.site.part_of(grid), fit.site.part_of(TEMPLATE_GRID)
    labels = np.array(templates.GROUPS["ventricles"], np.uint8)
    source = TEMPLATE_GRID.cropped(part)
    masks = templates.cerebra()[part] == labels[:, None, None, None]
    other = templates.tissues()[CSF][part] / np.float32(255) * (smooth(masks.any(axis=0), source, 1.5) < 0.05)
    maps = fit.carry(smooth(np.concatenate([masks, other[None]]), source, 2), source, grid.cropped(box))
    own = maps[:4].sum(axis=0)
    share = np.clip(1 - toned[box] / 0.8, 0, 1) * (own > maps[4] + 0.01)
    share *= ndimage.binary_dilation(share > 0.5)
    _paint(regions, box, share, labels[maps[:4].argmax(axis=0)])
