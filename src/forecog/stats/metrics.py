"""Metrics of forecast scores and classes. For classes, `label` and `chosen` number them from 0."""

from __future__ import annotations

import numpy as np

from forecog.stats.bootstrap import Statistic, average, combine, mean, ones
from forecog.stats.concordance import RANKS, percentile_ranks


def mae(observed: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error."""
    return mean(np.abs(observed - forecast))


def rmse(observed: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The root mean squared error."""
    return combine(np.sqrt, mean((observed - forecast) ** 2))


def correlation(observed: np.ndarray, forecast: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """Pearson's r, after the mean of each stratum has been subtracted. It is NaN if either side does not vary.

        r = (n Sxy - Sx Sy) / sqrt((n Sxx - Sx^2) (n Syy - Sy^2))

    Each S is a sum over rows, so a resample only has to weight the sums.
    """
    x, y = centred(observed, strata), centred(forecast, strata)

    def finish(*sums: np.ndarray) -> np.ndarray:
        rows, sum_x, sum_y, sum_xx, sum_yy, sum_xy = sums
        covariance = rows * sum_xy - sum_x * sum_y
        variance_x = rows * sum_xx - sum_x**2
        variance_y = rows * sum_yy - sum_y**2
        return covariance / np.sqrt(variance_x * variance_y)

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
    """The share of `observed` values that lie from `low` to `high`, both included."""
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


def accuracy(label: np.ndarray, chosen: np.ndarray) -> Statistic:
    return mean(label == chosen)


def recall(outcome: np.ndarray, predicted: np.ndarray) -> Statistic:
    """Sensitivity. Both arrays are boolean: who is in a class, and who was put in it."""
    return mean(predicted, outcome * 1.0)


def precision(outcome: np.ndarray, predicted: np.ndarray) -> Statistic:
    """Zero if nobody was put in the class."""
    return Statistic((outcome & predicted, predicted), lambda right, total: right / np.maximum(total, 1))


def f1(outcome: np.ndarray, predicted: np.ndarray) -> Statistic:
    return Statistic((2.0 * (outcome & predicted), outcome * 1.0 + predicted), np.divide)


def average_precision(outcome: np.ndarray, score: np.ndarray) -> Statistic:
    """The mean, over the class's members, of the precision at each one's score."""
    rank = np.unique(-score, return_inverse=True)[1]
    members = np.bincount(rank, outcome)
    predicted = np.cumsum(np.bincount(rank))
    share = np.cumsum(members) / predicted

    def from_here_down(values: np.ndarray) -> np.ndarray:
        return np.cumsum(values[::-1])[::-1][rank]

    on_lower_ranks = outcome * from_here_down(members / predicted) - from_here_down(members * share / predicted)
    return Statistic((outcome * share[rank] + on_lower_ranks, outcome), lambda total, size: np.clip(total / size, 0, 1))


def balanced_accuracy(label: np.ndarray, chosen: np.ndarray) -> Statistic:
    """TADPOLE's final BCA: the mean of sensitivity and specificity, over each class against the rest."""
    sides = [(label == one, chosen == one) for one in np.unique(label)]
    return average([part for has, predicted in sides for part in (recall(has, predicted), recall(~has, ~predicted))])


def confusion(label: np.ndarray, chosen: np.ndarray, classes: int) -> np.ndarray:
    """Counts, as true classes by chosen classes."""
    return np.bincount(label * classes + chosen, minlength=classes**2).reshape(classes, classes)


def roc_curve(
    outcome: np.ndarray,
    score: np.ndarray,
    false_rates: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """The sensitivity at each false-positive rate. Strata are averaged by their pairs, so the area is their `auc`."""
    weights = np.ones(len(score)) if weights is None else weights
    strata = np.zeros(len(score), dtype=int) if strata is None else strata
    rank = score if score.dtype.kind == "u" else percentile_ranks(score[:, None])[:, 0]
    shape = strata.max(initial=0) + 1, RANKS + 1
    cell = strata * shape[1] + (RANKS - rank)
    by_side = (np.bincount(cell, weights * side, shape[0] * shape[1]) for side in (outcome, 1.0 - outcome))
    total, pairs = np.zeros(len(false_rates)), 0.0
    for true, false in zip(*(counts.reshape(shape).cumsum(axis=1) for counts in by_side), strict=True):
        # Pseudo-observations can make a running count dip, or pass its total.
        true, false = (np.maximum.accumulate(each).clip(0, max(each[-1], 0)) for each in (true, false))
        total += np.interp(false_rates * false[-1], false, true) * false[-1]
        pairs += true[-1] * false[-1]
    return total / pairs if pairs else np.full(len(false_rates), np.nan)
