"""How near forecast scores came, and how often their intervals held."""

from __future__ import annotations

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean, ones


def mae(observed: np.ndarray, forecast: np.ndarray) -> Statistic:
    return mean(np.abs(observed - forecast))


def rmse(observed: np.ndarray, forecast: np.ndarray) -> Statistic:
    return combine(np.sqrt, mean((observed - forecast) ** 2))


def correlation(observed: np.ndarray, forecast: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """Pearson's r, of each row's distance from the mean of its stratum. NaN if either side does not vary."""
    x, y = centred(observed, strata), centred(forecast, strata)

    def finish(*sums: np.ndarray) -> np.ndarray:
        rows, sum_x, sum_y, sum_xx, sum_yy, sum_xy = sums
        return (rows * sum_xy - sum_x * sum_y) / np.sqrt((rows * sum_xx - sum_x**2) * (rows * sum_yy - sum_y**2))

    return Statistic((ones(len(x)), x, y, x * x, y * y, x * y), finish)


def centred(values: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """`values` less the mean of their stratum: exactly zero in a stratum whose values are all the same."""
    if strata is None:
        shifted = values - values[:1]
        return shifted - shifted.sum() / max(len(values), 1)
    member = np.zeros(strata.max(initial=0) + 1)
    member[strata] = values
    shifted = values - member[strata]
    return shifted - (np.bincount(strata, shifted) / np.maximum(np.bincount(strata), 1))[strata]


def coverage(observed: np.ndarray, low: np.ndarray, high: np.ndarray) -> Statistic:
    return mean((low <= observed) & (observed <= high))


def interval_score(observed: np.ndarray, low: np.ndarray, high: np.ndarray) -> Statistic:
    """For 90% intervals from `low` to `high`: the width, plus 20 times the distance of any `observed` outside."""
    missed = np.maximum(low - observed, 0) + np.maximum(observed - high, 0)
    return mean(high - low + 20 * missed)


def weighted_error(observed: np.ndarray, forecast: np.ndarray, low: np.ndarray, high: np.ndarray) -> Statistic:
    """TADPOLE's WES: absolute errors, weighted by one over the width of each 50% interval, which must have one."""
    return mean(np.abs(observed - forecast), 1 / (high - low))


def coverage_error(observed: np.ndarray, low: np.ndarray, high: np.ndarray) -> Statistic:
    """TADPOLE's CPA: how far from one half is the share that lies strictly inside the 50% intervals."""
    return combine(lambda inside: np.abs(inside - 0.5), mean((low < observed) & (observed < high)))
