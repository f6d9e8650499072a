"""GLCM's maximal correlation coefficient: the root of the second eigenvalue of Haralick's Q, by Lanczos iteration.

Q is similar to the square of A = p(i, j) / sqrt(p(i) p(j)). A is symmetric, so the eigenvalues are real, and its first
eigenvector is sqrt(p(i)), which the iteration is kept clear of. A full decomposition would take longer than all the
other GLCM features together, and minutes with thousands of levels.
"""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import loop, subroutine


def maximal_correlation(pairs: np.ndarray, shares: np.ndarray, listed: np.ndarray, by_level: np.ndarray) -> float:
    """The mean over directions, each of which has a row in these arrays, as in `glcm`. Overwrites `shares`.

    As in PyRadiomics, a direction with a single level counts as zero.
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
