"""Trees of fixed depth stored as plain arrays, and the growing of extremely randomised ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.columns import FEWEST_PEOPLE
from forecog.learners.protocol import Array

_GRID = 32
"""Thresholds lie between the points of a grid with this many to a unit, so that none is a person's value."""
_BATCH = 256


@dataclass(frozen=True)
class Trees:
    """Complete binary trees in heap order: node n has children 2n and 2n + 1, and the root is node 1.

    With no stored links, a walk always ends at a leaf after as many steps as the trees are deep.
    """

    feature: Array
    threshold: Array
    """With `feature`, trees by nodes. A start goes right if its feature is above the threshold."""
    leaves: Array
    """Trees by leaves by heads by modes. A start's coefficients are the sum of its leaves."""

    def __post_init__(self) -> None:
        shape = self.feature.shape
        fit = len(shape) == 2 and self.leaves.ndim == 4 and shape == self.threshold.shape == self.leaves.shape[:2]
        if not fit or shape[1].bit_count() != 1 or self.feature.dtype.kind != "i":
            raise ValueError("the trees are malformed")

    def predict(self, features: np.ndarray) -> np.ndarray:
        leaves = self.leaves.reshape(-1, *self.leaves.shape[2:])
        batches = np.split(features, range(_BATCH, len(features), _BATCH))
        reached = (find_leaves(batch, self.feature, self.threshold) for batch in batches)
        return np.concatenate([leaves.take(leaf, axis=0).sum(axis=0) for leaf in reached])


def find_leaves(features: np.ndarray, feature: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Trees by starts: the leaf reached, numbered through all the trees."""
    trees, width = feature.shape
    tree_start, row_start = np.arange(trees)[:, None] * width, np.arange(len(features)) * features.shape[1]
    flat, node = features.ravel(), np.ones((trees, len(features)), dtype=np.intp)
    for _ in range(width.bit_length() - 1):
        at = tree_start + node
        node = 2 * node + (flat.take(row_start + feature.take(at)) > threshold.take(at))
    return tree_start + node - width


@dataclass(frozen=True, eq=False)
class Sample:
    """The starts that some trees are grown on: an entry for each tree and start, sorted by tree."""

    tree: np.ndarray
    row: np.ndarray
    sums: np.ndarray
    """Three rows: the loss's slope, its curvature, and the share of its person that each entry is."""


def grow(
    features: np.ndarray,
    appeal: np.ndarray,
    sample: Sample,
    trees: int,
    depth: int,
    tries: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's features and thresholds. A node takes the best of `tries` splits, on features drawn by `appeal`."""
    width = 2**depth
    feature, threshold = np.zeros(trees * width, dtype=np.int32), np.full(trees * width, np.inf)
    node, row, sums, flat = sample.tree * width + 1, sample.row, sample.sums, features.ravel()
    for _ in range(depth):
        order = np.argsort(node, kind="stable")
        node, row, sums = node[order], row[order], sums[:, order]
        first = np.flatnonzero(np.diff(node, prepend=-1))
        sizes, each = np.diff(first, append=len(node)), np.arange(len(first))
        tried = random.choice(len(appeal), (tries, len(first)), p=appeal)
        pivots = features[row[first + random.integers(sizes, size=tried.shape)], tried]
        cuts = ((np.floor(pivots * _GRID) + 0.5) / _GRID).astype(np.float32)
        right = flat.take(row * features.shape[1] + tried.repeat(sizes, axis=1)) > cuts.repeat(sizes, axis=1)
        above = np.stack([np.add.reduceat(right * part, first, axis=1) for part in sums])
        gains = _merit(above) + _merit(np.add.reduceat(sums, first, axis=1)[:, None] - above)
        best = gains.argmax(axis=0)
        splits = np.isfinite(gains[best, each])
        feature[node[first]], threshold[node[first]] = tried[best, each], np.where(splits, cuts[best, each], np.inf)
        node = node + node % width + (right[best.repeat(sizes), np.arange(len(node))] & splits.repeat(sizes))
    return feature.reshape(trees, width), threshold.reshape(trees, width)


def _merit(sums: np.ndarray) -> np.ndarray:
    slope, curvature, people = sums
    return np.where(people > FEWEST_PEOPLE - 0.01, slope**2 / (np.abs(curvature) + SPLIT_PENALTY), -np.inf)


SPLIT_PENALTY = 3.0
