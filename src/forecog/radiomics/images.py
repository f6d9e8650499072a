"""Reading an image and its mask, and putting both on one grid. An error names the file and what is wrong with it."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import Nifti1Header
from nibabel.openers import ImageOpener
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from nibabel.spatialimages import HeaderDataError, SpatialImage

from forecog.errors import InputError
from forecog.files import PathLike

MAX_VOXELS = 2**28
MAX_SIDE = 2**15 - 1
_BAD_GZIP: Any = isal_zlib.error  # Its stub calls the class an instance.
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, _BAD_GZIP, ImageFileError, HeaderDataError)

Source = np.ndarray | SpatialImage | PathLike

# How far, in voxels, rounding in a header may move any voxel of the mask.
ROUNDING = 0.05
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


def load_image(path: PathLike, *, max_voxels: int = MAX_VOXELS) -> SpatialImage:
    """Read a NIfTI or MGH file into memory as a 3-D nibabel image that keeps the file's header.

    Trailing axes of length 1 are dropped. An image of over `max_voxels` is refused before its voxels are read.
    """
    image = _open(Path(path))
    shape = checked_shape(image.shape, image.get_data_dtype(), str(path), max_voxels)
    try:
        voxels = _read_voxels(image)
    except _UNREADABLE as error:
        raise InputError(f"{path} is truncated or damaged. Copy or export it again.") from error
    return type(image)(voxels.reshape(shape), image.affine, image.header)


def checked_shape(shape: tuple[int, ...], dtype: np.dtype, name: str, max_voxels: int = MAX_VOXELS) -> tuple[int, ...]:
    """The three sides of an image that holds one volume of real numbers. A 2-D image is one slice."""
    shape = tuple(map(int, shape))
    sides = "x".join(map(str, shape))
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) > 1:
        raise InputError(f"{name} has the shape {sides or '()'}, which is not one 3-D volume. Give a single volume.")
    if math.prod(shape) > max_voxels or max(shape) > MAX_SIDE:
        raise InputError(
            f"{name} has {sides} voxels, over the limit of {max_voxels:,} in all and {MAX_SIDE:,} a side. "
            "Crop or resample it."
        )
    if dtype.kind not in "biuf":
        raise InputError(f"{name} holds {dtype} values. Give an image with one real number a voxel.")
    return (*shape, 1)[:3]


def _open(path: Path) -> SpatialImage:
    if not path.is_file():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give the path of an image.")
    try:
        image = nib.load(path)
        if not isinstance(image, SpatialImage):
            raise ImageFileError("not a volume")
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Ask for access to it.") from error
    except _UNREADABLE as error:
        raise InputError(f"{path} is not a NIfTI image, or its header is damaged. Give a .nii or .nii.gz.") from error
    return image


def _read_voxels(image: Any) -> np.ndarray:
    holder = image.file_map["image"]
    is_gzipped = holder.filename.lower().endswith((".gz", ".mgz"))
    stream: Any = igzip.open(holder.filename) if is_gzipped else ImageOpener(holder.filename).fobj
    with stream:
        holder.fileobj = stream
        voxels = np.asarray(type(image).from_file_map(image.file_map, mmap=False).dataobj)
        while stream.read(2**20):  # gzip tests its checksum only at the end of the stream.
            pass
    return voxels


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
