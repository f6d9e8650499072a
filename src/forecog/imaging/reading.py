"""Reading a scan into RAS+ order, and putting results back on the file's own grid."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import orientations

from forecog.errors import InputError
from forecog.imaging.sources import MAX_VOXELS, Scan, converted
from forecog.radiomics import load_image

_RAS = orientations.axcodes2ornt("RAS")
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns.
_SAME_PLACE_MM = 0.5
_SCANNER_SPACE = 1


@dataclass(frozen=True, eq=False)
class ScanImage:
    """A scan as float32 in RAS+ order, with what its header says."""

    volume: np.ndarray
    affine: np.ndarray
    stored_affine: np.ndarray
    space_code: int
    synthetic: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    spm_tissues: np.ndarray | None

    def as_stored(self, volume: np.ndarray) -> np.ndarray:
        """A view of an array on this scan's grid, in the axis order of the file."""
        stored = orientations.io_orientation(self.stored_affine)
        return orientations.apply_orientation(volume, orientations.ornt_transform(_RAS, stored))


def read_scan(scan: Scan) -> ScanImage:
    with converted(scan) as path:
        try:
            image = _read(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), str(scan.path))) from None
    volume, affine = _in_ras_order(image)
    header = image.header
    notes, warnings = _about_orientation(header, image.shape)
    maps = [_spm_map(path, volume.shape, affine) for path in scan.spm_maps]
    return ScanImage(
        volume=volume,
        affine=affine,
        stored_affine=_affine_in_mm(image),
        space_code=int(header["sform_code"] or header["qform_code"] or _SCANNER_SPACE),
        synthetic=b"synthetic" in header["descrip"].item().lower(),
        notes=notes,
        warnings=warnings,
        spm_tissues=np.stack(maps) if maps else None,
    )


def _read(path: Path) -> nib.Nifti1Pair:
    image = load_image(path, max_voxels=MAX_VOXELS)
    if not isinstance(image, nib.Nifti1Pair):
        raise InputError(f"{path} is not a NIfTI image. Convert it to .nii or .nii.gz.")
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(f"{path}: the header's qform or sform places no voxel in space. Convert the scan again.")
    return image


def _affine_in_mm(image: nib.Nifti1Pair) -> np.ndarray:
    """The sform where its code is set, else the qform. A unit is believed only if millimetres would fit no head."""
    extent = np.abs(image.affine[:3, :3] @ image.shape).max()
    scale = 1.0 if 10 < extent < 10_000 else _MILLIMETRES.get(int(image.header["xyzt_units"]) % 8, 1.0)
    return np.diag([scale, scale, scale, 1]) @ image.affine


def _in_ras_order(image: nib.Nifti1Pair) -> tuple[np.ndarray, np.ndarray]:
    affine = _affine_in_mm(image)
    stored = orientations.io_orientation(affine)
    volume = orientations.apply_orientation(np.asarray(image.dataobj), stored)
    return np.ascontiguousarray(volume, np.float32), affine @ orientations.inv_ornt_aff(stored, image.shape)


def _about_orientation(header: nib.Nifti1Header, shape: tuple[int, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Notes, and QC warnings."""
    if not (header["sform_code"] or header["qform_code"]):
        return (), ("The header has neither a qform nor an sform, so left and right are a guess.",)
    if not (header["sform_code"] and header["qform_code"]):
        return (), ()
    try:
        sform, qform = header.get_sform(), header.get_qform()
    except (ValueError, nib.spatialimages.HeaderDataError):
        return ("The header's qform is damaged; its sform was used.",), ()
    if np.linalg.det(sform) * np.linalg.det(qform) < 0:
        return (), ("The header's qform and sform disagree on left and right; the sform was used.",)
    if _farthest_apart(sform, qform, shape) > _SAME_PLACE_MM:
        return ("The header's qform and sform disagree; the sform was used.",), ()
    return (), ()


def _spm_map(path: Path, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    if not path.exists():
        raise InputError(f"SPM's tissue map {path} does not exist. Put c1, c2 and c3 beside the scan or in --spm-maps.")
    tissue, own_affine = _in_ras_order(_read(path))
    if tissue.shape != shape or _farthest_apart(affine, own_affine, shape) > _SAME_PLACE_MM:
        raise InputError(f"{path} is not on its scan's grid. Give SPM's native-space maps, made from this very file.")
    if np.nanmax(tissue) > 1.01:
        raise InputError(f"{path} holds values above 1. Give SPM's tissue probabilities.")
    return np.nan_to_num(tissue).clip(0, 1)


def _farthest_apart(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """In mm, between where two affines put any corner of a grid."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * shape
    return float(np.linalg.norm(nib.affines.apply_affine(first - second, corners), axis=1).max())
