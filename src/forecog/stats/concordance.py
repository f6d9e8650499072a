"""How well forecasts put people in order: Harrell's C, Uno's C and areas under the ROC curve.

Equal forecasts count one half. With `strata`, whole numbers from 0, only rows of the same stratum are compared.
"""

from __future__ import annotations

import math

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, total
from forecog.stats.censoring import Censoring, Status

RANKS = 1024
"""Enough to leave an AUC unchanged in its fifth decimal, and few enough to be counted rather than sorted."""


def auc(
    outcome: np.ndarray, score: np.ndarray, *, weights: np.ndarray | None = None, strata: np.ndarray | None = None
) -> Statistic:
    """The chance that a row with the boolean `outcome` has a higher `score` than one without it."""
    weights = np.ones(len(score), dtype=bool) if weights is None else weights
    order, strata = _sort(score, strata)
    pairs = np.empty((2, len(score)))
    pairs[:, order] = _Ranks(strata[order], score[order]).pairs((weights * outcome)[order], (weights * ~outcome)[order])
    return _concordant_share(*map(total, pairs))


def auc_value(outcome: np.ndarray, score: np.ndarray, strata: np.ndarray) -> float:
    """The value of `auc` alone, which is several times quicker where there are few `strata`."""
    concordant = pairs = 0.0
    for rows in (strata == one for one in range(strata.max(initial=0) + 1)):
        cases, controls = np.sort(score[rows & outcome]), np.sort(score[rows & ~outcome])
        concordant += (controls.searchsorted(cases, "left").sum() + controls.searchsorted(cases, "right").sum()) / 2
        pairs += len(cases) * len(controls)
    return concordant / pairs if pairs else np.nan


