"""The tree member: a few rounds of boosting, each round a small forest whose leaves serve every outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head
from forecog.learners.ensemble.splits import Grower, Sample
from forecog.learners.ensemble.trees import Trees, find_leaves

_ROUNDS = 12
_RATE = 0.45
_LEAF_PENALTY = 2.0
_SHARE_OF_PEOPLE = 0.7
_MOST_STARTS = 4000
"""How many starts choose a tree's splits. All of them fill its leaves."""


def fit_forest(
    features: np.ndarray, heads: Sequence[Head], training: np.ndarray, person: np.ndarray, *, trees: int, seed: int
) -> tuple[Trees, np.ndarray]:
    """The mean of the folds' forests, and each start's coefficients from the fold that held it out."""
    booster = _Booster(Grower(features, np.random.default_rng(seed)), heads, person)
    each = -(-trees // (_ROUNDS * len(training)))
    focuses = np.arange(len(training) * _ROUNDS * each).reshape(len(training), _ROUNDS, each) % len(heads)
    held_out = np.zeros((len(features), len(heads), MODES), dtype=np.float32)
    rounds = []
    for trains, own_focuses in zip(training, focuses, strict=True):
        coefficients = np.zeros_like(held_out)
        for focus in own_focuses:
            grown, change = booster.boost(coefficients, trains, focus)
            coefficients += change
            rounds.append((grown.feature, grown.threshold, grown.leaves / len(training)))
        held_out[~trains] = coefficients[~trains]
    return Trees(*map(np.concatenate, zip(*rounds, strict=True))), held_out


@dataclass(frozen=True, eq=False)
class _Booster:
    grower: Grower
    heads: Sequence[Head]
    person: np.ndarray

    def boost(self, coefficients: np.ndarray, trains: np.ndarray, focus: np.ndarray) -> tuple[Trees, np.ndarray]:
        """A tree for each head in `focus`, split to suit it, and what they add to every start's coefficients."""
        slopes, curvatures = derivatives = self._derivatives(coefficients)
        feature, threshold = self.grower.grow(self._sample(slopes, curvatures, trains, focus), len(focus))
        leaf = find_leaves(self.grower.features, feature, threshold)
        slope, curvature = (_sum_by(leaf[:, trains], part[trains], feature.size) for part in derivatives)
        leaves = (-_RATE / len(focus) * slope / (curvature + _LEAF_PENALTY)).astype(np.float32)
        return Trees(feature, threshold, leaves.reshape(*feature.shape, -1, MODES)), leaves[leaf].sum(axis=0)

    def _derivatives(self, coefficients: np.ndarray) -> np.ndarray:
        """The loss's slope, then its curvature, in each coefficient."""
        derivatives = np.empty((2, *coefficients.shape), dtype=np.float32)
        for h, head in enumerate(self.heads):
            slopes, curvature = head.derivatives(coefficients[:, h])
            derivatives[:, :, h] = slopes, np.einsum("nj,nkj,nkj->nk", curvature, head.basis, head.basis)
        return derivatives

    def _sample(self, slopes: np.ndarray, curvatures: np.ndarray, trains: np.ndarray, focus: np.ndarray) -> Sample:
        """Some of the training people for each tree, which is split by the height of one head's curves."""
        starts = np.bincount(self.person)
        drawn = self.grower.random.random((len(focus), len(starts))) < min(
            _SHARE_OF_PEOPLE, _MOST_STARTS / trains.sum()
        )
        tree, row = np.nonzero(drawn[:, self.person] & trains)
        sums = slopes[row, focus[tree], 0], curvatures[row, focus[tree], 0], 1 / starts[self.person[row]]
        return Sample(tree, row, np.array(sums, dtype=np.float32))


def _sum_by(leaf: np.ndarray, values: np.ndarray, leaves: int) -> np.ndarray:
    """For each leaf, the sum of the `values` of its starts. `leaf` is trees by starts."""
    flat, columns = leaf.ravel(), values.reshape(len(values), -1).T
    sums = [np.bincount(flat, np.tile(column, len(leaf)), leaves) for column in columns]
    return np.stack(sums, axis=1).reshape(leaves, *values.shape[1:])
