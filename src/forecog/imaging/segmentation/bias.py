"""The bias field: its logarithm is a sum of slow cosines, kept smooth by a penalty on bending."""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid, along_axes
from forecog.imaging.segmentation.intensities import INTENSITIES, bins_of
from forecog.imaging.segmentation.mixture import Mixture
from forecog.imaging.segmentation.priors import WM
from forecog.jit import kernel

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
    levels = mixture.levels
    means = np.array([[levels.gm], [levels.wm]])
    precisions = mixture.typical() * (means / levels.deviations[:, None]) ** 2
    tables = np.array([precisions, precisions * (INTENSITIES / means - 1)], np.float32)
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
    pairs = along_axes(weights, [(basis[:, None] * basis).reshape(len(basis) ** 2, -1) for basis in bases])
    normal = pairs.reshape(x, x, y, y, z, z).transpose(0, 2, 4, 1, 3, 5).reshape(x * y * z, -1)
    energy = np.ravel(sum(waves**2 for waves in np.ix_(*frequencies))) ** 2
    penalty = np.diag(bending * weights.size * energy + 1e-3)
    coefficients = np.linalg.solve(normal + penalty, along_axes(weighted_targets, bases).ravel())
    return along_axes(coefficients.reshape(x, y, z), [basis.T for basis in bases])
