"""How well forecasts put people in order: Harrell's C, Uno's C and the area under the ROC curve.

Equal forecasts count one half. With `strata`, whole numbers from 0, only rows of the same stratum are compared.
"""

from __future__ import annotations

import numpy as np

from forecog.stats.bootstrap import Statistic
from forecog.stats.censoring import Censoring


def auc(
    outcome: np.ndarray, score: np.ndarray, *, weights: np.ndarray | None = None, strata: np.ndarray | None = None
) -> Statistic:
    """The chance that a row with the boolean `outcome` scores above one without it."""
    weights = np.ones(len(score)) if weights is None else weights
    order, strata = _sort(score, strata)
    pairs = np.empty((2, len(score)))
    pairs[:, order] = _pairs(strata[order], score[order], (weights * outcome)[order], (weights * ~outcome)[order])
    return _concordant_share(pairs)


def harrell_c(time: np.ndarray, event: np.ndarray, risk: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """The chance that someone who reached the endpoint had a higher `risk` than someone still free of it then.

    A person with a competing event stays free of the endpoint for ever.
    """
    case = event == 1
    rank = _time_ranks(np.where(event == 2, np.inf, time), case)
    return _concordant_share(_pairs_over_time(rank, risk, case * 1.0, np.ones(len(risk)), strata))


def uno_c(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, *, until: float = np.inf, strata: np.ndarray | None = None
) -> Statistic:
    """Harrell's C for endpoints up to `until`, weighted so as not to depend on censoring.

    With a competing event it is the form of Wolbers et al. (2014).
    """
    weights = Censoring(time, event).weights
    cases = weights * ((event == 1) & (time <= until))
    rank = _time_ranks(time, event == 1)
    pairs = _pairs_over_time(rank, risk, cases**2, np.ones(len(risk)), strata)
    if (event == 2).any():
        pairs += _pairs_over_time(rank.max() - rank, risk, cases, weights * (event == 2), strata)
    return _concordant_share(pairs)


def _time_ranks(time: np.ndarray, case: np.ndarray) -> np.ndarray:
    """Whole numbers that keep each case's order among the times, with cases ahead of other rows at the same time."""
    case_times = np.unique(time[case])
    return 2 * np.searchsorted(case_times, time, side="right") - case


def _sort(score: np.ndarray, strata: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    strata = np.zeros(len(score), dtype=np.int64) if strata is None else strata.astype(np.int64)
    order = np.argsort(score)
    return order[np.argsort(strata[order].astype(np.min_scalar_type(strata.max(initial=0))), kind="stable")], strata


def _pairs_over_time(
    rank: np.ndarray, risk: np.ndarray, first: np.ndarray, second: np.ndarray, strata: np.ndarray | None
) -> np.ndarray:
    """`_pairs` over the pairs whose first row has the earlier rank, in n log n.

    Two ranks differ at a highest bit, where the earlier has 0. So each bit is one plain comparison, among rows that
    agree on all higher bits. A stable partition by each bit keeps such rows together and sorted by risk.
    """
    order, group = _sort(risk, strata)
    pairs = np.zeros((2, len(risk)))
    for bit in reversed(range(int(rank.max(initial=0)).bit_length())):
        late = (rank >> bit & 1).astype(bool)
        pairs[:, order] += _pairs(group[order], risk[order], (first * ~late)[order], (second * late)[order])
        order = order[np.argsort(late[order], kind="stable")]
        group = 2 * group + late
    return pairs


def _pairs(group: np.ndarray, score: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """For each row, the weight of its pairs that are in the right order, and of all its pairs.

    Each group's rows lie together, sorted by score. Rows i and j of a group make a pair of weight upper[i] * lower[j],
    which is in the right order if i has the higher score.
    """
    new_group = np.diff(group, prepend=-1) != 0
    run, tie = np.cumsum(new_group) - 1, np.cumsum(new_group | (np.diff(score, prepend=np.nan) != 0)) - 1

    def below_and_total(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tied, total = np.bincount(tie, weights), np.bincount(run, weights)
        return (np.cumsum(tied) - tied / 2)[tie] - (np.cumsum(total) - total)[run], total[run]

    (lower_below, all_lower), (upper_below, all_upper) = below_and_total(lower), below_and_total(upper)
    return np.array([upper * lower_below + lower * (all_upper - upper_below), upper * all_lower + lower * all_upper])


def _concordant_share(pairs: np.ndarray) -> Statistic:
    """A pair is shared between its two rows, so reweighting the rows moves the share by only half of its due."""
    share = Statistic(list(pairs), np.divide).value
    return Statistic(list(pairs), lambda concordant, total: np.clip(2 * concordant / total - share, 0, 1))
