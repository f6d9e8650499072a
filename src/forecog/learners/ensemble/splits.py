"""Choosing the splits of extremely randomised trees, a level of every tree at a time, with leaves counted in people."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.columns import FEWEST_PEOPLE

_DEPTH = 5
_PENALTY = 3.0
_GRID = 32
"""Thresholds lie between the points of a grid with this many to a unit, so that none is a person's value."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The starts that some trees are grown on: an entry for each tree and start."""

    tree: np.ndarray
    row: np.ndarray
    sums: np.ndarray
    """Three rows: the loss's slope, its curvature, and the share of its person that each entry is."""


class Grower:
    """Each node takes the best of some random splits. A feature is tried as often as its spread deserves."""

    def __init__(self, features: np.ndarray, random: np.random.Generator) -> None:
        self.features, self.random = np.ascontiguousarray(features, dtype=np.float32), random
        spread = features.std(axis=0) + 1e-9
        self._appeal = spread / spread.sum()
        self._tries = int(np.clip(1.4 * np.sqrt(len(spread)), 4, 24))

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
        sizes, count = np.diff(first, append=len(row)), len(self._appeal)
        tried = self.random.choice(count, (self._tries, len(first)), p=self._appeal)
        pivots = self.features[row[first + self.random.integers(sizes, size=tried.shape)], tried]
        cuts = (np.floor(pivots * _GRID) + 0.5) / _GRID
        right = self.features.take(row * count + tried.repeat(sizes, axis=1)) > cuts.repeat(sizes, axis=1)
        above = np.stack([np.add.reduceat(right * part, first, axis=1) for part in sums])
        merits = _merit(above) + _merit(np.add.reduceat(sums, first, axis=1)[:, None] - above)
        best = merits.argmax(axis=0), np.arange(len(first))
        return tried[best], np.where(np.isfinite(merits[best]), cuts[best], np.inf)


def _merit(sums: np.ndarray) -> np.ndarray:
    """How much a leaf would lower the loss. Shares that add up to five people are those of five people or more."""
    slope, curvature, people = sums
    return np.where(people > FEWEST_PEOPLE - 0.01, slope**2 / (np.abs(curvature) + _PENALTY), -np.inf)
