"""The affine step: finding the head, wherever the header puts it, and checking that it is T1-weighted."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from operator import attrgetter

import numpy as np
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging.segmentation.affine_fit import ANY_AFFINE, CENTRE, RIGID, Alignment, Contrast, PyramidLevel
from forecog.imaging.segmentation.conditioning import ConditionedScan
from forecog.imaging.segmentation.grid import ramp, regrid, smooth

T1, T2, FLAIR = (0.7, 1, 0.2), (0.55, 0.4, 1), (1, 0.8, 0.15)
CROWN_MM = 75
# Size is searched for, not descended to: from too large a start, the whole head passes for a stripped brain.
SCALES = (0.8, 0.88, 0.96, 1.04)
# Degrees of pitch, roll and yaw. Each row is tried only while the fit is not yet sound.
POSES = (
    ((10, 0, 0),),
    ((-15, 0, 0), (35, 0, 0)),
    ((-40, 0, 0), (60, 0, 0), (10, -30, 0), (10, 30, 0), (10, 0, -35), (10, 0, 35)),
)
SOUND_FIT = 0.65
LEAST_FIT = 0.35
# In a T1, white less grey matter is at least this share of white matter less CSF.
LEAST_CONTRAST = 0.04


def align(scan: ConditionedScan) -> Alignment:
    """Fit twelve parameters, or raise `InputError` if there is no head or it is not T1-weighted."""
    scan = _evenly_lit(scan)
    alignment = _search(scan, T1)
    if alignment.fit < SOUND_FIT:
        alignment = _best([alignment, _search(scan, T2), _search(scan, FLAIR)])
    _check(alignment)
    return alignment


def _evenly_lit(scan: ConditionedScan) -> ConditionedScan:
    """A coarse copy, less its noise floor, and divided by the local brightness of its tissue."""
    grid = scan.grid.respaced(2)
    values = np.minimum(regrid(scan.values, scan.grid, grid, blur=1), 1.5)
    values = np.maximum(values - np.percentile(values[::3, ::3, ::3], 10), 0)
    tissue = ramp(values, 0.2, 0.5) * values
    brightness, weight = smooth(np.stack([tissue * values, tissue]), grid, 20)
    return ConditionedScan(0.8 * values * (weight + 0.025) / (brightness + 0.02), grid)


def _search(scan: ConditionedScan, contrast: Contrast) -> Alignment:
    rough = PyramidLevel(scan, contrast, blur=6, spacing=11, scalp=True)
    middle = PyramidLevel(scan, contrast, blur=3, spacing=8)
    fine = PyramidLevel(scan, contrast, blur=2.5, spacing=5)
    crown, found = _crown(rough), []
    for poses in POSES:
        starts = [_placed(crown - (0, 0, scale * CROWN_MM), angles, scale) for angles, scale in product(poses, SCALES)]
        placed = [middle.judge(rough.refine(start, RIGID, steps=12)) for start in starts]
        for alignment in sorted(placed, key=attrgetter("fit"))[-2:]:
            found.append(middle.judge(middle.refine(alignment.to_scan, ANY_AFFINE, steps=16)))
        if _best(found).fit > SOUND_FIT:
            break
    # Bright marrow can pass for cortex, which leaves a second, larger fit beside the true one.
    smaller = _best(found).to_scan @ _placed(CENTRE, (0, 0, 0), 0.93)
    found.append(middle.judge(middle.refine(smaller, ANY_AFFINE, steps=16)))
    return middle.judge(fine.refine(_best(found).to_scan, ANY_AFFINE, steps=20))


def _best(alignments: Iterable[Alignment]) -> Alignment:
    return max(alignments, key=attrgetter("fit"))


def _crown(level: PyramidLevel) -> np.ndarray:
    """The top of the head, above its centre. A centre of mass would move with the amount of neck."""
    image = level.image[0]
    parts, _ = ndimage.label(image >= min(0.3, image.max()))
    points = level.grid.points_of(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
    first_10_ml = min(points.shape[1], 1 + round(10 / level.grid.voxel_ml))
    top = np.sort(points[2])[-first_10_ml] + 5
    return np.array([*points[:2, points[2] > top - 1.2 * CROWN_MM].mean(axis=1, dtype=float), top])


def _placed(centre: np.ndarray, degrees: tuple[int, int, int], scale: float) -> np.ndarray:
    """The template, turned and scaled, with its centre moved to `centre`."""
    matrix = np.diag([scale, scale, scale, 1.0])
    for (a, b), angle in zip(((1, 2), (2, 0), (0, 1)), np.radians(degrees), strict=True):
        matrix[[a, b]] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] @ matrix[[a, b]]
    matrix[:3, 3] = centre - matrix[:3, :3] @ CENTRE
    return matrix


def _check(alignment: Alignment) -> None:
    if alignment.fit < LEAST_FIT:
        raise InputError(
            f"no head was found: the image's best correlation with a brain is {max(alignment.fit, 0):.2f}, where "
            f"{LEAST_FIT} is needed. Give a T1-weighted scan of the whole head, with its orientation in the header."
        )
    gm, wm, csf = alignment.levels
    if csf >= gm or wm - gm < LEAST_CONTRAST * (wm - csf):
        looks = "a T2 (CSF is bright)" if csf >= gm else "FLAIR or proton density (white matter is not bright)"
        raise InputError(f"the scan is not T1-weighted: it looks like {looks}. Give the T1-weighted scan instead.")
