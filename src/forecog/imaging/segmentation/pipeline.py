"""The steps from a raw scan to a segmentation, in order, and its volumes, thicknesses and figures of quality."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.segmentation.alignment import align
from forecog.imaging.segmentation.grid import Box, Grid
from forecog.imaging.segmentation.lesions import find_lesions
from forecog.imaging.segmentation.preparation import condition, inspect_scan
from forecog.imaging.segmentation.priors import CENTRAL_BOX, GM, PRIOR_GRID, WM, class_priors
from forecog.imaging.segmentation.regions import Regions, label_regions
from forecog.imaging.segmentation.result import Quality, Segmentation, Transform
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.thickness import Cortex, measure_cortex
from forecog.imaging.segmentation.tissues import Tissues, classify_tissues
from forecog.imaging.segmentation.unified import UnifiedModel, fit_model
from forecog.workers import one_blas_thread


def segment(volume: np.ndarray, affine: np.ndarray, *, tissues: np.ndarray | None = None) -> Segmentation:
    """Segment a T1-weighted head into tissues and regions.

    Parameters
    ----------
    volume
        The scan, in any axis order and units. It may hold NaN.
    affine
        Its 4 x 4 matrix from voxels to RAS+ millimetres. The origin does not matter.
    tissues
        Grey matter, white matter and CSF probabilities (3, X, Y, Z) from another program, to use in place of ours.

    Returns
    -------
    Segmentation
        The tissues, regions and lesions on the scan's own grid, with volumes, thicknesses and figures of quality.

    Raises
    ------
    InputError
        If the image holds no head, or is not T1-weighted.

    Examples
    --------
    >>> from forecog.imaging.simulation import simulate_head
    >>> scan = simulate_head(voxel_mm=3).image  # synthetic
    >>> volumes = segment(scan.get_fdata(), scan.affine).volumes
    >>> volumes["hippocampus"] < volumes["gm"] < volumes["icv"]
    True
    """
    if tissues is not None and tissues.shape != (3, *volume.shape):
        raise InputError(f"the tissue maps have shape {tissues.shape}. Give three maps on the scan's own grid.")
    with one_blas_thread:
        return _segment(volume, np.asarray(affine, float), tissues)


def _segment(volume: np.ndarray, affine: np.ndarray, given: np.ndarray | None) -> Segmentation:
    world = Grid(volume.shape, affine)
    conditioned = condition(volume, world)
    alignment = align(conditioned)
    scan = inspect_scan(conditioned, alignment.to_scan)
    model = fit_model(scan)

    box, bias = model.cranium(scan.grid), model.bias_on(scan.grid)
    unbiased, grid = scan.values[box] / bias[box], scan.grid.cropped(box)
    lesions = find_lesions(unbiased, grid, model.mixture.levels, model.warp)
    filled = lesions.filled(unbiased, model.mixture.levels)

    if given is None:
        tissues = classify_tissues(filled, grid, model, noise=scan.noise)
    else:
        probabilities = np.fmax(given[:, *box], 0, dtype=np.float32)
        tissues = Tissues.from_probabilities(probabilities, grid, model.mixture.levels)
    _check_tissues(tissues)
    regions = label_regions(filled, tissues, model.warp)
    cortex = measure_cortex(filled, tissues, regions.labels, world.cropped(box))

    missing = ~np.isfinite(volume)
    bias /= bias[box][tissues.labels > 0].mean()
    corrected = np.divide(volume, bias, out=bias)
    corrected[missing] = np.nan
    return Segmentation(
        affine=affine,
        corrected=corrected,
        probabilities=_uncropped(tissues.probabilities, box, volume.shape),
        tissues=_uncropped(tissues.labels, box, volume.shape),
        regions=_uncropped(regions.labels, box, volume.shape),
        lesions=_uncropped(lesions.mask, box, volume.shape),
        transform=Transform(np.linalg.inv(alignment.to_scan), model.warp),
        volumes=_volumes(tissues, regions, lesions.mask, voxel_ml=world.voxel_ml),
        thickness=_thickness(cortex),
        quality=_quality(filled, missing[box], tissues, model, affine_fit=alignment.fit),
    )


def _check_tissues(tissues: Tissues) -> None:
    centre = tissues.labels[tissues.grid.box_around(CENTRAL_BOX)]
    if not all((centre == label).any() for label in (1, 2, 3)):
        raise InputError(
            "grey matter, white matter and CSF were not all found in the middle of the head. Check that the scan is "
            "T1-weighted, and that any tissue maps given with it are its own and in its space."
        )


def _uncropped(array: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    whole = np.zeros((*array.shape[:-3], *shape), array.dtype)
    x, y, z = box
    whole[..., x, y, z] = array
    return whole


def _volumes(tissues: Tissues, regions: Regions, lesions: np.ndarray, *, voxel_ml: float) -> dict[str, float]:
    """The millilitres of each tissue and region, as `Segmentation.volumes` holds them."""
    gm, wm, csf = (tissues.probabilities.sum(axis=(1, 2, 3), dtype=float) * voxel_ml).tolist()
    volumes = {"gm": gm, "wm": wm, "csf": csf, "icv": gm + wm + csf, "whole_brain": gm + wm}
    volumes["wm_lesions"] = float(np.count_nonzero(lesions) * voxel_ml)
    for name, labels in _by_side(templates.GROUPS | templates.PARCELS):
        volumes[name] = float(regions.voxels[labels].sum() * voxel_ml)
    return volumes


def _thickness(cortex: Cortex) -> dict[str, float]:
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


def _quality(
    filled: np.ndarray, missing: np.ndarray, tissues: Tissues, model: UnifiedModel, *, affine_fit: float
) -> Quality:
    """The figures of `Quality`. The lesion-filled scan and its mask of `missing` voxels are on the tissues' grid."""
    expected = model.warp.pull(class_priors()[: WM + 1], PRIOR_GRID, model.lattice)
    found = resample(tissues.probabilities[: WM + 1], tissues.grid, model.lattice, outside=np.nan)
    brain, seen = expected[GM] + expected[WM] > 0.5, np.isfinite(found[GM])
    grey, white = (filled[tissues.mask(tissue)] for tissue in (GM, WM))
    overlaps = [_dice(found[tissue] > 0.5, seen & (expected[tissue] > 0.5)) for tissue in (GM, WM)]
    log_bias_range = np.ptp(np.percentile(model.log_bias[brain & seen], (1, 99)))
    return Quality(
        affine_fit=affine_fit,
        template_overlap=float(np.mean(overlaps)),
        contrast_to_noise=float((white.mean() - grey.mean()) / np.sqrt(white.var() + grey.var())),
        signal_to_noise=float(white.mean() / max(white.std(), 1e-3)),
        bias_range=float(np.exp(log_bias_range)),
        smallest_jacobian=float(model.warp.jacobians().min()),
        coverage=float(seen[brain].mean()),
        missing=float(missing[tissues.labels > 0].mean()),
        stripped=model.mixture.stripped,
    )


def _dice(a: np.ndarray, b: np.ndarray) -> float:
    return float(2 * (a & b).sum() / (a.sum() + b.sum()))
