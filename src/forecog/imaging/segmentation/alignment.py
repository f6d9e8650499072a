"""The affine step: finding the head, wherever the header puts it, and checking that it is T1-weighted.

To judge a placement of the template, the smoothed scan is regressed on the template's brain, its scalp and a bias. Each
has a free gain, so that a stripped or unevenly lit head fits too.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product
from operator import attrgetter

import numpy as np
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging.segmentation.grid import ramp, regrid, smooth
from forecog.imaging.segmentation.preparation import ConditionedScan
from forecog.imaging.segmentation.priors import CSF, PRIOR_GRID, SOFT, cavity_prior, class_priors, near_ventricles
from forecog.imaging.segmentation.sampling import sample

Contrast = tuple[float, float, float]
"""The brightness of grey matter, white matter and CSF."""

CENTRE = np.array([0.0, -18, 20])
# Gauss-Newton steps fall short here, so each is lengthened.
OVERRELAXATION = 1.5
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

T1, T2, FLAIR = (0.7, 1, 0.2), (0.55, 0.4, 1), (1, 0.8, 0.15)
# The height of the top of the template's head above `CENTRE`.
VERTEX_MM = 75
# Size is searched for, not descended to: from too large a start, the whole head passes for a stripped brain.
SCALES = (0.8, 0.88, 0.96, 1.04)
# Degrees of pitch, roll and yaw. Each row is tried only while the fit is not yet good.
ORIENTATIONS = (
    ((10, 0, 0),),
    ((-15, 0, 0), (35, 0, 0)),
    ((-40, 0, 0), (60, 0, 0), (10, -30, 0), (10, 30, 0), (10, 0, -35), (10, 0, 35)),
)
# Correlations with the template: one that ends the search, and the least that counts as a head.
GOOD_FIT = 0.65
LEAST_FIT = 0.35
# In a T1, white less grey matter is at least this share of white matter less CSF.
LEAST_CONTRAST = 0.04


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

    def refine(self, to_scan: np.ndarray, directions: np.ndarray, *, steps: int) -> np.ndarray:
        """Improve a placement by Gauss-Newton steps along `directions`, which is `RIGID` or `ANY_AFFINE`."""
        for _ in range(steps):
            values = sample(self.image, self.grid, to_scan[:3] @ self.points, outside=np.nan)
            seen = np.isfinite(values[0])
            if seen.mean() < 0.4 or np.ptp(values[0, seen]) < 0.05 or not _is_head_shaped(to_scan):
                break
            intensities, gradients = values[:1, seen], values[1:, seen]
            by_entry = (to_scan[:3, :3].T @ gradients)[:, None] * self.points[:, seen]
            by_direction = directions.T @ by_entry.reshape(12, -1)
            step = _gauss_newton_step(np.vstack([intensities, by_direction]), self.design[:, seen])
            to_scan = to_scan + to_scan[:, :3] @ (directions @ step).reshape(3, 4)
        return to_scan

    def score(self, to_scan: np.ndarray) -> Alignment:
        """Score a placement inside the brain only, since any blob has a bright inside and a dark outside."""
        values = sample(self.image[0], self.grid, to_scan[:3] @ self.points, outside=np.nan)
        tissues = self.classes[: CSF + 1]
        inner = tissues.sum(axis=0) > 0.9
        used = inner & np.isfinite(values)
        if used.sum() < 0.5 * inner.sum() or np.ptp(values[used]) < 0.05 or not _is_head_shaped(to_scan):
            return Alignment(to_scan, 0, np.zeros(3))

        values, brain, trends = values[used], self.design[0, used], self.design[2:, used].T
        pair = np.column_stack([values, brain])
        detrended = pair - trends @ np.linalg.lstsq(trends, pair)[0]
        partial_correlation = np.corrcoef(detrended.T)[0, 1]

        levels = np.linalg.lstsq(np.column_stack([tissues[:, used].T, trends[:, 1:]]), values)[0]
        return Alignment(to_scan, float(partial_correlation), levels[: CSF + 1])


def _gauss_newton_step(rows: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The step that lowers ``1 - R^2``, the share of the scan's variance that the regressors leave unexplained.

    The first of `rows` is the scan at each point, and the others are its derivatives along each direction.
    """
    explained = design @ rows.T
    coefficients = np.linalg.solve(design @ design.T + 1e-3 * np.eye(len(design)), explained)
    products, sums = rows @ rows.T, rows.sum(axis=1)
    residual = products - explained.T @ coefficients
    total = products - np.outer(sums, sums) / rows.shape[1]

    unexplained = residual[0, 0] / total[0, 0]
    descent = unexplained * total[0, 1:] - residual[0, 1:]
    curvature = residual[1:, 1:] + np.diag(1e-3 * np.diag(residual)[1:] + 1e-9)
    return OVERRELAXATION * np.linalg.solve(curvature, descent)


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


