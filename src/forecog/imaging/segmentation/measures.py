"""Volumes, thicknesses and quality figures."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.priors import GM, PRIOR_GRID, WM, class_priors
from forecog.imaging.segmentation.regions import Regions
from forecog.imaging.segmentation.result import Quality
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.thickness import Cortex
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.unified import UnifiedModel


def measure_volumes(tissues: Tissues, regions: Regions, lesions: np.ndarray, *, voxel_ml: float) -> dict[str, float]:
    """The millilitres of each tissue and region, as `Segmentation.volumes` holds them."""
    gm, wm, csf = (tissues.probabilities.sum(axis=(1, 2, 3), dtype=float) * voxel_ml).tolist()
    volumes = {"gm": gm, "wm": wm, "csf": csf, "icv": gm + wm + csf, "whole_brain": gm + wm}
    volumes["wm_lesions"] = float(np.count_nonzero(lesions) * voxel_ml)
    for name, labels in _by_side(templates.GROUPS | templates.PARCELS):
        volumes[name] = float(regions.voxels[labels].sum() * voxel_ml)
    return volumes


def measure_thickness(cortex: Cortex) -> dict[str, float]:
    """The millimetres of each cortical region and lobe, as `Segmentation.thickness` holds them."""
    groups = {"cortex": templates.CEREBRAL_CORTEX} | templates.GROUPS | templates.PARCELS
    cortical = {name: labels for name, labels in groups.items() if labels[0] in templates.CEREBRAL_CORTEX}
    return {name: cortex.mean_of(labels) for name, labels in _by_side(cortical)}


def _by_side(groups: Mapping[str, tuple[int, ...]]) -> Iterator[tuple[str, list[int]]]:
    """Each group whole, then its left and right halves."""
    for name, labels in groups.items():
        yield name, list(labels)
        for side in ("left", "right"):
            yield f"{name}_{side}", [label for label in labels if templates.REGIONS[label - 1].side == side]


def measure_quality(
    filled: np.ndarray, missing: np.ndarray, tissues: Tissues, model: UnifiedModel, *, affine_fit: float
) -> Quality:
    """The figures of `Quality`. The lesion-filled scan and its mask of `missing` voxels are on the tissues' grid."""
    expected = model.warp.pull(class_priors()[: WM + 1], PRIOR_GRID, model.lattice)
    found = resample(tissues.probabilities[: WM + 1], tissues.grid, model.lattice, outside=np.nan)
    brain, seen = expected[GM] + expected[WM] > 0.5, np.isfinite(found[GM])
    grey, white = (filled[tissues.mask(tissue)] for tissue in (GM, WM))
    return Quality(
        affine_fit=affine_fit,
        template_overlap=float(np.mean([_dice(found[k] > 0.5, seen & (expected[k] > 0.5)) for k in (GM, WM)])),
        contrast_to_noise=float((white.mean() - grey.mean()) / np.sqrt(white.var() + grey.var())),
        signal_to_noise=float(white.mean() / max(white.std(), 1e-3)),
        bias_range=float(np.exp(np.ptp(np.percentile(model.log_bias[brain & seen], (1, 99))))),
        smallest_jacobian=float(model.warp.jacobians().min()),
        coverage=float(seen[brain].mean()),
        missing=float(missing[tissues.labels > 0].mean()),
        stripped=model.mixture.stripped,
    )


def _dice(a: np.ndarray, b: np.ndarray) -> float:
    return float(2 * (a & b).sum() / (a.sum() + b.sum()))
