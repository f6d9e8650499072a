"""The steps from a raw scan to a segmentation, in order."""

from __future__ import annotations

import numpy as np

from forecog.errors import InputError
from forecog.imaging.segmentation.alignment import align
from forecog.imaging.segmentation.grid import Box, Grid
from forecog.imaging.segmentation.lesions import find_lesions
from forecog.imaging.segmentation.measures import measure_quality, measure_thickness, measure_volumes
from forecog.imaging.segmentation.preparation import condition, inspect_scan
from forecog.imaging.segmentation.priors import CENTRAL_BOX
from forecog.imaging.segmentation.regions import label_regions
from forecog.imaging.segmentation.result import Segmentation, Transform
from forecog.imaging.segmentation.thickness import measure_cortex
from forecog.imaging.segmentation.tissues import Tissues, classify_tissues
from forecog.imaging.segmentation.unified import fit_model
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
        volumes=measure_volumes(tissues, regions, lesions.mask, voxel_ml=world.voxel_ml),
        thickness=measure_thickness(cortex),
        quality=measure_quality(filled, missing[box], tissues, model, affine_fit=alignment.fit),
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
