"""Reading a scan into RAS+ order, and putting results back on the file's own grid."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
from nibabel import orientations
from nibabel.eulerangles import euler2mat
from nibabel.orientations import axcodes2ornt, ornt2axcodes
from scipy import fft

from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, regrid
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.sources import MAX_VOXELS, Scan, converted, is_pair, spm_matrix_of, states_orientation
from forecog.radiomics import load_image

_RAS = orientations.axcodes2ornt("RAS")
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns.
_SAME_PLACE_MM = 0.5
_SCANNER_SPACE = 1
_OASIS_AXES = "ASL"

_SPACING = 6
_PITCHES = np.radians([-20, 0, 20])
_SIZES = (0.87, 0.96)
_BRAIN_CENTRE = np.array([0.0, -18, 10])


@dataclass(frozen=True, eq=False)
class ScanImage:
    """A scan's voxels as float32 in RAS+ order, with what its header says.

    Attributes
    ----------
    affine, stored_affine
        The voxel-to-world matrices of `volume`, and of the array as the file stores it.
    space_code
        NIfTI's code for the world's space, which the results keep.
    sides_known
        False if the image may be mirrored.
    notes, warnings
        What a reviewer should know of the header.
    spm_tissues
        SPM's three tissue maps on the same grid, if they were asked for.
    """

    volume: np.ndarray
    affine: np.ndarray
    stored_affine: np.ndarray
    space_code: int
    synthetic: bool
    sides_known: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    spm_tissues: np.ndarray | None

    def as_stored(self, volume: np.ndarray) -> np.ndarray:
        """A view of an array on this scan's grid, in the axis order of the file."""
        stored = orientations.io_orientation(self.stored_affine)
        return orientations.apply_orientation(volume, orientations.ornt_transform(_RAS, stored))


class _Placement(NamedTuple):
    affine: np.ndarray
    note: str = ""
    warning: str = ""
    sides_known: bool = True


def read_scan(scan: Scan) -> ScanImage:
    """Read a scan's voxels, and place them by its header or else by the look of the head."""
    with converted(scan) as path:
        try:
            _check_spm_matrix(path)
            image: Any = load_image(path, max_voxels=MAX_VOXELS)
            placed = _as_stated(image, path) if states_orientation(path) else _as_found(image, scan)
        except InputError as error:
            raise InputError(str(error).replace(str(path), str(scan.path))) from None
    volume, affine = _in_ras_order(image, placed.affine)
    header = image.header
    maps = [_spm_map(path, volume.shape, affine) for path in scan.spm_maps]
    return ScanImage(
        volume=volume,
        affine=affine,
        stored_affine=placed.affine,
        space_code=int(header.get("sform_code") or header.get("qform_code") or _SCANNER_SPACE),
        synthetic=b"synthetic" in bytes(header.get("descrip", b"")).lower(),
        sides_known=placed.sides_known,
        notes=(placed.note,) if placed.note else (),
        warnings=(placed.warning,) if placed.warning else (),
        spm_tissues=np.stack(maps) if maps else None,
    )


def _check_spm_matrix(path: Path) -> None:
    """nibabel reads any `.mat` beside an Analyze image, and would blame the image for a bad one."""
    matrix = spm_matrix_of(path)
    if not (is_pair(path) and matrix.is_file() and matrix.stat().st_size):
        return
    from scipy.io import loadmat

    with suppress(Exception):
        if {"mat", "M"} & loadmat(matrix).keys():
            return
    with suppress(Exception):
        if isinstance(nib.load(path), nib.Nifti1Pair):
            return
    raise InputError(f"{matrix} holds no orientation from SPM. Move it away from {path.name}.")


def _as_stated(image: Any, path: Path) -> _Placement:
    affine, header = _stated_affine(image, path), image.header
    if not (header.get("sform_code") and header.get("qform_code")):
        return _Placement(affine)
    try:
        sform, qform = header.get_sform(), header.get_qform()
    except (ValueError, nib.spatialimages.HeaderDataError):
        return _Placement(affine, note="The header's qform is damaged; its sform was used.")
    if np.linalg.det(sform) * np.linalg.det(qform) < 0:
        return _Placement(
            affine, warning="The header's qform and sform disagree on left and right; the sform was used."
        )
    if _farthest_apart(sform, qform, image.shape) > _SAME_PLACE_MM:
        return _Placement(affine, note="The header's qform and sform disagree; the sform was used.")
    return _Placement(affine)


def _as_found(image: Any, scan: Scan) -> _Placement:
    """For a header with no orientation: the user's word, else OASIS's convention if the image bears it out."""
    voxel_mm = np.abs(image.header.get_zooms()[:3], dtype=float)
    if not (np.isfinite(voxel_mm).all() and voxel_mm.all()):
        raise InputError(f"{scan.path}: the header gives no voxel size. Convert the scan again.")
    axes = scan.orientation or likeliest_axes(np.asarray(image.dataobj, np.float32), voxel_mm)
    affine = affine_of(axes, image.shape, voxel_mm)
    if scan.orientation:
        return _Placement(affine, note=f"The header gives no orientation; the axes are {axes}, as --orientation says.")
    if axes == _OASIS_AXES and scan.participant.startswith(("OAS1_", "OAS2_")):
        return _Placement(affine, note=f"The header gives no orientation; the axes are {axes}, as OASIS stores them.")
    mirrored = axes.translate(str.maketrans("LR", "RL"))
    warning = (
        "The header gives no orientation, so left and right are a guess, and figures by side are blank. "
        f"Pass --orientation {axes} or {mirrored}, whichever says where the array's axes point."
    )
    return _Placement(affine, warning=warning, sides_known=False)


