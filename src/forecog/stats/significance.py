"""P-values."""

from __future__ import annotations

import math

import numpy as np


def normal_p(estimate: float, error: float) -> float:
    """Two-sided, against zero, given the standard `error`."""
    if error < 1e-12:
        return 1.0 if abs(estimate) < 1e-9 else 0.0
    return math.erfc(abs(estimate) / error / math.sqrt(2))


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted for being one family of tests. A NaN is no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def welch_anova(values: np.ndarray, group: np.ndarray) -> float:
    """Whether groups differ in their means, whatever their variances. For two groups it is Welch's t-test."""
    from scipy.special import fdtrc

    group = np.unique(group, return_inverse=True)[1]
    sizes = np.bincount(group)
    groups = len(sizes)
    if groups < 2 or sizes.min() < 2:
        return np.nan
    means = np.bincount(group, values) / sizes
    variances = np.bincount(group, (values - means[group]) ** 2) / (sizes - 1)
    if variances.min() <= 1e-24 * (means**2).max():
        return np.nan
    weights = sizes / variances
    between = weights @ (means - np.average(means, weights=weights)) ** 2 / (groups - 1)
    imbalance = ((1 - weights / weights.sum()) ** 2 / (sizes - 1)).sum() / (groups**2 - 1)
    return float(fdtrc(groups - 1, 1 / (3 * imbalance), between / (1 + 2 * (groups - 2) * imbalance)))


def chi_squared(counts: np.ndarray) -> float:
    """Whether the rows and columns of a table of counts are related: Pearson's test, uncorrected."""
    from scipy.special import chdtrc

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum()))


def overlap_p(first: np.ndarray, second: np.ndarray) -> float:
    """Fisher's one-sided test: the chance that two boolean arrays would be true together this often or more."""
    rows, ones, twos = len(first), int(first.sum()), int(second.sum())

    def log_choose(size: int, taken: int) -> float:
        return math.lgamma(size + 1) - math.lgamma(taken + 1) - math.lgamma(size - taken + 1)

    ways = log_choose(rows, twos)
    overlaps = range(int((first & second).sum()), min(ones, twos) + 1)
    return min(1.0, sum(math.exp(log_choose(ones, k) + log_choose(rows - ones, twos - k) - ways) for k in overlaps))
