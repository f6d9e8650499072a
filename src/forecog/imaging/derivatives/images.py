"""Writing a scan's images, and reading them back. Headers are new, so they identify nobody."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from forecog import files
from forecog.imaging import templates
from forecog.imaging.change import Timepoint
from forecog.imaging.features import TISSUES, WHITE
from forecog.imaging.measure import SegmentedScan
from forecog.imaging.segmentation.grid import Grid
from forecog.radiomics import load_image

_MNI_SPACE = 4
_GREY_LABEL, _WHITE_LABEL = 1, 2
_STEPS_TO_WHITE = 1000


def write_images(paths: Mapping[str, Path], segmented: SegmentedScan) -> None:
    image, segmentation, normalised = segmented.image, segmented.segmentation, segmented.normalised

    def native(kind: str, voxels: np.ndarray, slope: float = 1) -> None:
        _write(paths[kind], image.as_stored(voxels), slope, image.stored_affine, image.space_code, image.synthetic)

    def mni(kind: str, voxels: np.ndarray, slope: float = 1, affine: np.ndarray = normalised.affine) -> None:
        _write(paths[kind], voxels, slope, affine, _MNI_SPACE, image.synthetic)

    native("corrected", *_in_steps(segmentation.corrected, normalised.white / _STEPS_TO_WHITE))
    for tissue, probability in zip(TISSUES, segmentation.probabilities, strict=True):
        native(tissue, (probability * 255 + 0.5).astype(np.uint8), 1 / 255)
    native("tissues", segmentation.tissues)
    native("lesions", segmentation.lesions.view(np.uint8))
    native("regions", segmentation.regions)
    mni("mni_scan", *_in_steps(normalised.image, WHITE / _STEPS_TO_WHITE))
    mni("mni_tissues", normalised.tissues)
    points = np.moveaxis(segmentation.transform.deformation, 0, -1)[..., None, :]
    mni("deformation", *_in_steps(points, np.abs(points).max() / np.iinfo(np.int16).max), templates.PRIOR_AFFINE)
    for sidecar in ("corrected_sidecar", "mni_sidecar"):
        files.write_json(paths[sidecar], {"SkullStripped": bool(segmentation.quality.stripped)})
    files.write_json(
        paths["affine"],
        {
            "Description": "The image gives, for each MNI voxel, its place in the scan in RAS+ mm, affine included.",
            "AffineFromScanToMNI": segmentation.transform.affine.tolist(),
        },
    )


def read_timepoint(paths: Mapping[str, Path]) -> Timepoint:
    """A finished scan from its own results, so that a later scan needs no raw file but its own."""
    scan, tissues, regions = (load_image(paths[kind]) for kind in ("corrected", "tissues", "regions"))
    whole = Grid(scan.shape, scan.affine)
    box = whole.box_around(whole.thinned(2).points_of(np.asarray(tissues.dataobj)[::2, ::2, ::2] > 0), margin=8)
    image, tissue, region = (np.ascontiguousarray(np.asarray(each.dataobj)[box]) for each in (scan, tissues, regions))
    image = np.nan_to_num(image.astype(np.float32), copy=False)
    image /= np.median(image[tissue == _WHITE_LABEL])
    masks = {name: np.isin(region, templates.GROUPS[name], kind="table") for name in ("hippocampus", "ventricles")}
    masks["whole_brain"] = (tissue == _GREY_LABEL) | (tissue == _WHITE_LABEL)
    to_mni = json.loads(paths["affine"].read_bytes())["AffineFromScanToMNI"]
    return Timepoint(image, whole.cropped(box), masks, np.array(to_mni))


def _in_steps(volume: np.ndarray, step: float) -> tuple[np.ndarray, float]:
    """Voxels and their slope. Whole steps pack several times faster and smaller than floats, but cannot hold NaN."""
    if np.isnan(volume).any():
        return volume, 1
    steps = volume / np.float32(step)
    limit = np.iinfo(np.int16).max
    return np.rint(steps, out=steps).clip(-limit, limit, out=steps).astype(np.int16), step


def _write(path: Path, voxels: np.ndarray, slope: float, affine: np.ndarray, space: int, synthetic: bool) -> None:
    image = nib.Nifti1Image(voxels, affine)
    image.set_sform(affine, space)
    image.set_qform(affine, space)
    image.header.set_xyzt_units("mm")
    image.header.set_slope_inter(slope, 0)
    image.header["descrip"] = "forecog, from a synthetic scan" if synthetic else "forecog"
    if voxels.ndim == 5:
        image.header.set_intent("vector")
    # Compressed in memory: a gzip stream that meets a full disk prints a traceback as it is collected.
    files.write_bytes(path, igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
