"""Refining and judging one affine placement of the template.

The smoothed scan is regressed on the template's brain, its scalp and a bias, each with a free gain, so that a stripped
or unevenly lit head fits too.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from forecog.imaging.segmentation.conditioning import ConditionedScan
from forecog.imaging.segmentation.grid import regrid
from forecog.imaging.segmentation.priors import CSF, PRIOR_GRID, SOFT, cavity_prior, class_priors, near_ventricles
from forecog.imaging.segmentation.sampling import sample

Contrast = tuple[float, float, float]
"""The brightness of grey matter, white matter and CSF."""

CENTRE = np.array([0.0, -18, 20])
# Columns are the directions in which a 3 x 4 matrix may change.
ANY_AFFINE = np.eye(12)
RIGID = np.array(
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

    Well inside the skull, `fit` is the scan's correlation with the template, and `levels` are the intensities
    of grey matter, white matter and CSF.
    """

    to_scan: np.ndarray
    fit: float
    levels: np.ndarray


class PyramidLevel:
    """The scan and the template at one degree of blur. `image` holds the scan and its three slopes."""

    def __init__(
        self, scan: ConditionedScan, contrast: Contrast, *, blur: float, spacing: float, scalp: bool = False
    ) -> None:
        self.grid = scan.grid.respaced(max(blur, 3))
        image = np.minimum(regrid(scan.values, scan.grid, self.grid, blur=blur), 1.2)
        slopes = np.tensordot(np.linalg.inv(self.grid.affine)[:3, :3].T, np.gradient(image), axes=1)
        self.image = np.concatenate([image[None], slopes], dtype=np.float32)
        self.points, self.classes, self.design = _template_points(contrast, blur, spacing, scalp)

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
def _template_points(
    contrast: Contrast, blur: float, spacing: float, scalp: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points in the skull's cavity, and out to the air if `scalp`; their classes; and the regressors.

    The face, the neck and the ventricles vary too much to be trusted, so they have no points. The scalp helps to find
    the head, but would then make the size depend on the skull's thickness.
    """
    lattice = PRIOR_GRID.respaced(spacing)
    near = regrid(cavity_prior(), PRIOR_GRID, lattice, blur=12 if scalp else 0) > (0.02 if scalp else 0.15)
    near &= regrid(near_ventricles(), PRIOR_GRID, lattice) < 0.5
    classes = regrid(class_priors(), PRIOR_GRID, lattice, blur=blur)[:, near]
    points = lattice.points_of(near)
    offsets = (points - CENTRE[:, None]) / 100
    trends = [*offsets, *(a * b for a, b in combinations_with_replacement(offsets, 2))]
    brain = np.array(contrast) @ classes[: CSF + 1]
    signal = brain + 0.5 * classes[SOFT]
    bias = [signal * (trend - np.average(trend, weights=signal)) for trend in trends]
    ones = np.ones_like(brain)
    return np.vstack([points, ones]), classes, np.vstack([brain, classes[SOFT], ones, *bias])


def _is_head_shaped(to_scan: np.ndarray) -> bool:
    stretches = np.linalg.svd(to_scan[:3, :3], compute_uv=False)
    return bool(stretches[-1] > 0.6 and stretches[0] < 1.35 and np.linalg.det(to_scan) > 0)