def time_auc(status: Status, risk: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """The cumulative/dynamic AUC of `risk`. Those with a competing event are among the controls."""
    order, strata = _sort(risk, strata)
    ranks, unsorted = _Ranks(strata[order], risk[order]), _inverse(order)

    def others_below_and_in_all(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row that may be either a case or a control makes no pair with itself."""
        below, everyone = ranks.below_and_in_all(weights[order])
        return below[unsorted] - weights / 2, everyone[unsorted] - weights

    cases_below, cases = others_below_and_in_all(status.weights * status.outcome)
    controls_below, controls = others_below_and_in_all(status.weights * (1.0 - status.outcome))
    return _concordant_share(status.total(controls_below, cases - cases_below), status.total(controls, cases))


def multiclass_auc(label: np.ndarray, chances: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """Hand and Till's mean over pairs of classes, which is TADPOLE's mAUC.

    `chances` is rows by classes. They are compared by their `percentile_ranks`, which may be given in their place.
    """
    ranks = chances if chances.dtype.kind in "iu" else percentile_ranks(chances)
    strata = np.zeros(len(label), dtype=int) if strata is None else strata
    shape = ranks.shape[1], int(strata.max(initial=0)) + 1, int(ranks.max(initial=0)) + 1
    class_and_stratum = (label * shape[1] + strata) * shape[2]
    areas, effects = [], np.zeros(len(label))
    for one, rank in enumerate(ranks.T):
        cell = class_and_stratum + rank
        counts = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
        running = counts.cumsum(axis=2)
        below, sizes = running - counts / 2, running[:, :, -1:]
        effect = np.zeros(shape)
        for other in (other for other in range(shape[0]) if other != one):
            if pairs := (sizes[one] * sizes[other]).sum():
                areas.append(area := (counts[one] * below[other]).sum() / pairs)
                effect[one] += (below[other] - area * sizes[other]) / pairs
                effect[other] = ((1 - area) * sizes[one] - below[one]) / pairs
        effects += effect.take(cell)
    mean_area = np.mean(areas) if areas else np.nan
    return Statistic([effects], lambda effect: np.clip(mean_area + effect / len(areas), 0, 1))


def percentile_ranks(scores: np.ndarray) -> np.ndarray:
    """Each column of `scores` as ranks from 0. Past `RANKS` distinct values, neighbours share one."""
    ranks = np.empty(scores.shape, dtype=np.uint16)
    for column, values in enumerate(scores.T):
        distinct, rank = np.unique(values, return_inverse=True)
        ranks[:, column] = rank * RANKS // max(len(distinct), RANKS)
    return ranks


def harrell_c(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, *, until: float = np.inf, strata: np.ndarray | None = None
) -> Statistic:
    """The chance that someone who reached the endpoint by `until` had a higher `risk` than one still free of it then.

    A person with a competing event stays free of the endpoint for ever.
    """
    case = (event == 1) & (time <= until)
    rank = _time_ranks(np.where(event == 2, np.inf, time), case)
    return _concordant_share(*map(total, _pairs_over_time(rank, risk, case, np.ones(len(risk), dtype=bool), strata)))


def uno_c(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, *, until: float = np.inf, strata: np.ndarray | None = None
) -> Statistic:
    """Harrell's C, weighted so as not to depend on censoring. With a competing event it is Wolbers et al.'s (2014)."""
    weights = Censoring(time, event).weights
    cases = weights * ((event == 1) & (time <= until))
    rank = _time_ranks(time, event == 1)
    pairs = _pairs_over_time(rank, risk, cases**2, np.ones(len(risk), dtype=bool), strata)
    if (event == 2).any():
        competing_first = rank.max() - rank + (event == 2)
        pairs += _pairs_over_time(competing_first, risk, cases, weights * (event == 2), strata)
    return _concordant_share(*map(total, pairs))


class _Ranks:
    """Rows that lie together by `group`, and within it are sorted by `score`."""

    def __init__(self, group: np.ndarray, score: np.ndarray) -> None:
        new_group = np.ones(len(group) + 1, dtype=bool)
        new_group[1:-1] = group[1:] != group[:-1]
        new_score = new_group.copy()
        new_score[1:-1] |= score[1:] != score[:-1]
        self._group_edges, self._tie_edges = np.flatnonzero(new_group), np.flatnonzero(new_score)
        self._group_sizes = self._group_edges[1:] - self._group_edges[:-1]
        self._tie = None if new_score.all() else np.cumsum(new_score[:-1]) - 1

    def below_and_in_all(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the `weights` of its group's rows with lower scores, ties counting half, and of them all."""
        running = np.zeros(len(weights) + 1, dtype=int if weights.dtype == bool else float)
        np.cumsum(weights, out=running[1:])
        at_groups = running[self._group_edges]
        at_ties = running if self._tie is None else running[self._tie_edges]
        midway = (at_ties[1:] + at_ties[:-1]) / 2
        below = (midway if self._tie is None else midway[self._tie]) - at_groups[:-1].repeat(self._group_sizes)
        return below, (at_groups[1:] - at_groups[:-1]).repeat(self._group_sizes)

    def pairs(self, upper: np.ndarray, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the weight of its concordant pairs, and of all its pairs.

        Rows i and j of a group make a pair of weight upper[i] * lower[j], concordant if i has the higher score.
        """
        lower_below, all_lower = self.below_and_in_all(lower)
        upper_below, all_upper = self.below_and_in_all(upper)
        return upper * lower_below + lower * (all_upper - upper_below), upper * all_lower + lower * all_upper


def _sort(score: np.ndarray, strata: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    strata = np.zeros(len(score), dtype=np.uint8) if strata is None else strata
    strata = strata.astype(np.min_scalar_type(int(strata.max(initial=0))), copy=False)  # So that NumPy sorts by radix.
    order = np.argsort(score, kind="stable" if score.dtype == np.uint16 else None)
    return order[np.argsort(strata[order], kind="stable")], strata


def _inverse(order: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _time_ranks(time: np.ndarray, case: np.ndarray) -> np.ndarray:
    """How many distinct times of cases each row outlasted. Cases come before other rows at the same time."""
    return np.searchsorted(np.unique(time[case]), time, side="right") - case


def _pairs_over_time(
    rank: np.ndarray, risk: np.ndarray, first: np.ndarray, second: np.ndarray, strata: np.ndarray | None
) -> np.ndarray:
    """`_Ranks.pairs` over the pairs whose first row has the lower `rank`, in n log n.

    Two ranks differ at a highest bit, where the lower has 0. So each bit is one plain comparison, among rows that
    agree on all higher bits. A stable partition by each bit keeps such rows together and sorted by risk.
    """
    order, strata = _sort(risk, strata)
    pairs, last = np.zeros((2, len(risk))), rank == rank.max(initial=0)
    # Many rows outlast every case, and one comparison is all that they need.
    pairs[:, order] = _Ranks(strata[order], risk[order]).pairs((first * ~last)[order], (second * last)[order])
    order = order[~last[order]]
    bits = int(rank[order].max(initial=0)).bit_length()
    key = strata.astype(np.int64) << bits | rank
    key, risk, first, second = (each[order] for each in (key, risk, first, second))
    concordant, comparable = pairs[:, order]
    for bit in reversed(range(bits)):
        prefix = key >> bit
        late = (prefix & 1).astype(bool)
        found = _Ranks(prefix >> 1, risk).pairs(first * ~late, second * late)
        moved = order, key, risk, first, second, concordant + found[0], comparable + found[1]
        partition = np.concatenate([np.flatnonzero(~late), np.flatnonzero(late)])
        order, key, risk, first, second, concordant, comparable = (each.take(partition) for each in moved)
    pairs[:, order] = concordant, comparable
    return pairs


def _concordant_share(concordant: Statistic, comparable: Statistic) -> Statistic:
    """A pair is shared between its two rows, so reweighting the rows moves the share by only half of its due."""
    share = combine(np.divide, concordant, comparable).value
    return combine(lambda part, whole: np.clip(2 * part / whole - share, 0, 1), concordant, comparable)
