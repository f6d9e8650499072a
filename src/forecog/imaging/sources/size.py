"""How much memory a scan will take to measure, judged without reading its voxels."""

from __future__ import annotations

import math

import nibabel as nib

from forecog.imaging.sources.scan import Scan

MAX_VOXELS = 2**27
_BYTES_A_WORKER = 600 * 2**20
_BYTES_A_VOXEL = 50
_USUAL_VOXELS = 256**3


def memory_needed(scan: Scan) -> int:
    """In bytes. A scan that will be refused needs none for its voxels."""
    voxels = _USUAL_VOXELS if scan.series else _voxels(scan)
    return _BYTES_A_WORKER + _BYTES_A_VOXEL * voxels * (voxels <= MAX_VOXELS)


def _voxels(scan: Scan) -> int:
    try:
        if scan.path.is_dir():
            return sum(file.stat().st_size for file in scan.files()) // 2
        sides = [int(side) for side in nib.load(scan.path).shape]  # type: ignore[attr-defined]
        return math.prod(sides)
    except Exception:  # Whatever is wrong is reported when the scan's turn comes.
        return 0
