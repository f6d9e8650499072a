"""The whole method for one scan: read, segment, normalise and measure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from nibabel.affines import voxel_sizes

from forecog.errors import InputError
from forecog.imaging import artefacts, features, quality
from forecog.imaging.method import Method
from forecog.imaging.reading import ScanImage, read_scan
from forecog.imaging.result import ScanResult
from forecog.imaging.segmentation import Segmentation, segment
from forecog.imaging.sources import Scan

_DIGITS = 7
_OASIS_ATLAS_SHAPE = (176, 208, 176)
_STRIPPED = "The scan is skull-stripped, so its ICV and CSF volume are estimates."
_RESAMPLED = "The scan seems to have been interpolated from slices that were thicker than its voxels."
_ENHANCED = "Its header or name says that gadolinium was given, which changes volumes and radiomics."


@dataclass(frozen=True, eq=False)
class SegmentedScan:
    """A scan as it was read, its segmentation, and both in MNI space."""

    image: ScanImage
    segmentation: Segmentation
    normalised: features.Normalised


def segment_scan(scan: Scan, method: Method) -> SegmentedScan:
    image = read_scan(scan)
    try:
        segmentation = segment(image.volume, image.affine, tissues=image.spm_tissues)
    except InputError as error:
        raise InputError(f"{scan.path}: {error}") from None
    return SegmentedScan(image, segmentation, features.normalise(segmentation, method))


def measure(scan: Scan, segmented: SegmentedScan, method: Method) -> ScanResult:
    """Take a segmented scan's features, and check its quality."""
    image, segmentation, normalised = segmented.image, segmented.segmentation, segmented.normalised
    measured = {
        **features.volumes(segmentation),
        **features.thickness(segmentation),
        **features.tissue_radiomics(normalised, method),
        **features.region_radiomics(segmentation, normalised.white, method),
    }
    distance = 0 if _is_in_oasis_atlas(image) else artefacts.template_distance(segmentation.transform.affine)
    figures = {
        **asdict(segmentation.quality),
        **quality.figures_from(measured),
        **artefacts.motion(segmentation, normalised.white),
        "enhancement": artefacts.enhancement(normalised),
        "cut_surface_cm2": artefacts.cut_surface(segmentation),
        "template_distance": distance,
        "resolution_mm": artefacts.resolution(segmentation),
        "voxel_mm": voxel_sizes(image.affine).max(),
        "voxel_mm3": voxel_sizes(image.affine).prod(),
    }
    resampled = figures["resolution_mm"] > 1.01 * figures["voxel_mm"]
    if not image.sides_known:
        measured |= {name: math.nan for name in measured if "_left_" in name or "_right_" in name}
    return ScanResult(
        scan=scan,
        fingerprint=method.fingerprint,
        synthetic=image.synthetic,
        notes=[*image.notes, *[_STRIPPED] * segmentation.quality.stripped, *[_RESAMPLED] * int(resampled)],
        warnings=[*image.warnings, *[_ENHANCED] * scan.contrast_agent, *quality.qc_warnings(figures)],
        figures=_plain(figures),
        features=_plain(measured),
    )


def _is_in_oasis_atlas(image: ScanImage) -> bool:
    """OASIS's `t88` files are scaled to an atlas that is as small as a real head, so only their grid tells them."""
    return image.volume.shape == _OASIS_ATLAS_SHAPE and np.allclose(voxel_sizes(image.affine), 1)


def _plain(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None for name, value in values.items()}
