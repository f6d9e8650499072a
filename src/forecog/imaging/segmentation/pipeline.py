"""The steps from a raw scan to a segmentation, in order."""

from __future__ import annotations

import numpy as np

from forecog.errors import InputError
from forecog.imaging.segmentation.alignment import align
from forecog.imaging.segmentation.conditioning import condition
from forecog.imaging.segmentation.grid import Box, Grid
from forecog.imaging.segmentation.measures import measure_quality, measure_volumes
from forecog.imaging.segmentation.priors import CENTRAL_BOX
from forecog.imaging.segmentation.regions import label_regions
from forecog.imaging.segmentation.result import Segmentation
from forecog.imaging.segmentation.tissues import Tissues, classify_tissues
from forecog.imaging.segmentation.transform import Transform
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

    Raises
    ------
    InputError
        If the image holds no head, or is not T1-weighted.
    """
    if tissues is not None and tissues.shape != (3, *volume.shape):
        raise InputError(f"the tissue maps have shape {tissues.shape}. Give three maps on the scan's own grid.")
    with one_blas_thread:
        return _segment(volume, np.asarray(affine, float), tissues)


def _segment(volume: np.ndarray, affine: np.ndarray, given: np.ndarray | None) -> Segmentation:
    scan = condition(volume, Grid(volume.shape, affine))
    alignment = align(scan)
    model = fit_model(scan, alignment.to_scan)
    box, bias = model.cranium(), model.bias_on(model.grid)
    corrected, grid, missing = scan.values[box] / bias[box], model.grid.cropped(box), ~np.isfinite(volume)
    if given is None:
        tissues = classify_tissues(corrected, grid, model)
    else:
        tissues = Tissues.from_probabilities(np.fmax(given[:, *box], 0, dtype=np.float32), grid)
    _check_tissues(tissues)
    regions = label_regions(corrected, tissues, model.warp)
    bias /= bias[box][tissues.labels > 0].mean()
    restored = np.divide(volume, bias, out=bias)
    restored[missing] = np.nan
    return Segmentation(
        affine=affine,
        corrected=restored,
        probabilities=_uncropped(tissues.probabilities, box, volume.shape),
        tissues=_uncropped(tissues.labels, box, volume.shape),
        regions=_uncropped(regions.labels, box, volume.shape),
        transform=Transform(np.linalg.inv(alignment.to_scan), model.warp),
        volumes=measure_volumes(tissues, regions, voxel_ml=scan.grid.voxel_ml),
        quality=measure_quality(corrected, missing[box], tissues, model, affine_fit=alignment.fit),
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
