"""Reading the open scans' reference labels, and what `forecog mri` made of those scans."""

from __future__ import annotations

from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.timing import REAL_DATA

SCANS = REAL_DATA / "scans"
LESION_MASK = "label-lesion_mask"


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    image = nib.as_closest_canonical(nib.load(path))
    return np.asanyarray(image.dataobj), image.affine


def result(out: Path, scan: str, kind: str) -> np.ndarray:
    return read(out / f"sub-{scan}/anat/sub-{scan}_{kind}.nii.gz")[0]


def dice(a: np.ndarray, b: np.ndarray) -> float:
    return 2 * (a & b).sum() / (a.sum() + b.sum())
