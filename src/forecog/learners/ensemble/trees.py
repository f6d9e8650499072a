"""Trees of fixed depth stored as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.protocol import Array

_BATCH = 256


@dataclass(frozen=True, eq=False)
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
        if not fit or shape[1].bit_count() != 1 or self.feature.dtype.kind != "i" or (self.feature < 0).any():
            raise ValueError("the trees are malformed")

    def predict(self, features: np.ndarray) -> np.ndarray:
        if self.feature.max() >= features.shape[1]:
            raise ValueError("the trees do not fit the features")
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
