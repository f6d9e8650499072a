"""The affine step: finding the head, wherever the header puts it, and checking that it is a T1-weighted one.

The smoothed scan is regressed on the template's brain, its scalp and a bias, so that a stripped scan fits too.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from forecog.errors import InputError
from forecog.imaging.segmentation.conditioning import Scan
from forecog.imaging.segmentation.grid import Grid, regrid
from forecog.imaging.segmentation.priors import CSF, GM, PRIOR_GRID, SOFT, WM, class_priors, near_ventricles
from forecog.imaging.segmentation.sampling import sample

CENTRE = np.array([0.0, -18, 20])
CROWN_MM = 75
# Size is searched for, not descended to: from too large a start, the whole head passes for a stripped brain.
SCALES = (0.8, 0.88, 0.96, 1.04)
# Degrees of pitch, roll and yaw. The later poses are tried only while no head has been found.
POSES = (
    ((10, 0, 0),),
    ((-15, 0, 0), (35, 0, 0)),
    ((-40, 0, 0), (60, 0, 0), (0, -30, 0), (0, 30, 0), (0, 0, -35), (0, 0, 35)),
)
SOUND_FIT = 0.65
LEAST_FIT = 0.3

_ANY_AFFINE = np.eye(12)
_RIGID = np.array(
    [
        [0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1],
        [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0, 0, 0, -1, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0],
    ],
    float,
).T


@dataclass(frozen=True, eq=False)
class Alignment:
    """`to_scan` takes MNI millimetres to the scan's.

    Well inside the skull, `fit` is the scan's correlation with a T1-weighted template, and `levels` are the intensities
    of grey matter, white matter and CSF.
    """

    to_scan: np.ndarray
    fit: float
    levels: np.ndarray


def align(scan: Scan) -> Alignment:
    """Fit twelve parameters, or raise `InputError` if there is no head or it is not T1-weighted."""
    rough, middle = _Level(scan, blur=6, spacing=11, reach=24), _Level(scan, blur=3, spacing=8, reach=8)
    crown, found = _crown(rough.image[0], rough.grid), []
    for poses in POSES:
        starts = [_start(crown, angles, scale) for angles, scale in product(poses, SCALES)]
        placed = [middle.judge(rough.refine(start, _RIGID, steps=12)) for start in starts]
        for alignment in sorted(placed, key=lambda alignment: alignment.fit)[-2:]:
            found.append(middle.judge(middle.refine(alignment.to_scan, _ANY_AFFINE, steps=16)))
        best = max(found, key=lambda alignment: alignment.fit)
        if best.fit > SOUND_FIT:
            break
    fine = _Level(scan, blur=2, spacing=5, reach=8)
    alignment = fine.judge(fine.refine(best.to_scan, _ANY_AFFINE, steps=20))
    _check(alignment)
    return alignment


class _Level:
    """The scan and the template at one degree of blur."""

    def __init__(self, scan: Scan, *, blur: float, spacing: float, reach: float) -> None:
        self.grid = scan.grid.respaced(max(blur, 3))
        image = np.minimum(regrid(scan.values, scan.grid, self.grid, blur=blur), 1.2)
        slopes = np.tensordot(np.linalg.inv(self.grid.affine)[:3, :3].T, np.gradient(image), axes=1)
        self.image = np.concatenate([image[None], slopes], dtype=np.float32)
        self.points, self.classes, self.design = _template_points(blur, spacing, reach)

    def refine(self, to_scan: np.ndarray, freedom: np.ndarray, *, steps: int) -> np.ndarray:
        """Gauss-Newton on the unexplained share of variance, over the directions in `freedom`."""
        for _ in range(steps):
            values = sample(self.image, self.grid, to_scan[:3] @ self.points, outside=np.nan)
            seen = np.isfinite(values[0])
            if seen.mean() < 0.4 or np.ptp(values[0, seen]) < 0.05 or not _is_head_shaped(to_scan):
                break
            values, design = values[:, seen], self.design[:, seen]
            slopes = (to_scan[:3, :3].T @ values[1:])[:, None] * self.points[:, seen]
            columns = np.vstack([values[:1], freedom.T @ slopes.reshape(12, -1)])
            explained = design @ columns.T
            levels = np.linalg.solve(design @ design.T + 1e-3 * np.eye(len(design)), explained)
            squares, sums = columns @ columns.T, columns.sum(axis=1)
            residual, total = squares - explained.T @ levels, squares - np.outer(sums, sums) / seen.sum()
            unexplained = residual[0, 0] / total[0, 0]
            curvature = residual[1:, 1:] + np.diag(1e-3 * np.diag(residual)[1:] + 1e-9)
            step = 1.5 * np.linalg.solve(curvature, unexplained * total[0, 1:] - residual[0, 1:])
            to_scan = to_scan + to_scan[:, :3] @ (freedom @ step).reshape(3, 4)
        return to_scan

    def judge(self, to_scan: np.ndarray) -> Alignment:
        """Looks inside the brain only, since any blob has a bright inside and a dark outside."""
        values = sample(self.image[0], self.grid, to_scan[:3] @ self.points, outside=np.nan)
        inner = self.classes[: CSF + 1].sum(axis=0) > 0.9
        used = inner & np.isfinite(values)
        if used.sum() < 0.5 * inner.sum() or np.ptp(values[used]) < 0.05 or not _is_head_shaped(to_scan):
            return Alignment(to_scan, 0, np.zeros(3))
        values, brain, trends = values[used], self.design[0, used], self.design[2:, used].T
        pair = np.column_stack([values, brain])
        fit = np.corrcoef((pair - trends @ np.linalg.lstsq(trends, pair)[0]).T)[0, 1]
        levels = np.linalg.lstsq(np.column_stack([self.classes[: CSF + 1, used].T, trends[:, 1:]]), values)[0]
        return Alignment(to_scan, float(fit), levels[: CSF + 1])


@cache
def _template_points(blur: float, spacing: float, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points within about `reach` of the brain; their classes; and the regressors.

    The face, the neck and the ventricles vary too much to be trusted, so they have no points.
    """
    lattice = PRIOR_GRID.respaced(spacing)
    near = regrid(class_priors()[: CSF + 1].sum(axis=0), PRIOR_GRID, lattice, blur=reach / 2) > 0.02
    near &= regrid(near_ventricles(), PRIOR_GRID, lattice) < 0.5
    classes = regrid(class_priors(), PRIOR_GRID, lattice, blur=blur)[:, near]
    points = lattice.points(np.argwhere(near).T)
    offsets = (points - CENTRE[:, None]) / 100
    trends = [*offsets, *(a * b for a, b in combinations_with_replacement(offsets, 2))]
    brain = 0.7 * classes[GM] + classes[WM] + 0.2 * classes[CSF]
    signal = brain + 0.5 * classes[SOFT]
    bias = [signal * (trend - np.average(trend, weights=signal)) for trend in trends]
    ones = np.ones_like(brain)
    return np.vstack([points, ones]), classes, np.vstack([brain, classes[SOFT], ones, *bias])


