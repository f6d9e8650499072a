"""The tree member: rounds of boosting, each a few extremely randomised trees that serve every outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecog.learners.ensemble.outcomes import SHAPES, Outcome
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.workers import side_by_side

_BATCH = 512


@dataclass(frozen=True, eq=False)
class Trees:
    """Complete binary trees in heap order: node n has children 2n and 2n + 1, and the root is node 1.

    With no stored links, a walk always ends at a leaf after as many steps as the trees are deep.
    """

    feature: Array
    threshold: Array
    """With `feature`, trees by nodes. A landmark goes right if its feature is above the threshold."""
    leaves: Array
    """Trees by leaves by outcomes by shapes. A landmark's coefficients are the sum of its leaves."""

    def __post_init__(self) -> None:
        shape = self.feature.shape
        fit = len(shape) == 2 and self.leaves.ndim == 4 and shape == self.threshold.shape == self.leaves.shape[:2]
        if not fit or shape[1].bit_count() != 1 or self.feature.dtype.kind != "i" or (self.feature < 0).any():
            raise ValueError("the trees are malformed")

    def predict(self, features: np.ndarray) -> np.ndarray:
        if self.feature.max() >= features.shape[1]:
            raise ValueError("the trees do not fit the features")
        leaves = self.leaves.reshape(-1, *self.leaves.shape[2:])
        batches = np.split(features, range(_BATCH, len(features), _BATCH))
        reached = (find_leaves(batch.T.copy(), self.feature, self.threshold) for batch in batches)
        return np.concatenate([leaves.take(leaf, axis=0).sum(axis=0) for leaf in reached])


