"""Grey-level co-occurrence: which levels lie side by side, in each of 13 directions.

A direction's symmetric distribution p(i, j) is a list of its non-zero entries with i <= j: `pairs` holds the two
levels, and `shares` holds p(i, j) + p(j, i), or p(i, i) on the diagonal."""

from __future__ import annotations

import math
from collections import namedtuple

import numpy as np

from forecog.jit import loop, subroutine
from forecog.radiomics.names import FEATURES
from forecog.radiomics.roi import DIRECTIONS, ROI, UndefinedFeature

_DESCRIBED = tuple(name for name in FEATURES["glcm"] if name != "MCC")
_Features = namedtuple("_Features", _DESCRIBED)  # type: ignore[misc]


def glcm_features(region: ROI) -> dict[str, float]:
    steps = region.steps[:DIRECTIONS][region.paired_directions]
    if not steps.size:
        raise UndefinedFeature("no two voxels touch")
    side = region.histogram.size
    room = min(region.size, side * side // 2) + 1
    pairs, shares = np.empty((steps.size, room, 2), np.uint16), np.empty((steps.size, room))
    counts, listed = np.zeros(side * side, np.uint32), np.empty(steps.size, np.int64)
    _list_pairs(region.grid, region.cells, region.levels, steps, side, counts, pairs, shares, listed)

    by_level, by_difference, by_sum = (np.zeros((steps.size, size)) for size in (side, side - 1, 2 * side - 1))
    means = np.zeros(len(_DESCRIBED))
    _describe(pairs, shares, listed, by_level, by_difference, by_sum, means)
    features = dict(zip(_DESCRIBED, means.tolist(), strict=True))
    return features | {"MCC": maximal_correlation(pairs, shares, listed, by_level)}


@loop()
def _list_pairs(
    grid: np.ndarray,
    cells: np.ndarray,
    levels: np.ndarray,
    steps: np.ndarray,
    side: int,
    counts: np.ndarray,
    pairs: np.ndarray,
    shares: np.ndarray,
    listed: np.ndarray,
) -> None:
    """Fill each direction's `pairs` and `shares`, and note how many were `listed`. `counts` is scratch space."""
    for direction in range(steps.size):
        step = steps[direction]
        # Neighbours outside the region are counted too, under level 0, which is quicker than skipping them.
        for voxel in range(cells.size):
            counts[np.uint64(levels[voxel] * side + grid[np.uint64(cells[voxel] + step)])] += 1
        entries = total = 0
        for difference in range(side):  # By diagonals, so that sums by level do not wait for each other.
            for i in range(1, side - difference):
                j = i + difference
                upper, lower = np.uint64(i * side + j), np.uint64(j * side + i)
                count = counts[upper] + counts[lower] * (i != j)
                counts[upper] = counts[lower] = 0
                pairs[direction, entries, 0], pairs[direction, entries, 1], shares[direction, entries] = i, j, count
                entries, total = entries + (count > 0), total + count
        for entry in range(entries):
            shares[direction, entry] /= total
        listed[direction] = entries


@loop()
def _describe(
    pairs: np.ndarray,
    shares: np.ndarray,
    listed: np.ndarray,
    level_shares: np.ndarray,
    difference_shares: np.ndarray,
    sum_shares: np.ndarray,
    means: np.ndarray,
) -> None:
    """Fill each direction's three marginal distributions, and the `means` of the features over the directions."""
    top = difference_shares.shape[1]
    for direction in range(listed.size):
        by_level, by_difference, by_sum = level_shares[direction], difference_shares[direction], sum_shares[direction]
        peak = energy = joint_entropy = mean = mean_difference = 0.0
        for entry in range(listed[direction]):
            i, j, share = pairs[direction, entry, 0], pairs[direction, entry, 1], shares[direction, entry]
            by_level[i] += share / 2
            by_level[j] += share / 2
            by_difference[j - i] += share
            by_sum[i + j] += share
            cell = share if i == j else share / 2
            peak, energy = max(peak, cell), energy + share * cell
            joint_entropy -= share * math.log2(cell)
            mean, mean_difference = mean + share * (i + j) / 2, mean_difference + share * (j - i)

        tendency = shade = prominence = 0.0
        for k in range(by_sum.size):
            offset = k - 2 * mean
            term = by_sum[k] * offset * offset
            tendency, shade, prominence = tendency + term, shade + term * offset, prominence + term * offset * offset

        contrast = difference_variance = inverse = moment = inverse_scaled = moment_scaled = inverse_variance = 0.0
        for k in range(top):
            share = by_difference[k]
            contrast += share * k * k
            difference_variance += share * (k - mean_difference) * (k - mean_difference)
            inverse += share / (1 + k)
            moment += share / (1 + k * k)
            inverse_scaled += share / (1 + k / top)
            moment_scaled += share / (1 + k * k / (top * top))
            inverse_variance += share / (k * k) if k else 0.0

        # i + j and i - j have the variances 2 (variance + covariance) and 2 (variance - covariance).
        variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
        level_entropy = _entropy(by_level)
        information = max(2 * level_entropy - joint_entropy, 0.0)
        correlation, information_share = 1.0, 0.0  # PyRadiomics' values for a single level
        if variance:
            correlation, information_share = covariance / variance, information / level_entropy
        features = _Features(  # type: ignore[call-arg]
            Autocorrelation=covariance + mean * mean,
            ClusterProminence=prominence,
            ClusterShade=shade,
            ClusterTendency=tendency,
            Contrast=contrast,
            Correlation=correlation,
            DifferenceAverage=mean_difference,
            DifferenceEntropy=_entropy(by_difference),
            DifferenceVariance=difference_variance,
            Id=inverse,
            Idm=moment,
            Idmn=moment_scaled,
            Idn=inverse_scaled,
            Imc1=-information_share,
            Imc2=math.sqrt(-math.expm1(-2 * information)),
            InverseVariance=inverse_variance,
            JointAverage=mean,
            JointEnergy=energy,
            JointEntropy=joint_entropy,
            MaximumProbability=peak,
            SumAverage=2 * mean,
            SumEntropy=_entropy(by_sum),
            SumSquares=variance,
        )
        for index in range(means.size):
            means[index] += features[index] / listed.size


@subroutine()
def _entropy(shares: np.ndarray) -> float:
    bits = 0.0
    for share in shares:
        if share:
            bits -= share * math.log2(share)
    return bits


def maximal_correlation(pairs: np.ndarray, shares: np.ndarray, listed: np.ndarray, by_level: np.ndarray) -> float:
    """The maximal correlation coefficient: the root of the second eigenvalue of Haralick's Q, by Lanczos iteration.

    Q is similar to the square of A = p(i, j) / sqrt(p(i) p(j)). A is symmetric, so the eigenvalues are real, and its
    first eigenvector is sqrt(p(i)), which the iteration is kept clear of. A full decomposition would take longer than
    all the other GLCM features together, and minutes with thousands of levels.

    The result is the mean over directions, each of which has a row in these arrays. As in PyRadiomics, a direction with
    a single level counts as zero. `shares` is overwritten.
    """
    side = by_level.shape[1]
    varied = np.count_nonzero(by_level, axis=1) > 1
    basis, scratch = np.empty((side + 1, side)), np.zeros((3, side))
    return _sum_of_roots(pairs, shares, listed * varied, by_level, basis, scratch) / len(listed)


@loop()
def _sum_of_roots(
    all_pairs: np.ndarray,
    all_shares: np.ndarray,
    listed: np.ndarray,
    by_level: np.ndarray,
    basis: np.ndarray,
    scratch: np.ndarray,
) -> float:
    between, diagonal, beside = scratch[0], scratch[1], scratch[2]
    side, total = between.size, 0.0
    for direction in range(listed.size):
        pairs, shares = all_pairs[direction], all_shares[direction][: listed[direction]]
        if not shares.size:
            continue
        for level in range(side):
            basis[0, level] = math.sqrt(by_level[direction, level])
            basis[1, level] = (level + math.cos(level * level)) * basis[0, level]  # a trend, made irregular
        for entry in range(shares.size):
            shares[entry] /= 2 * basis[0, pairs[entry, 0]] * basis[0, pairs[entry, 1]]
        _orthonormalise(basis[:2])
        largest = 0.0
        for k in range(1, side):
            diagonal[k] = _multiply(pairs, shares, basis[k], between)
            above = max(largest, diagonal[k]) + beside[k]
            previous, largest = largest, _top_eigenvalue(diagonal[: k + 1], beside, above)
            if largest - previous <= 1e-13 * largest or k == side - 1:
                break
            _multiply(pairs, shares, between, basis[k + 1])
            beside[k + 1] = _orthonormalise(basis[: k + 2])
            if beside[k + 1] < 1e-14:
                break
        total += math.sqrt(largest) if largest < 1 else 1.0
    return total


@subroutine()
def _multiply(pairs: np.ndarray, weights: np.ndarray, vector: np.ndarray, product: np.ndarray) -> float:
    """Apply the sum of a sparse triangle and its transpose. Returns the product's squared length."""
    for level in range(product.size):
        product[level] = 0.0
    for entry in range(weights.size):
        i, j = pairs[entry, 0], pairs[entry, 1]
        product[i] += weights[entry] * vector[j]
        product[j] += weights[entry] * vector[i]
    return _dot(product, product)


@subroutine()
def _orthonormalise(basis: np.ndarray) -> float:
    """Make the last row a unit vector across all the others. Returns its length before it was scaled."""
    last = basis[-1]
    for _ in range(2):  # The second time removes the rounding of the first.
        for row in range(len(basis) - 1):
            overlap = _dot(last, basis[row])
            for level in range(last.size):
                last[level] -= overlap * basis[row, level]
    length = math.sqrt(_dot(last, last))
    for level in range(last.size):
        last[level] *= 1 / length
    return length


@subroutine(fastmath={"reassoc"})
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for level in range(one.size):
        total += one[level] * other[level]
    return total


@subroutine()
def _top_eigenvalue(diagonal: np.ndarray, beside: np.ndarray, above: float) -> float:
    """Of a tridiagonal matrix with rows from 1, by Newton's method on its determinant from `above`."""
    while True:
        pivot, pivot_slope, log_slope = 1.0, 0.0, 0.0
        for k in range(1, diagonal.size):
            pull = beside[k] * beside[k] / pivot
            pivot, pivot_slope = above - diagonal[k] - pull, 1 + pull * pivot_slope / pivot
            if pivot <= 0:
                return above
            log_slope += pivot_slope / pivot
        if not above * log_slope < 1e15:
            return above
        above -= 1 / log_slope
