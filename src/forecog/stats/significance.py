"""P-values, from `scipy.special`'s distributions: importing `scipy.stats` would add 0.7 s to every evaluation."""

from __future__ import annotations

import math

import numpy as np

Z_95 = 1.959964
"""How many standard errors a 95% interval reaches on each side."""


def normal_p(estimate: float, error: float) -> float:
    """The two-sided p-value of `estimate` against zero, given its standard `error`."""
    if error < 1e-12:
        return 1.0 if abs(estimate) < 1e-9 else 0.0
    return math.erfc(abs(estimate) / error / math.sqrt(2))


def holm(p_values: np.ndarray) -> np.ndarray:
    """`p_values`, adjusted for being one family of tests. A NaN is no test."""
    tests = np.isfinite(p_values).sum()
    order = np.argsort(p_values)[:tests]
    scaled = p_values[order] * np.arange(tests, 0, -1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def welch_anova(values: np.ndarray, group: np.ndarray) -> float:
    """Whether the mean of `values` differs by `group`, whatever the groups' variances."""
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
    f_ratio = between / (1 + 2 * (groups - 2) * imbalance)
    return float(fdtrc(groups - 1, 1 / (3 * imbalance), f_ratio))


def chi_squared(counts: np.ndarray) -> float:
    """Whether the rows and columns of a table of `counts` are related: Pearson's test, uncorrected."""
    from scipy.special import chdtrc

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    rows, columns = counts.shape
    if min(rows, columns) < 2:
        return np.nan
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    return float(chdtrc((rows - 1) * (columns - 1), statistic))


def likelihood_ratio_p(gain: float, parameters: int) -> float:
    """The chance of such a `gain` in log-likelihood from adding so many useless `parameters`."""
    from scipy.special import chdtrc

    return float(chdtrc(parameters, 2 * max(gain, 0)))


def fisher_exact(first: np.ndarray, second: np.ndarray) -> float:
    """The one-sided chance that the boolean `first` and `second` would coincide this often or more."""

    def log_choose(size: int, taken: int) -> float:
        """Without SciPy, whose import would add a tenth to the time of `train`."""
        return math.lgamma(size + 1) - math.lgamma(taken + 1) - math.lgamma(size - taken + 1)

    rows, ones, twos = len(first), int(first.sum()), int(second.sum())
    overlaps = range(int((first & second).sum()), min(ones, twos) + 1)
    ways = [log_choose(ones, overlap) + log_choose(rows - ones, twos - overlap) for overlap in overlaps]
    return min(1.0, float(np.exp(np.subtract(ways, log_choose(rows, twos))).sum()))