def align(scan: ConditionedScan) -> Alignment:
    """Fit the twelve parameters that place the template on a scan.

    Raises `InputError` if there is no head, or if it is not T1-weighted.

    Parameters
    ----------
    scan
        From `condition`.

    Returns
    -------
    Alignment
        The placement, and how well it fits.
    """
    scan = _flattened(scan)
    alignment = _search(scan, T1)
    if alignment.fit < GOOD_FIT:
        alignment = _best([alignment, _search(scan, T2), _search(scan, FLAIR)])
    _check(alignment)
    return alignment


def _flattened(scan: ConditionedScan) -> ConditionedScan:
    """A coarse copy, less its noise floor, and divided by the local brightness of its tissue."""
    grid = scan.grid.respaced(2)
    values = np.minimum(regrid(scan.values, scan.grid, grid, blur=1), 1.5)
    values = np.maximum(values - np.percentile(values[::3, ::3, ::3], 10), 0)
    tissue = ramp(values, 0.2, 0.5) * values
    brightness, weight = smooth(np.stack([tissue * values, tissue]), grid, 20)
    return ConditionedScan(0.8 * values * (weight + 0.025) / (brightness + 0.02), grid)


def _search(scan: ConditionedScan, contrast: Contrast) -> Alignment:
    """Try sizes and orientations on a rough copy of the scan, and refine the best on finer copies."""
    rough = PyramidLevel(scan, contrast, blur=6, spacing=11, scalp=True)
    middle = PyramidLevel(scan, contrast, blur=3, spacing=8)
    fine = PyramidLevel(scan, contrast, blur=2.5, spacing=5)
    vertex, found = _vertex(rough), []
    for orientations in ORIENTATIONS:
        starts = [
            _placed(vertex - (0, 0, scale * VERTEX_MM), angles, scale)
            for angles, scale in product(orientations, SCALES)
        ]
        placed = [middle.score(rough.refine(start, RIGID, steps=12)) for start in starts]
        for alignment in sorted(placed, key=attrgetter("fit"))[-2:]:
            found.append(middle.score(middle.refine(alignment.to_scan, ANY_AFFINE, steps=16)))
        if _best(found).fit > GOOD_FIT:
            break
    # Bright marrow can pass for cortex, which leaves a second, larger fit beside the true one.
    smaller = _best(found).to_scan @ _placed(CENTRE, (0, 0, 0), 0.93)
    found.append(middle.score(middle.refine(smaller, ANY_AFFINE, steps=16)))
    return middle.score(fine.refine(_best(found).to_scan, ANY_AFFINE, steps=20))


def _best(alignments: Iterable[Alignment]) -> Alignment:
    return max(alignments, key=attrgetter("fit"))


def _vertex(level: PyramidLevel) -> np.ndarray:
    """The top of the head, above its centre. A centre of mass would move with the amount of neck."""
    image = level.image[0]
    parts, _ = ndimage.label(image >= min(0.3, image.max()))
    largest = 1 + np.bincount(parts.ravel())[1:].argmax()
    points = level.grid.points_of(parts == largest)

    first_10_ml = min(points.shape[1], 1 + round(10 / level.grid.voxel_ml))
    top = np.sort(points[2])[-first_10_ml] + 5
    cranium = points[:, points[2] > top - 1.2 * VERTEX_MM]
    return np.array([*cranium[:2].mean(axis=1, dtype=float), top])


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
