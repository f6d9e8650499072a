"""The bias field: its logarithm is a sum of slow cosines, kept smooth by a penalty on bending."""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid, along_axes
from forecog.imaging.segmentation.mixture import INTENSITIES, Mixture, bins_of
from forecog.imaging.segmentation.priors import WM
from forecog.jit import kernel

SHORTEST_WAVE_MM = 60
BENDING = 3.5e5


def bending_for(voxel_ml: float) -> float:
    """The weight of the penalty on bending.

    A supple field would flatten partial volumes. Voxels under 2 mm hold fewer of them, and so can afford one.
    """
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
    """Find the field that best brings grey and white matter to their means, by one Gauss-Newton step.

    It minimises ``sum(p (mean / sd)^2 (log_bias + corrected / mean - 1 - b)^2) + bending * sum(laplacian(b)^2)`` over
    the log field ``b``. The first sum is over voxels and the two tissues, whose posteriors are ``p``.

    Parameters
    ----------
    log_bias
        The logarithm of the field so far.
    corrected
        The scan divided by that field.
    posteriors
        From `classify`.
    mixture
        The tissues' intensities.
    lattice
        The upright grid of all the arrays.
    bending
        The weight of the penalty, from `bending_for`.

    Returns
    -------
    numpy.ndarray
        The logarithm of the new field.
    """
    levels = mixture.levels
    means = np.array([[levels.gm], [levels.wm]])
    precisions = mixture.typical() * (means / levels.deviations[:, None]) ** 2
    relative_errors = INTENSITIES / means - 1
    tables = np.array([precisions, precisions * relative_errors], np.float32)

    weights, errors = sums = np.zeros((2, *lattice.shape), np.float32)
    _look_up(tables, bins_of(corrected).ravel(), posteriors[: WM + 1].reshape(2, -1), sums.reshape(2, -1))
    return _smooth_fit(weights * log_bias + errors, weights, lattice, bending)


@kernel
def _look_up(tables: np.ndarray, bins: np.ndarray, posteriors: np.ndarray, sums: np.ndarray) -> None:
    """Each table (tissues, bins) at each voxel's bin, summed over its tissues. NaN adds nothing."""
    for voxel in range(len(bins)):
        grey, white, level = posteriors[0, voxel], posteriors[1, voxel], bins[voxel]
        if grey + white > 0:
            for table in range(2):
                sums[table, voxel] = grey * tables[table, 0, level] + white * tables[table, 1, level]


def _smooth_fit(weighted_targets: np.ndarray, weights: np.ndarray, lattice: Grid, bending: float) -> np.ndarray:
    """Penalised least squares. The cosines are separable, so the normal equations build up an axis at a time."""
    lengths = lattice.spacing * lattice.shape
    frequencies = [np.pi / length * np.arange(np.ceil(2 * length / SHORTEST_WAVE_MM)) for length in lengths]
    bases = [
        np.cos(np.outer(waves, (np.arange(size) + 0.5) * step)).astype(np.float32)
        for waves, size, step in zip(frequencies, lattice.shape, lattice.spacing, strict=True)
    ]
    x, y, z = map(len, bases)

    products = [(basis[:, None] * basis).reshape(len(basis) ** 2, -1) for basis in bases]
    by_axis = along_axes(weights, products).reshape(x, x, y, y, z, z)
    normal_matrix = by_axis.transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)
    right_side = along_axes(weighted_targets, bases).ravel()

    laplacian = np.ravel(sum(waves**2 for waves in np.ix_(*frequencies)))
    penalty = np.diag(bending * weights.size * laplacian**2 + 1e-3)
    coefficients = np.linalg.solve(normal_matrix + penalty, right_side)
    return along_axes(coefficients.reshape(x, y, z), [basis.T for basis in bases])
