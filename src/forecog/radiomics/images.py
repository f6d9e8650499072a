"""Reading one 3-D image, with an error that names the file and what is wrong with it."""

from __future__ import annotations

import math
import zlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError, SpatialImage

from forecog.errors import InputError
from forecog.files import PathLike

MAX_VOXELS = 2**28
MAX_SIDE = 2**15 - 1
_BAD_GZIP: Any = isal_zlib.error  # Its stub calls the class an instance.
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, _BAD_GZIP, ImageFileError, HeaderDataError)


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
