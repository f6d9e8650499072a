"""The bias field: its logarithm is a sum of slow cosines, kept smooth by a penalty on bending."""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid, along_axes
from forecog.imaging.segmentation.mixture import Mixture
from forecog.imaging.segmentation.priors import WM

SHORTEST_WAVE_MM = 60
BENDING = 2e5


def refit_bias(
    log_bias: np.ndarray, corrected: np.ndarray, posteriors: np.ndarray, mixture: Mixture, lattice: Grid
) -> np.ndarray:
    """The field that best brings grey and white matter to their means, by one Gauss-Newton step from `log_bias`."""
    means, variances = mixture.means[: WM + 1].astype(np.float32), mixture.variances[: WM + 1].astype(np.float32)
    tissue = np.fmax(posteriors[: WM + 1], 0)
    weights = np.tensordot(means**2 / variances, tissue, axes=1)
    scaled = np.fmax(corrected, 0) * np.tensordot(means / variances, tissue, axes=1)
    return _smooth_fit(weights * (log_bias - 1) + scaled, weights, lattice)


def _smooth_fit(weighted: np.ndarray, weights: np.ndarray, lattice: Grid) -> np.ndarray:
    lengths = lattice.spacing * lattice.shape
    orders = [np.arange(np.ceil(2 * length / SHORTEST_WAVE_MM)) for length in lengths]
    bases = [
        np.cos(np.outer(order, np.arange(size) + 0.5) * np.pi / size).astype(np.float32)
        for order, size in zip(orders, lattice.shape, strict=True)
    ]
    x, y, z = map(len, orders)
    pairs = along_axes(weights, [(basis[:, None] * basis).reshape(len(basis) ** 2, -1) for basis in bases])
    normal = pairs.reshape(x, x, y, y, z, z).transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)
    curvature = sum(np.ix_(*[(np.pi * order / length) ** 2 for order, length in zip(orders, lengths, strict=True)]))
    penalty = BENDING * weights.size / 8 * np.ravel(curvature) ** 2
    coefficients = np.linalg.solve(normal + np.diag(penalty + 1e-3), along_axes(weighted, bases).ravel())
    return along_axes(coefficients.reshape(x, y, z), [basis.T for basis in bases])