def _crown(image: np.ndarray, grid: Grid) -> np.ndarray:
    """The top of the head, above its centre. A centre of mass would move with the amount of neck."""
    points = grid.points(np.argwhere(image >= min(0.25, image.max())).T)
    heights = np.sort(points[2])
    top = heights[-min(len(heights), 1 + round(10 / grid.voxel_ml))] + 5
    cranium = points[:, points[2] > top - 1.2 * CROWN_MM]
    return np.array([*cranium[:2].mean(axis=1), top])


def _start(crown: np.ndarray, degrees: tuple[int, int, int], scale: float) -> np.ndarray:
    matrix = np.diag([scale, scale, scale, 1.0])
    for (a, b), angle in zip(((1, 2), (2, 0), (0, 1)), np.radians(degrees), strict=True):
        matrix[[a, b]] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] @ matrix[[a, b]]
    matrix[:3, 3] = crown - (0, 0, scale * CROWN_MM) - matrix[:3, :3] @ CENTRE
    return matrix


def _is_head_shaped(to_scan: np.ndarray) -> bool:
    stretches = np.linalg.svd(to_scan[:3, :3], compute_uv=False)
    return bool(0.6 < stretches[-1] and stretches[0] < 1.35 and np.linalg.det(to_scan) > 0)


def _check(alignment: Alignment) -> None:
    if alignment.fit < LEAST_FIT:
        raise InputError(
            f"no head was found: the template explains {alignment.fit:.0%} of the image, and a head needs "
            f"{LEAST_FIT:.0%}. Give a T1-weighted scan of the whole head, with its true orientation in the header."
        )
    gm, wm, csf = alignment.levels
    if not wm > gm > csf:
        looks = "T2-weighted (CSF is bright)" if csf > gm else "like FLAIR or proton density (white matter is dark)"
        raise InputError(f"the scan is not T1-weighted: it looks {looks}. Give this participant's T1-weighted scan.")
