"""Symmetric registration by Gauss-Newton: an affine that the scans share equally, then a warp likewise."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.linalg import expm
from scipy.sparse.linalg import LinearOperator, cg

from forecog.imaging.change.comparison import Comparer, Comparison, Midway, Sampling, Timepoint, no_shift
from forecog.imaging.segmentation.grid import Grid, along_axes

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
    """The logarithm of the affine from the first scan to the second that is still missing."""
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
    return np.maximum(1 - np.abs(places[:, None] - np.arange(knots)), 0).astype(np.float32)
