"""The whole method for one scan: read, segment, normalise and measure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from nibabel.affines import voxel_sizes

from forecog.errors import InputError
from forecog.imaging import features, quality
from forecog.imaging.head import Head, read_head
from forecog.imaging.method import Method
from forecog.imaging.result import Result
from forecog.imaging.segmentation import Segmentation, segment
from forecog.imaging.sources import Scan

_DIGITS = 7


@dataclass(frozen=True, eq=False)
class Images:
    head: Head
    segmentation: Segmentation
    normalised: features.Normalised


def segment_scan(scan: Scan, method: Method) -> Images:
    head = read_head(scan)
    try:
        segmentation = segment(head.volume, head.affine, tissues=head.spm_tissues)
    except InputError as error:
        raise InputError(f"{scan.path}: {error}") from None
    return Images(head, segmentation, features.normalise(segmentation, method))


def measure(scan: Scan, images: Images, method: Method) -> Result:
    head, segmentation, normalised = images.head, images.segmentation, images.normalised
    measured = {
        **features.volumes(segmentation),
        **features.tissue_radiomics(normalised, method),
        **features.region_radiomics(segmentation, normalised.white, method),
    }
    figures = {
        **asdict(segmentation.quality),
        **quality.figures_from(measured),
        "voxel_mm": voxel_sizes(head.affine).max(),
    }
    return Result(
        scan=scan,
        fingerprint=method.fingerprint,
        synthetic=head.synthetic,
        notes=list(head.notes),
        doubts=[*head.doubts, *quality.doubts_about(figures)],
        figures=_plain(figures),
        features=_plain(measured),
    )


def _plain(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None for name, value in values.items()}