def find_leaves(columns: np.ndarray, feature: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Trees by landmarks: the leaf reached, numbered through all the trees. `columns` is features by landmarks.

    Every node is tested, from the leaves up. Comparing whole columns is quicker than following each landmark's path.
    """
    trees, width = feature.shape
    below = np.arange(width, dtype=np.min_scalar_type(width - 1))[None, :, None]
    while (nodes := below.shape[1] // 2) > 0:
        level = np.s_[:, nodes : 2 * nodes]
        goes_right = columns[feature[level]] > threshold[level][..., None]
        left, right = below[:, 0::2], below[:, 1::2]
        below = left + goes_right.view(np.uint8) * (right - left)
    return np.arange(trees)[:, None] * width + below[:, 0]


_DEPTH = 5
_PENALTY = 3.0
_GRID = 32
"""Thresholds lie between the points of a grid with this many to a unit, so that none is a person's value."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The landmarks that some trees are grown on: an entry for each tree and landmark."""

    tree: np.ndarray
    row: np.ndarray
    sums: np.ndarray
    """Three rows: the loss's slope, its curvature, and the share of its person that each entry is."""


class Grower:
    """Each node takes the best of some random splits. A feature is tried in proportion to its weight."""

    def __init__(self, features: np.ndarray, feature_weights: np.ndarray, random: np.random.Generator) -> None:
        self.features, self.random = np.asfortranarray(features), random
        self._chances = feature_weights / feature_weights.sum()
        self._tries = int(np.clip(1.4 * np.sqrt(len(feature_weights)), 4, 24))

    def grow(self, sample: Sample, trees: int) -> tuple[np.ndarray, np.ndarray]:
        """The `feature` and `threshold` of `Trees`. A node that cannot be split sends everyone left."""
        width = 2**_DEPTH
        feature, threshold = np.zeros(trees * width, dtype=np.int32), np.full(trees * width, np.inf, dtype=np.float32)
        node, row, sums = sample.tree * width + 1, sample.row, sample.sums
        for _ in range(_DEPTH if len(row) else 0):
            order = np.argsort(node, kind="stable")
            node, row, sums = node[order], row[order], sums[:, order]
            first = np.flatnonzero(np.diff(node, prepend=-1))
            feature[node[first]], threshold[node[first]] = self._split(row, sums, first)
            node = node + node % width + (self.features[row, feature[node]] > threshold[node])
        return feature.reshape(trees, width), threshold.reshape(trees, width)

    def _split(self, row: np.ndarray, sums: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best split of each node, whose entries begin at `first`."""
        sizes, count = np.diff(first, append=len(row)), len(self._chances)
        tried = self.random.choice(count, (self._tries, len(first)), p=self._chances)
        pivots = self.features[row[first + self.random.integers(sizes, size=tried.shape)], tried]
        cuts = (np.floor(pivots * _GRID) + 0.5) / _GRID
        cells = row + (tried * len(self.features)).repeat(sizes, axis=1)
        right = self.features.T.take(cells) > cuts.repeat(sizes, axis=1)
        above = np.stack([np.add.reduceat(right * part, first, axis=1) for part in sums])
        gains = _gain(above) + _gain(np.add.reduceat(sums, first, axis=1)[:, None] - above)
        best = gains.argmax(axis=0), np.arange(len(first))
        return tried[best], np.where(np.isfinite(gains[best]), cuts[best], np.inf)


def _gain(sums: np.ndarray) -> np.ndarray:
    """How much a leaf would lower the loss: gradient^2 / (curvature + penalty), as in Newton boosting.

    A leaf of too few people is ruled out. Each landmark counts as its share of one person, so shares that add up to
    five come from five people or more.
    """
    slope, curvature, people = sums
    return np.where(people > MIN_PEOPLE_STORED - 0.01, slope**2 / (np.abs(curvature) + _PENALTY), -np.inf)


HEAD_START = 0.5
"""The share of the linear forecast that boosting starts from. Less makes it more unlike the ridge, but slower."""
_ROUNDS = 6
_RATE = 0.8
_HEIGHTS_WEIGHT = 1.0
"""How often the heights are tried for a split, against all the features together."""
_LEAF_PENALTY = 6.0
_SHARE_OF_PEOPLE = 0.7
_MOST_LANDMARKS = 2000
"""How many landmarks choose a tree's splits. All of them fill its leaves."""
_BOOSTED_LANDMARKS = 40_000


def with_heights(features: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
    """The features, then the height of each outcome's linear forecast. Most of what is not linear lies along those."""
    return features if coefficients is None else np.vstack([features.T, coefficients[:, :, 0].T], dtype=np.float32).T


def fit_forest(
    features: np.ndarray,
    outcomes: Sequence[Outcome],
    training: np.ndarray,
    person: np.ndarray,
    start: np.ndarray,
    *,
    trees: int,
    seed: int,
) -> tuple[Trees, np.ndarray]:
    """Boost trees from half the linear forecast, once for each fold.

    Parameters
    ----------
    features
        Landmarks by features.
    outcomes
        The outcomes.
    training
        Folds by landmarks: which landmarks each fold learns from.
    person
        Whose each landmark is.
    start
        Each fold's linear forecast, as folds by landmarks by outcomes by shapes.
    trees
        How many to grow in all.
    seed
        For their random splits.

    Returns
    -------
    Trees
        The mean of the folds' forests.
    ndarray
        What the forest that never saw a landmark adds to it, as landmarks by outcomes by shapes.
    """
    each = -(-trees // (_ROUNDS * len(training)))
    focuses = np.arange(len(training) * _ROUNDS * each).reshape(len(training), _ROUNDS, each) % len(outcomes)
    spread = features.std(axis=0).astype(float) + 1e-9
    feature_weights = np.append(
        spread, np.full(len(outcomes), _HEIGHTS_WEIGHT * spread.sum() / len(outcomes) * start.any())
    )

    added = np.zeros(start.shape[1:], dtype=np.float32)

    def fit_fold(fold: int) -> Trees:
        random = np.random.default_rng([seed, fold])
        rows, own = _informative(np.flatnonzero(training[fold]), outcomes, start[fold], random)
        grower = Grower(with_heights(features[rows], start[fold, rows]), feature_weights, random)
        booster = _Booster(grower, own, np.unique(person[rows], return_inverse=True)[1])
        coefficients, rounds = HEAD_START * start[fold, rows], []
        for focus in focuses[fold]:
            grown, change = booster.boost(coefficients, focus)
            coefficients += change
            rounds.append(grown)
        forest, unseen = _joined(rounds), ~training[fold]
        added[unseen] = forest.predict(with_heights(features[unseen], start[fold, unseen]))
        return forest

    forests = side_by_side([partial(fit_fold, fold) for fold in range(len(training))])
    return _joined(forests, weight=1 / len(forests)), added


def _joined(forests: Sequence[Trees], weight: float = 1.0) -> Trees:
    parts = [(each.feature, each.threshold, weight * each.leaves) for each in forests]
    return Trees(*map(np.concatenate, zip(*parts, strict=True)))


def _informative(
    rows: np.ndarray, outcomes: Sequence[Outcome], linear: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, list[Outcome]]:
    """The `rows` that trees learn from, and their outcomes.

    In a very large cohort, a row is kept with a chance that grows with how much the `linear` forecast missed it by,
    and is weighted by one over that chance. So a rare event is always kept, and stands beside a sample of the rest.
    """
    own = [outcome.take(rows) for outcome in outcomes]
    if len(rows) <= _BOOSTED_LANDMARKS:
        return rows, own
    gradients = [outcome.derivatives(linear[rows, place])[0] for place, outcome in enumerate(own)]
    residuals = np.sum([np.abs(gradient[:, 0]) for gradient in gradients], axis=0)
    chance = (_BOOSTED_LANDMARKS / 2 * (residuals / residuals.sum() + 1 / len(rows))).clip(max=1)
    kept = np.flatnonzero(random.random(len(rows)) < chance)
    own = [outcome.take(kept) for outcome in own]
    return rows[kept], [replace(outcome, weight=outcome.weight / chance[kept, None]) for outcome in own]


@dataclass(frozen=True, eq=False)
class _Booster:
    grower: Grower
    outcomes: Sequence[Outcome]
    person: np.ndarray

    def boost(self, coefficients: np.ndarray, focus: np.ndarray) -> tuple[Trees, np.ndarray]:
        """One round of boosting: a tree for each outcome in `focus`, and what they add to the coefficients.

        Each tree is split to suit its own outcome, but its leaves serve them all. A leaf holds a damped Newton step,
        -rate * gradient / (curvature + penalty).
        """
        slopes, curvatures = derivatives = self._derivatives(coefficients)
        feature, threshold = self.grower.grow(self._sample(slopes, curvatures, focus), len(focus))
        leaf = find_leaves(self.grower.features.T, feature, threshold)
        slope, curvature = _sum_by_leaf(leaf, derivatives, feature.shape[1])
        leaves = (-_RATE / len(focus) * slope / (curvature + _LEAF_PENALTY)).astype(np.float32)
        return Trees(feature, threshold, leaves.reshape(*feature.shape, -1, SHAPES)), leaves[leaf].sum(axis=0)

    def _derivatives(self, coefficients: np.ndarray) -> np.ndarray:
        """The loss's slope, then its curvature, in each coefficient."""
        derivatives = np.empty((2, *coefficients.shape), dtype=np.float32)
        for place, outcome in enumerate(self.outcomes):
            slopes, curvature = outcome.derivatives(coefficients[:, place])
            derivatives[:, :, place] = slopes, outcome.curvature_by_shape(curvature)
        return derivatives

    def _sample(self, slopes: np.ndarray, curvatures: np.ndarray, focus: np.ndarray) -> Sample:
        """Some of the people for each tree, which is split by the height of one outcome's curves."""
        landmarks = np.bincount(self.person)
        share = min(_SHARE_OF_PEOPLE, _MOST_LANDMARKS / len(self.person))
        drawn = self.grower.random.random((len(focus), len(landmarks))) < share
        tree, row = np.nonzero(drawn[:, self.person])
        sums = slopes[row, focus[tree], 0], curvatures[row, focus[tree], 0], 1 / landmarks[self.person[row]]
        return Sample(tree, row, np.array(sums, dtype=np.float32))


def _sum_by_leaf(leaf: np.ndarray, derivatives: np.ndarray, width: int) -> np.ndarray:
    """Each derivative's sum over the landmarks in each leaf. `leaf` is trees by landmarks."""
    flat = derivatives.reshape(*derivatives.shape[:2], -1)
    leaves = np.arange(len(leaf) * width).reshape(-1, width, 1)
    members = ((reached == own).astype(np.float32) for reached, own in zip(leaf, leaves, strict=True))
    return np.concatenate([member @ flat for member in members], axis=1).reshape(2, -1, *derivatives.shape[2:])