def _stated_affine(image: Any, path: Path) -> np.ndarray:
    """The sform where its code is set, else the qform. A unit is believed only if millimetres would fit no head."""
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(f"{path}: the header's qform or sform places no voxel in space. Convert the scan again.")
    extent = np.abs(image.affine[:3, :3] @ image.shape).max()
    scale = 1.0 if 10 < extent < 10_000 else _MILLIMETRES.get(int(image.header.get("xyzt_units", 0)) % 8, 1.0)
    return np.diag([scale, scale, scale, 1]) @ image.affine


def _in_ras_order(image: Any, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stored = orientations.io_orientation(affine)
    volume = orientations.apply_orientation(np.asarray(image.dataobj), stored)
    return np.ascontiguousarray(volume, np.float32), affine @ orientations.inv_ornt_aff(stored, image.shape)


def _spm_map(path: Path, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    if not path.exists():
        raise InputError(f"SPM's tissue map {path} does not exist. Put c1, c2 and c3 beside the scan or in --spm-maps.")
    image = load_image(path, max_voxels=MAX_VOXELS)
    tissue, own_affine = _in_ras_order(image, _stated_affine(image, path))
    if tissue.shape != shape or _farthest_apart(affine, own_affine, shape) > _SAME_PLACE_MM:
        raise InputError(f"{path} is not on its scan's grid. Give SPM's native-space maps, made from this very file.")
    if np.nanmax(tissue) > 1.01:
        raise InputError(f"{path} holds values above 1. Give SPM's tissue probabilities.")
    return np.nan_to_num(tissue).clip(0, 1)


def _farthest_apart(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """In mm, between where two affines put any corner of a grid."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * shape
    return float(np.linalg.norm(nib.affines.apply_affine(first - second, corners), axis=1).max())


def affine_of(axes: str, shape: tuple[int, ...], voxel_mm: np.ndarray) -> np.ndarray:
    """The voxel-to-world matrix of an array whose axes point as in `axes`, such as ASL, with its centre at 0."""
    affine = np.diag([0.0, 0, 0, 1])
    for axis, (world, sign) in enumerate(axcodes2ornt(axes)):
        affine[int(world), axis] = sign * voxel_mm[axis]
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine


def likeliest_axes(volume: np.ndarray, voxel_mm: np.ndarray) -> str:
    """Of the 24 orientations with Analyze's usual handedness, the one in which the head best matches the template."""
    grid = Grid(volume.shape, np.diag([*voxel_mm, 1]))
    finite = np.nan_to_num(volume, nan=0, posinf=0, neginf=0)
    sample = finite.ravel()[::7]
    brightest = np.percentile(sample[sample >= sample.mean()], 95)
    small = regrid(finite.clip(0, brightest), grid, grid.respaced(_SPACING), blur=_SPACING / 2).astype(float)
    brains = _template_brains()
    fits = {}
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        axes = "".join(ornt2axcodes(np.column_stack([order, signs])))
        if np.linalg.det(affine_of(axes, volume.shape, voxel_mm)) < 0:
            turned = small[:: signs[0], :: signs[1], :: signs[2]].transpose(np.argsort(order))
            fits[axes] = _best_correlation(turned, brains)
    return max(fits, key=fits.__getitem__)


def _template_brains() -> list[tuple[np.ndarray, np.ndarray]]:
    """At a few sizes and pitches: where the brain is, with a margin, and its contrast there, of mean 0 and norm 1."""
    whole = Grid(templates.SHAPE, templates.AFFINE)
    source = whole.respaced(3)
    brain = templates.t1() * templates.intracranial()
    images = np.stack([regrid(each, whole, source, blur=_SPACING / 2) for each in (brain, templates.intracranial())])
    lattice = Grid.spanning((-78, -96, -84), (78, 96, 84), _SPACING)
    brains = []
    for size, pitch in product(_SIZES, _PITCHES):
        placement = np.eye(4)
        placement[:3, :3] = size * euler2mat(x=pitch)
        placement[:3, 3] = -placement[:3, :3] @ _BRAIN_CENTRE
        values, cavity = resample(images, source.moved(placement), lattice, outside=0)
        inside = cavity > 0.3
        contrast = (values - values[inside].mean()) * inside
        brains.append((inside.astype(np.float32), contrast / np.linalg.norm(contrast)))
    return brains


def _best_correlation(image: np.ndarray, brains: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Over every brain and every translation."""
    shape = [fft.next_fast_len(max(sides) + 4) for sides in zip(image.shape, brains[0][0].shape, strict=True)]
    image = (image / (image.max() or 1)).astype(np.float32)
    plain, squared = fft.rfftn(image, shape), fft.rfftn(image**2, shape)
    best = 0.0
    for inside, contrast in brains:
        window, pattern = (fft.rfftn(each, shape).conj() for each in (inside, contrast))
        sums, squares, products = (
            fft.irfftn(each, shape) for each in (plain * window, squared * window, plain * pattern)
        )
        spread = np.sqrt(np.maximum(squares - sums**2 / inside.sum(), 1e-3 * inside.sum()))
        best = max(best, float((products / spread).max()))
    return best
