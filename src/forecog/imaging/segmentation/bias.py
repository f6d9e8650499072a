"""The bias field: its logarithm is a sum of slow cosines, kept smooth by a penalty on bending."""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid, along_axes
from forecog.imaging.segmentation.mixture import Mixture
from forecog.imaging.segmentation.priors import WM

SHORTEST_WAVE_MM = 60
BENDING = 3.5e5


def bending_for(voxel_ml: float) -> float:
    """Voxels under 2 mm hold fewer partial volumes, which a supple field would flatten, so they can afford one."""
    return BENDING * min(voxel_ml / 0.008, 1)


def refit_bias(
    log_bias: np.ndarray,
    corrected: np.ndarray,
    posteriors: np.ndarray,
    mixture: Mixture,
    lattice: Grid,
    *,
    bending: float,
) -> np.ndarray:
    """The field that best brings grey and white matter to their means, by one Gauss-Newton step from `log_bias`."""
    means, precisions = mixture.means[: WM + 1], 1 / mixture.variances[: WM + 1]
    factors = np.array([precisions * means**2, precisions * means], np.float32)
    weights, gains = np.tensordot(factors, np.fmax(posteriors[: WM + 1], 0), axes=1)
    return _smooth_fit(
        weights * (log_bias - 1) + gains * np.fmin(corrected, 1.3 * float(means[WM])), weights, lattice, bending
    )


def _smooth_fit(weighted_targets: np.ndarray, weights: np.ndarray, lattice: Grid, bending: float) -> np.ndarray:
    """Penalised least squares. The cosines are separable, so the normal equations build up an axis at a time."""
    lengths = lattice.spacing * lattice.shape
    frequencies = [np.pi / length * np.arange(np.ceil(2 * length / SHORTEST_WAVE_MM)) for length in lengths]
    bases = [
        np.cos(np.outer(waves, (np.arange(size) + 0.5) * step)).astype(np.float32)
        for waves, size, step in zip(frequencies, lattice.shape, lattice.spacing, strict=True)
    ]
    x, y, z = map(len, bases)
    pairs = along_axes(weights, [(basis[:, None] * basis).reshape(len(basis) ** 2, -1) for basis in bases])
    normal = pairs.reshape(x, x, y, y, z, z).transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)
    energy = np.ravel(sum(waves**2 for waves in np.ix_(*frequencies))) ** 2
    penalty = np.diag(bending * weights.size * energy + 1e-3)
    coefficients = np.linalg.solve(normal + penalty, along_axes(weighted_targets, bases).ravel())
    return along_axes(coefficients.reshape(x, y, z), [basis.T for basis in bases])
