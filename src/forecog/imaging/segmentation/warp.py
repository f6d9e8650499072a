"""A smooth warp that does not fold, grown by composing small steps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging.segmentation.grid import Grid, regrid, smooth
from forecog.imaging.segmentation.sampling import resample
from forecog.jit import kernel

SMALLEST_JACOBIAN = 0.02


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes a point `p` to `p + shift(p)`. The shifts (3, X, Y, Z) are millimetres, linear between upright `knots`."""

    shift: np.ndarray
    knots: Grid

    @classmethod
    def identity(cls, knots: Grid) -> Warp:
        """A warp that moves nothing."""
        return cls(np.zeros((3, *knots.shape), np.float32), knots)

    def on(self, knots: Grid) -> Warp:
        """The same warp, interpolated to other knots."""
        return Warp(regrid(self.shift, self.knots, knots), knots)

    def pull(self, array: np.ndarray, source: Grid, lattice: Grid) -> np.ndarray:
        """The array's values at the places to which an upright lattice is taken."""
        return resample(array, source, lattice, shift=self.on(lattice).shift)

    def after(self, step: np.ndarray) -> Warp:
        """The warp that takes a step (3, X, Y, Z) on the same knots, and then this one."""
        return Warp(step + resample(self.shift, self.knots, self.knots, shift=step), self.knots)

    def relaxed(self, stiffness: float) -> Warp:
        """Move the warp a share of the way, from 0 to 1, towards a smoothed copy of itself."""
        smoothed = smooth(self.shift, self.knots, self.knots.spacing[0])
        return Warp(self.shift + stiffness * (smoothed - self.shift), self.knots)

    def jacobians(self) -> np.ndarray:
        """At each knot, the least change of volume among the corners of the cells that meet there."""
        result = np.full(self.knots.shape, np.inf, np.float32)
        _corner_jacobians(self.shift / np.float32(self.knots.spacing[0]), result)
        return result

    def unfolded(self) -> Warp:
        """Smooth the places that have nearly collapsed, until there are none."""
        warp, blur = self, self.knots.spacing[0]
        while (collapsed := warp.jacobians() < SMALLEST_JACOBIAN).any():
            share = np.minimum(8 * smooth(collapsed, self.knots, blur), 1)
            smoothed = smooth(warp.shift, self.knots, blur)
            warp = Warp(warp.shift + share * (smoothed - warp.shift), self.knots)
        return warp

    def inverse(self, knots: Grid) -> Warp:
        """Invert by damped fixed-point iteration, which converges wherever the warp stretches less than fourfold."""
        shift = -self.on(knots).shift
        for _ in range(24):
            round_trip_error = shift + resample(self.shift, self.knots, knots, shift=shift)
            shift -= 0.5 * round_trip_error
        return Warp(shift, knots)


def demons_step(
    fixed: np.ndarray, moved: np.ndarray, lattice: Grid, knots: Grid, *, blur: float, damping: float
) -> np.ndarray:
    """One Gauss-Newton step that brings one image nearer to another.

    With the mismatch ``r = fixed - moved``, the two images' mean gradient ``g`` and a Gaussian blur ``K``, the step is
    ``K(r g) / (K(|g|^2 + r^2 / (2 h)^2) + damping)``, where ``h`` is the lattice's spacing.

    Parameters
    ----------
    fixed
        The scan (channels, X, Y, Z). NaN exerts no force.
    moved
        The template, through the warp so far.
    lattice
        The upright grid of both images.
    knots
        The grid on which to give the step.
    blur
        The standard deviation of ``K``, in millimetres.
    damping
        Shortens the step where the squared gradient, per square millimetre, is smaller than this.

    Returns
    -------
    numpy.ndarray
        Shifts (3, X, Y, Z) in millimetres, for `Warp.after`.
    """
    spacing = float(lattice.spacing[0])
    sums = np.zeros((4, *lattice.shape), np.float32)
    _forces(fixed, moved, sums)
    sums = regrid(sums, lattice, knots, blur=blur)
    force, curvature = sums[:3], sums[3]
    return spacing * force / (curvature + damping * spacing**2)


@kernel(fastmath={"contract"})
def _forces(fixed: np.ndarray, moved: np.ndarray, forces: np.ndarray) -> None:
    """The mismatch times the two images' mean gradient, and the curvature; the mismatch in it bounds the step."""
    count, plane, row = fixed[0].size, fixed.shape[2] * fixed.shape[3], fixed.shape[3]
    out = forces.reshape(4, count)
    quarter = np.float32(0.25)
    for channel in range(len(fixed)):
        f, m = fixed[channel].reshape(count), moved[channel].reshape(count)
        dx, dy, dz = np.uint64(plane), np.uint64(row), np.uint64(1)
        for start in range(plane, count - plane, plane):
            for first in range(start + row, start + plane - row, row):
                for k in range(1, row - 1):
                    at = np.uint64(first + k)
                    x = quarter * (f[at + dx] - f[at - dx] + m[at + dx] - m[at - dx])
                    y = quarter * (f[at + dy] - f[at - dy] + m[at + dy] - m[at - dy])
                    z = quarter * (f[at + dz] - f[at - dz] + m[at + dz] - m[at - dz])
                    mismatch = f[at] - m[at]
                    curvature = x * x + y * y + z * z + quarter * mismatch * mismatch
                    if curvature == curvature:  # It is NaN where the scan is.
                        out[0, at] += mismatch * x
                        out[1, at] += mismatch * y
                        out[2, at] += mismatch * z
                        out[3, at] += curvature


@kernel(fastmath=True)
def _corner_jacobians(shift: np.ndarray, result: np.ndarray) -> None:
    """``det(I + gradient(shift))`` at each corner of each cell, from the differences along the three edges there."""
    nx, ny, nz = result.shape
    one = np.float32(1)
    for corner in range(8):
        p, q, r = corner & 1, corner >> 1 & 1, corner >> 2
        for i in range(nx - 1):
            for j in range(ny - 1):
                for k in range(nz - 1):
                    x, y, z = i + p, j + q, k + r
                    xx = shift[0, i + 1, y, z] - shift[0, i, y, z] + one
                    yx = shift[1, i + 1, y, z] - shift[1, i, y, z]
                    zx = shift[2, i + 1, y, z] - shift[2, i, y, z]
                    xy = shift[0, x, j + 1, z] - shift[0, x, j, z]
                    yy = shift[1, x, j + 1, z] - shift[1, x, j, z] + one
                    zy = shift[2, x, j + 1, z] - shift[2, x, j, z]
                    xz = shift[0, x, y, k + 1] - shift[0, x, y, k]
                    yz = shift[1, x, y, k + 1] - shift[1, x, y, k]
                    zz = shift[2, x, y, k + 1] - shift[2, x, y, k] + one
                    jacobian = xx * (yy * zz - yz * zy) - xy * (yx * zz - yz * zx) + xz * (yx * zy - yy * zx)
                    result[x, y, z] = min(result[x, y, z], jacobian)
