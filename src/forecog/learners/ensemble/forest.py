"""The tree member: a few rounds of boosting, each round a small forest whose leaves serve every outcome."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head
from forecog.learners.ensemble.trees import Sample, Trees, find_leaves, grow

ROUNDS = 8
RATE = 0.5
DEPTH = 5
TRIES = 8
LEAF_PENALTY = 5.0
SHARE = 0.7
_MOST_ROWS = 4000


def fit_forest(
    features: np.ndarray, heads: Sequence[Head], training: np.ndarray, person: np.ndarray, trees: int, seed: int
) -> tuple[Trees, np.ndarray]:
    """The mean of the folds' forests, and each start's coefficients from the fold that held it out."""
    features, random = np.ascontiguousarray(features, dtype=np.float32), np.random.default_rng(seed)
    each = -(-trees // (ROUNDS * len(training)))
    held_out = np.zeros((len(features), len(heads), MODES), dtype=np.float32)
    rounds = []
    for trains in training:
        coefficients = np.zeros_like(held_out)
        for step in range(ROUNDS):
            focus = (len(rounds) * each + np.arange(each)) % len(heads)
            grown, change = _grow_round(features, heads, coefficients, trains, person, focus, random)
            coefficients += change
            rounds.append(grown)
        held_out[~trains] = coefficients[~trains]
    feature, threshold, leaves = (np.concatenate(part) for part in zip(*rounds, strict=True))
    return Trees(feature, threshold, leaves / len(training)), held_out


def _grow_round(
    features: np.ndarray,
    heads: Sequence[Head],
    coefficients: np.ndarray,
    trains: np.ndarray,
    person: np.ndarray,
    focus: np.ndarray,
    random: np.random.Generator,
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    """One tree for each entry of `focus`, split to suit that head, and what they add to every start's coefficients."""
    derivatives = [head.derivatives(coefficients[:, h]) for h, head in enumerate(heads)]
    slopes = np.stack([slope for slope, _ in derivatives], axis=1)
    curvatures = np.stack(
        [np.einsum("nj,nkj,nkj->nk", c, h.basis, h.basis) for h, (_, c) in zip(heads, derivatives, strict=True)], axis=1
    )
    starts_of = np.bincount(person)
    drawn = random.random((len(focus), len(starts_of))) < min(SHARE, _MOST_ROWS / trains.sum())
    tree, row = np.nonzero(drawn[:, person] & trains)
    sums = np.array(
        [slopes[row, focus[tree], 0], curvatures[row, focus[tree], 0], 1 / starts_of[person[row]]], dtype=np.float32
    )
    appeal = features.std(axis=0, dtype=float) + 1e-9
    feature, threshold = grow(
        features, appeal / appeal.sum(), Sample(tree, row, sums), len(focus), DEPTH, TRIES, random
    )
    leaf = find_leaves(features, feature, threshold)
    totals = [_sum_by(leaf[:, trains], part[trains], feature.size) for part in (slopes, curvatures)]
    leaves = (-RATE / len(focus) * totals[0] / (totals[1] + LEAF_PENALTY)).astype(np.float32)
    return (feature, threshold, leaves.reshape(*feature.shape, *leaves.shape[1:])), leaves[leaf].sum(axis=0)


def _sum_by(leaf: np.ndarray, values: np.ndarray, leaves: int) -> np.ndarray:
    columns = values.reshape(len(values), -1).T
    sums = [np.bincount(leaf.ravel(), np.tile(column, len(leaf)), leaves) for column in columns]
    return np.stack(sums, axis=1).reshape(leaves, *values.shape[1:])
