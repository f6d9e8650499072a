"""Registering two scans of one person, and measuring how the brain, the hippocampi and the ventricles changed."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.linalg import expm
from scipy.sparse.linalg import LinearOperator, cg

from forecog.imaging.change.comparison import Comparer, Comparison, Midway, Sampling, Timepoint, no_shift
from forecog.imaging.result import Agreement
from forecog.imaging.segmentation.grid import Grid, along_axes, ramp, regrid, smooth
from forecog.workers import one_blas_thread

_AFFINE_SAMPLING = Sampling(spacing=4, blur=2, blurred_spacing=3)
_AFFINE_STEPS = 6
_SOLVER_STEPS = 12


class WarpSettings(NamedTuple):
    """How one warp is fitted.

    Attributes
    ----------
    sampling
        The lengths at which the scans are compared.
    knots
        How many lattice points apart the warp's knots lie.
    stiffness
        The weight of its bending energy against the squared difference between the scans.
    steps
        How many Gauss-Newton steps are taken.
    """

    sampling: Sampling
    knots: float
    stiffness: float
    steps: int

    def lattice(self, midway: Midway, *regions: str, margin: float) -> Grid:
        return midway.lattice(*regions, spacing=self.sampling.for_scans(midway).spacing, margin=margin)


def align(first: Timepoint, second: Timepoint) -> Midway:
    """Find the affine between two scans, and give each scan half of it."""
    midway = Midway((first, second), (first.upright(), second.upright()))
    lattice = midway.lattice("whole_brain", spacing=_AFFINE_SAMPLING.spacing, margin=6)
    comparer = Comparer(midway, lattice, no_shift(lattice), _AFFINE_SAMPLING)
    for _ in range(_AFFINE_STEPS):
        step = _affine_step(comparer.compare(midway, no_shift(lattice)).equally_sharp(lattice), lattice)
        moved = (midway.grids[0].moved(expm(step / 2)), midway.grids[1].moved(expm(-step / 2)))
        midway = Midway(midway.scans, moved)
    return midway


def warp(midway: Midway, lattice: Grid, start: np.ndarray, settings: WarpSettings) -> np.ndarray:
    """The displacement u on `lattice` that minimises `Σ w (second - first)² + stiffness |∇²(u - start)|²`."""
    comparer = Comparer(midway, lattice, start, settings.sampling.for_scans(midway))
    field = _CosineField(lattice, settings.knots * float(lattice.spacing[0]), settings.stiffness)
    shift = start
    for _ in range(settings.steps):
        field.improve(comparer.compare(midway, shift).equally_sharp(lattice))
        shift = start + field.on_lattice()
    return shift


def _affine_step(comparison: Comparison, lattice: Grid) -> np.ndarray:
    """The logarithm of the affine from the first scan to the second that is still missing.

    It is the 3 x 4 matrix ``A`` that minimises ``sum(w (difference + gradient' A p)^2)`` over the points ``p``.
    """
    used = comparison.overlap > 0
    points = np.vstack([lattice.points_of(used), np.ones(used.sum())])
    design = (comparison.gradient[:, None, used] * points).reshape(12, -1)
    weighted = design * comparison.weights()[used]
    step = -np.linalg.lstsq(weighted @ design.T, weighted @ comparison.difference[used])[0]
    return np.vstack([step.reshape(3, 4), np.zeros(4)])


class _CosineField:
    """A shift that is linear between knots. It is held as cosines, in which the bending energy is diagonal."""

    def __init__(self, lattice: Grid, spacing: float, stiffness: float) -> None:
        knots, ratio = lattice.respaced(spacing), np.float32(lattice.spacing[0] / spacing)
        self._to_lattice = [_linear_basis(*sizes, ratio) for sizes in zip(lattice.shape, knots.shape, strict=True)]
        self._to_knots = [basis.T * ratio for basis in self._to_lattice]

        self._to_cosines = [dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho") for size in knots.shape]
        self._from_cosines = [np.ascontiguousarray(cosines.T) for cosines in self._to_cosines]

        frequencies = np.ix_(*(np.pi * np.arange(size) / (size * spacing) for size in knots.shape))
        self._bending = np.asarray(stiffness * sum(each**2 for each in frequencies) ** 2, np.float32)
        self._cosines = no_shift(knots)

    def on_lattice(self) -> np.ndarray:
        return along_axes(along_axes(self._cosines, self._from_cosines), self._to_lattice)

    def improve(self, comparison: Comparison) -> None:
        """One Gauss-Newton step, by conjugate gradients. Lumping the curvature at the knots prevents overshoot."""
        shape = self._cosines.shape
        weighted = comparison.weights() * comparison.gradient
        forces = along_axes(weighted * comparison.difference, self._to_knots)
        curvature = np.empty((3, *shape), np.float32)
        for i, j in combinations_with_replacement(range(3), 2):
            curvature[i, j] = curvature[j, i] = along_axes(weighted[i] * comparison.gradient[j], self._to_knots)

        def hessian(flat: np.ndarray) -> np.ndarray:
            cosines = flat.reshape(shape)
            at_knots = along_axes(cosines, self._from_cosines)
            data_term = np.einsum("ij...,j...->i...", curvature, at_knots)
            return (along_axes(data_term, self._to_cosines) + self._bending * cosines).ravel()

        gradient = along_axes(forces, self._to_cosines) + self._bending * self._cosines
        diagonal = self._bending + np.trace(curvature).mean()
        square = (gradient.size, gradient.size)
        step, _ = cg(
            LinearOperator(square, hessian, dtype=np.float32),
            -gradient.ravel(),
            M=LinearOperator(square, lambda flat: flat.reshape(shape) / diagonal, dtype=np.float32),
            maxiter=_SOLVER_STEPS,
        )
        self._cosines += step.reshape(shape)


def _linear_basis(points: int, knots: int, ratio: np.float32) -> np.ndarray:
    """Each lattice point's weights over the knots of an axis, which share its centre."""
    places = (np.arange(points) - (points - 1) / 2) * ratio + (knots - 1) / 2
    distances = np.abs(places[:, None] - np.arange(knots))
    return np.maximum(1 - distances, 0).astype(np.float32)


# The cortex is too finely folded for any warp, so the whole brain's takes up only the scanner's distortion.
_WHOLE_BRAIN = WarpSettings(Sampling(spacing=2, blur=1.2, blurred_spacing=1.5), knots=3, stiffness=30, steps=3)
_DEEP = WarpSettings(Sampling(spacing=2, blur=1.2, blurred_spacing=1.5), knots=2, stiffness=3e-3, steps=5)
_FINE = {
    "hippocampus": WarpSettings(
        Sampling(spacing=0.8, blur=0.5, blurred_spacing=0.5, bias=5), knots=2.5, stiffness=2e-5, steps=6
    ),
    "ventricles": WarpSettings(Sampling(spacing=1.3, blur=0.6, blurred_spacing=1), knots=2, stiffness=1e-4, steps=2),
}
_BOUNDARY = Sampling(spacing=1.2, blur=0.6, blurred_spacing=1)
_WINDOW = (0.25, 0.75)
"""The part of the step in intensity from CSF to grey matter through which the brain's boundary is followed."""
_BRIGHT_OUTSIDE_BRAIN, _BRIGHT_IN_BRAIN = 0.9, 1.1
_ENHANCING_STEP = 0.25


class VolumeChange(NamedTuple):
    """Each region's change as a percentage of its first volume, and how alike the registered scans are."""

    percent: dict[str, float]
    agreement: Agreement


def measure_change(first: Timepoint, second: Timepoint) -> VolumeChange:
    """Register two scans of one head to the space halfway between them, and measure what changed.

    A region's volume in each scan is the integral of that scan's Jacobian determinant over the region. The whole
    brain adds the boundary shift integral (Freeborough and Fox, 1997) of the difference that its stiff warp leaves.

    Parameters
    ----------
    first, second
        The earlier and the later scan.

    Returns
    -------
    VolumeChange
        The change in the `hippocampus`, the `ventricles` and the `whole_brain`. Loss is negative.
    """
    with one_blas_thread:
        midway = align(first, second)
        whole = _WHOLE_BRAIN.lattice(midway, "whole_brain", margin=6)
        distortion = warp(midway, whole, no_shift(whole), _WHOLE_BRAIN)
        brain, agreement = _brain_volumes(midway, whole, distortion)
        volumes = {**_deep_volumes(midway, whole, distortion), "whole_brain": brain}
    percent = {region: float(100 * (after / before - 1)) for region, (before, after) in volumes.items()}
    return VolumeChange(percent, agreement)


def _deep_volumes(midway: Midway, whole: Grid, distortion: np.ndarray) -> dict[str, np.ndarray]:
    deep = _DEEP.lattice(midway, *_FINE, margin=14)
    rough = warp(midway, deep, regrid(distortion, whole, deep), _DEEP)
    volumes = {}
    for region, settings in _FINE.items():
        lattice = settings.lattice(midway, region, margin=6)
        shift = warp(midway, lattice, regrid(rough, deep, lattice), settings)
        mask = midway.mask(region, lattice, shift)
        if region == "hippocampus":
            # A smooth warp spreads a loss across the border, so voxels there would dilute it.
            mask *= smooth(mask, lattice, 1)
        volumes[region] = _warped_volumes(midway, mask, lattice, shift)
    return volumes


def _brain_volumes(midway: Midway, whole: Grid, distortion: np.ndarray) -> tuple[np.ndarray, Agreement]:
    warped = _warped_volumes(midway, midway.mask("whole_brain", whole, distortion), whole, distortion)

    sampling = _BOUNDARY.for_scans(midway)
    lattice = midway.lattice("whole_brain", spacing=sampling.spacing, margin=4)
    shift = regrid(distortion, whole, lattice)
    comparer = Comparer(midway, lattice, shift, sampling)
    comparison = comparer.compare(midway, shift)

    gained_ml = _boundary_shift(comparison, comparer.brain) * lattice.voxel_ml
    return warped + np.array([-gained_ml, gained_ml]) / 2, _agreement(midway, comparison, comparer.brain, lattice)


def _boundary_shift(comparison: Comparison, brain: np.ndarray) -> float:
    """How far the second scan's brain reaches beyond the first's, in voxels.

    It is ``sum(clip(second) - clip(first)) / (high - low)``, where ``clip`` holds an intensity between the ends of a
    window that lies between CSF and grey matter.
    """
    mean, half = comparison.mean, comparison.difference / 2
    csf = float(np.median(mean[(brain < 0.1) & (comparison.overlap > 0.9)]))
    grey = float(np.percentile(mean[brain > 0.97], 15))
    low, high = (csf + share * (grey - csf) for share in _WINDOW)
    gained = ramp(mean + half, low, high) - ramp(mean - half, low, high)
    return float((gained * comparison.overlap).sum(dtype=float))


def _warped_volumes(midway: Midway, mask: np.ndarray, lattice: Grid, shift: np.ndarray) -> np.ndarray:
    """The millilitres that a midway region fills in each scan: the integrals of det(I ∓ ∇shift / 2) over it."""
    inside, spacing = mask > 0, float(lattice.spacing[0])
    strain = np.array([[slope[inside] for slope in np.gradient(component, spacing)] for component in shift])
    volumes = []
    for half, scale in zip((-0.5, 0.5), midway.volume_scales(), strict=True):
        x, y, z = np.eye(3)[..., None] + half * strain
        determinants = (x * np.cross(y, z, axis=0)).sum(axis=0)
        volumes.append(mask[inside] @ determinants * scale * lattice.voxel_ml)
    return np.array(volumes)


def _agreement(midway: Midway, comparison: Comparison, brain: np.ndarray, lattice: Grid) -> Agreement:
    shared = comparison.overlap > 0.5
    in_brain, deep_in_brain = shared & (brain > 0.5), shared & (brain > 0.97)
    mean, half = comparison.mean[in_brain], comparison.difference[in_brain] / 2
    voxel_area = max(np.mean(scan.grid.spacing**2) for scan in midway.scans)
    return Agreement(
        correlation=float(np.corrcoef(mean - half, mean + half)[0, 1]),
        contrast_ratio=_contrast_ratio(comparison.mean[deep_in_brain], comparison.raw_difference[deep_in_brain]),
        blur=float(np.abs(comparison.extra_blur(lattice)).max() / max(voxel_area, 1)),
        enhancement=_enhancement(comparison.mean[shared], comparison.difference[shared], brain[shared]),
    )


def _contrast_ratio(mean: np.ndarray, difference: np.ndarray) -> float:
    """Both scans are read in the same voxels, so that neither's segmentation comes into it."""
    darkest_grey, brightest_grey, darkest_white = np.percentile(mean, [10, 35, 65])
    grey, white = (mean > darkest_grey) & (mean < brightest_grey), mean > darkest_white
    scans = mean - difference / 2, mean + difference / 2
    contrasts = [1 - np.median(scan[grey]) / np.median(scan[white]) for scan in scans]
    return float(max(contrasts) / min(contrasts))


def _enhancement(mean: np.ndarray, difference: np.ndarray, brain: np.ndarray) -> float:
    """Misregistered vessels brighten both scans alike and cancel. Atrophy and lesions only darken tissue."""
    brightest_expected = np.interp(brain, (0, 0.5), (_BRIGHT_OUTSIDE_BRAIN, _BRIGHT_IN_BRAIN))
    is_bright = mean + np.abs(difference) / 2 > brightest_expected
    enhancing = difference[is_bright & (np.abs(difference) > _ENHANCING_STEP)]
    return 100 * abs(float(np.sign(enhancing).sum())) / mean.size
