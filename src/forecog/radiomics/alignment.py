"""Putting an image and its mask on one grid, without ever interpolating."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from nibabel.spatialimages import SpatialImage

from forecog.errors import InputError
from forecog.files import PathLike
from forecog.radiomics.images import checked_shape, load_image

Source = np.ndarray | SpatialImage | PathLike

# How far, in voxels, rounding in a header may move any voxel of the mask.
ROUNDING = 0.05
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


@dataclass(frozen=True)
class AlignedPair:
    """C-ordered arrays of one shape. Column `k` of `axes` is one step along array axis `k`, in mm."""

    image: np.ndarray
    mask: np.ndarray
    axes: np.ndarray
    mask_name: str


@dataclass(frozen=True)
class _Volume:
    voxels: np.ndarray
    affine: np.ndarray | None
    name: str


def align(image: Source, mask: Source, spacing: Sequence[float] | None) -> AlignedPair:
    """Read both sources and give them the image's grid. A bare array is taken to lie on the other's grid."""
    scan, labels = _volume(image, "the image"), _volume(mask, "the mask")
    axes = _axes(labels.affine if scan.affine is None else scan.affine, spacing)
    voxels, mask_voxels = scan.voxels, _on_grid(labels, scan)
    if voxels.flags.f_contiguous:  # As NIfTI stores it: reversing the axes saves a copy.
        voxels, mask_voxels, axes = voxels.T, mask_voxels.T, axes[:, ::-1]
    return AlignedPair(np.ascontiguousarray(voxels), np.ascontiguousarray(mask_voxels), axes, labels.name)


def _volume(source: Source, name: str) -> _Volume:
    if isinstance(source, str | os.PathLike):
        source, name = load_image(source), str(source)
    if isinstance(source, SpatialImage):
        shape = checked_shape(source.shape, source.dataobj.dtype, name)  # type: ignore[attr-defined]
        return _Volume(np.asarray(source.dataobj).reshape(shape), _affine_in_mm(source, name), name)
    voxels = np.asarray(source)
    return _Volume(voxels.reshape(checked_shape(voxels.shape, voxels.dtype, name)), None, name)


def _affine_in_mm(image: SpatialImage, name: str) -> np.ndarray | None:
    if image.affine is None:
        return None
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(f"{name} has an affine that gives its voxels no size. Export it again with its geometry.")
    unit = int(image.header["xyzt_units"]) % 8 if isinstance(image.header, Nifti1Header) else 0
    return np.diag([_MM_PER_UNIT.get(unit, 1.0)] * 3 + [1.0]) @ image.affine


def _axes(affine: np.ndarray | None, spacing: Sequence[float] | None) -> np.ndarray:
    if spacing is None:
        return np.eye(3) if affine is None else affine[:3, :3]
    sizes = np.asarray(spacing, dtype=float)
    if sizes.shape != (3,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(f"spacing is {spacing}. Give three positive voxel sizes in mm, one an array axis.")
    if affine is None:
        return np.diag(sizes)
    if not np.allclose(np.linalg.norm(affine[:3, :3], axis=0), sizes, rtol=1e-3):
        raise InputError(f"spacing {spacing} contradicts the image's affine. Leave it out, or pass bare arrays.")
    return affine[:3, :3]


def _on_grid(mask: _Volume, image: _Volume) -> np.ndarray:
    if mask.affine is None or image.affine is None:
        if mask.voxels.shape != image.voxels.shape:
            raise InputError(
                f"{mask.name} has the shape {mask.voxels.shape} and {image.name} has {image.voxels.shape}. "
                "Give arrays of one shape, or images with affines."
            )
        return mask.voxels
    to_image = np.linalg.solve(image.affine, mask.affine)
    orientation = io_orientation(to_image)
    voxels = apply_orientation(mask.voxels, orientation)
    to_image = to_image @ inv_ornt_aff(orientation, mask.voxels.shape)
    corners = np.array(list(product(*((0, side - 1) for side in voxels.shape))))
    shifts = corners @ to_image[:3, :3].T + to_image[:3, 3] - corners
    offset = np.rint(shifts[0]).astype(int)
    if (error := np.abs(shifts - offset).max()) > ROUNDING:
        raise InputError(
            f"{mask.name} is not on the grid of {image.name}: its voxels lie up to {error:.2f} voxels off. "
            "Resample the mask to the image, with nearest-neighbour interpolation."
        )
    return _pasted(_Volume(voxels, None, mask.name), offset, image)


def _pasted(mask: _Volume, offset: np.ndarray, image: _Volume) -> np.ndarray:
    """The mask, whose first voxel is voxel `offset` of the image, cropped and padded to the image's shape."""
    shape = image.voxels.shape
    if mask.voxels.shape == shape and not offset.any():
        return mask.voxels
    start, stop = np.clip([offset, offset + mask.voxels.shape], 0, shape)
    overlap = mask.voxels[tuple(map(slice, start - offset, stop - offset))]
    if lost := np.count_nonzero(abs(mask.voxels) > 0) - np.count_nonzero(abs(overlap) > 0):
        raise InputError(
            f"{mask.name} has {lost:,} labelled voxels outside {image.name}. Check that the two belong together."
        )
    pasted = np.zeros_like(image.voxels, dtype=mask.voxels.dtype)
    pasted[tuple(map(slice, start, stop))] = overlap
    return pasted
