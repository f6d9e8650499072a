"""Grey-level co-occurrence: which levels lie side by side, in each of 13 directions."""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.distributions import averaged, entropy, variance
from forecog.radiomics.region import DIRECTIONS, Gap, Region

# Above this many grey levels, directions are taken one at a time and only one eigenvalue is sought.
_MANY_LEVELS = 256


def glcm_features(region: Region) -> dict[str, float]:
    steps = region.steps[:DIRECTIONS][region.paired_directions]
    if not steps.size:
        raise Gap("no two voxels touch")
    batches = steps[:, None] if region.used_levels.size > _MANY_LEVELS else steps[None]
    parts = [_by_direction(region, batch) for batch in batches]
    return averaged({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def _by_direction(region: Region, steps: np.ndarray) -> dict[str, np.ndarray]:
    levels, top = region.used_levels, region.used_levels[-1]
    counts = np.zeros((steps.size, levels.size + 1, levels.size + 1), np.uint32)
    _count_pairs(region.grid, region.cells, steps, region.ranks, counts)
    joint = np.empty((steps.size, levels.size, levels.size))
    by_level, by_difference, by_sum = (np.zeros((steps.size, size)) for size in (levels.size, top, 2 * top + 1))
    peak, energy, joint_entropy = summary = np.zeros((3, steps.size))
    _summarise(counts, levels, joint, by_level, by_difference, by_sum, summary)

    differences = np.arange(float(top))
    mean, level_entropy = by_level @ levels, entropy(by_level)
    spread = np.where(level_entropy > 0, variance(by_level, levels), 0)
    contrast = by_difference @ differences**2
    covariance = spread - contrast / 2
    centred_sums = np.arange(2.0 * top + 1) - 2 * mean[:, None]
    tendency = by_sum * centred_sums**2
    information = np.maximum(2 * level_entropy - joint_entropy, 0)
    return {
        "Autocorrelation": covariance + mean**2,
        "ClusterProminence": np.vecdot(tendency, centred_sums**2),
        "ClusterShade": np.vecdot(tendency, centred_sums),
        "ClusterTendency": tendency.sum(axis=1),
        "Contrast": contrast,
        "Correlation": np.divide(covariance, spread, out=np.ones(steps.size), where=spread > 0),
        "DifferenceAverage": by_difference @ differences,
        "DifferenceEntropy": entropy(by_difference),
        "DifferenceVariance": variance(by_difference, differences),
        "Id": by_difference @ (1 / (1 + differences)),
        "Idm": by_difference @ (1 / (1 + differences**2)),
        "Idmn": by_difference @ (1 / (1 + (differences / top) ** 2)),
        "Idn": by_difference @ (1 / (1 + differences / top)),
        "Imc1": np.divide(-information, level_entropy, out=np.zeros(steps.size), where=spread > 0),
        "Imc2": np.sqrt(-np.expm1(-2 * information)),
        "InverseVariance": by_difference[:, 1:] @ (1 / differences[1:] ** 2),
        "JointAverage": mean,
        "JointEnergy": energy,
        "JointEntropy": joint_entropy,
        "MCC": _maximal_correlation(joint, by_level),
        "MaximumProbability": peak,
        "SumAverage": 2 * mean,
        "SumEntropy": entropy(by_sum),
        "SumSquares": spread,
    }


def _maximal_correlation(joint: np.ndarray, by_level: np.ndarray) -> np.ndarray:
    """The second largest singular value of p(i, j) / sqrt(p(i) p(j)), which overwrites `joint`.

    That matrix is symmetric, so its eigenvalues are real. Haralick's Q is similar to its square.
    """
    scale = 1 / np.sqrt(np.maximum(by_level, 1e-300))
    joint *= scale[:, :, None]
    joint *= scale[:, None, :]
    if joint.shape[1] <= _MANY_LEVELS:
        return np.sort(np.abs(np.linalg.eigvalsh(joint)))[:, -2]
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix, first = csr_array(joint[0]), np.sqrt(by_level[0])
    rest = LinearOperator(matrix.shape, lambda vector: matrix @ vector - first * (first @ vector), dtype=float)
    if np.count_nonzero(first) == 1:
        return np.zeros(1)
    start = np.random.default_rng(0).normal(size=first.size)
    return np.abs(eigsh(rest, k=1, v0=start, tol=1e-10, return_eigenvectors=False))


@kernel
def _count_pairs(grid: np.ndarray, cells: np.ndarray, steps: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> None:
    """Column 0 of `counts` takes the neighbours outside the region, which is quicker than skipping them."""
    for direction in range(steps.size):
        matrix, step = counts[direction], steps[direction]
        for cell in cells:
            matrix[ranks[grid[cell]], ranks[grid[np.uint64(cell + step)]]] += 1


@kernel(error_model="numpy")
def _summarise(
    counts: np.ndarray,
    levels: np.ndarray,
    joint: np.ndarray,
    by_level: np.ndarray,
    by_difference: np.ndarray,
    by_sum: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Fill the symmetric joint distribution, its three margins, and its maximum, energy and entropy."""
    for direction in range(counts.shape[0]):
        matrix = counts[direction]
        pairs = 0
        for i in range(levels.size):
            for j in range(levels.size):
                pairs += matrix[i + 1, j + 1]
        peak = energy = bits = 0.0
        for i in range(levels.size):
            for j in range(levels.size):
                share = (matrix[i + 1, j + 1] + matrix[j + 1, i + 1]) / (2 * pairs)
                joint[direction, i, j] = share
                if share > 0:
                    by_level[direction, i] += share
                    by_difference[direction, abs(levels[i] - levels[j])] += share
                    by_sum[direction, levels[i] + levels[j]] += share
                    peak = max(peak, share)
                    energy += share * share
                    bits -= share * math.log2(share)
        summary[0, direction], summary[1, direction], summary[2, direction] = peak, energy, bits
