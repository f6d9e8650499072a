"""The whole method for one scan: read, segment, normalise and measure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from nibabel.affines import voxel_sizes

from forecog.errors import InputError
from forecog.imaging import artefacts, features, quality
from forecog.imaging.method import Method
from forecog.imaging.reading import ScanImage, read_scan
from forecog.imaging.result import ScanResult
from forecog.imaging.segmentation import Segmentation, segment
from forecog.imaging.sources import Scan

_DIGITS = 7
_STRIPPED = "The scan is skull-stripped, so its ICV and CSF volume are estimates."
_ENHANCED = "Its header or name says that gadolinium was given, which changes volumes and radiomics."


@dataclass(frozen=True, eq=False)
class SegmentedScan:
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
    image, segmentation, normalised = segmented.image, segmented.segmentation, segmented.normalised
    measured = {
        **features.volumes(segmentation),
        **features.thickness(segmentation),
        **features.tissue_radiomics(normalised, method),
        **features.region_radiomics(segmentation, normalised.white, method),
    }
    figures = {
        **asdict(segmentation.quality),
        **quality.figures_from(measured),
        **artefacts.motion(segmentation, normalised.white),
        "enhancement": artefacts.enhancement(normalised),
        "voxel_mm": voxel_sizes(image.affine).max(),
    }
    if not image.sides_known:
        measured |= {name: math.nan for name in measured if "_left_" in name or "_right_" in name}
    return ScanResult(
        scan=scan,
        fingerprint=method.fingerprint,
        synthetic=image.synthetic,
        notes=[*image.notes, *[_STRIPPED] * segmentation.quality.stripped],
        warnings=[*image.warnings, *[_ENHANCED] * scan.contrast_agent, *quality.qc_warnings(figures)],
        figures=_plain(figures),
        features=_plain(measured),
    )


def _plain(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None for name, value in values.items()}
