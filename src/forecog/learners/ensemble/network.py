"""The multitask network: one hidden layer shared by every outcome. The folds' networks train side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.heads import MODES, Head
from forecog.learners.protocol import Array

WIDTH = 64
BATCH = 128
RATE = 4e-3
DECAY = 0.5
DROPOUT = 0.2
NOISE = 0.0
CHECK = 20
PATIENCE = 3
AVERAGING = 0.95


@dataclass(frozen=True)
class Network:
    """The mean of several networks, which is one network with all their hidden units."""

    hidden: Array
    """Features, then an intercept, by units."""
    output: Array
    """Units by heads by modes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0), self.output, axes=1)


def fit_network(
    features: np.ndarray, heads: Sequence[Head], training: np.ndarray, steps: int, seed: int
) -> tuple[Network, np.ndarray]:
    """The mean of the folds' networks, and each start's coefficients from the fold that held it out.

    All folds stop at one step, so no network is tuned to its own held-out people.
    """
    random = np.random.default_rng(seed)
    design = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
    folds, rows = len(training), [np.flatnonzero(trains) for trains in training]
    size = np.sqrt((design**2).sum(axis=1).mean())
    hidden = _Adam(random.standard_normal((folds, design.shape[1], WIDTH), dtype=np.float32) * 0.5 / size)
    output = _Adam(np.zeros((folds, WIDTH, len(heads) * MODES), dtype=np.float32))
    masks = (random.random((4 * BATCH, folds, WIDTH), dtype=np.float32) > DROPOUT).swapaxes(0, 1) / np.float32(
        1 - DROPOUT
    )
    noise = NOISE * random.standard_normal((folds, 4 * BATCH, design.shape[1]), dtype=np.float32) * design.std(axis=0)
    best, waited = (np.inf, hidden.average, output.average, np.empty(0)), 0
    for step in range(1, steps + 1):
        batch = np.stack([own[random.integers(len(own), size=BATCH)] for own in rows])
        window = random.integers(3 * BATCH)
        gradients = _gradients(
            design[batch] + noise[:, window : window + BATCH],
            [head.take(batch) for head in heads],
            hidden.value,
            output.value,
            masks[:, window : window + BATCH],
        )
        hidden.update(gradients[0], step)
        output.update(gradients[1], step)
        if step % CHECK == 0 or step == steps:
            held_out = np.empty((len(design), len(heads), MODES), dtype=np.float32)
            for trains, first, second in zip(training, hidden.average, output.average, strict=True):
                held_out[~trains] = (np.maximum(design[~trains] @ first, 0) @ second).reshape(-1, len(heads), MODES)
            loss = sum(head.loss(held_out[:, h]).sum(dtype=float) for h, head in enumerate(heads))
            best, waited = (
                ((loss, hidden.average, output.average, held_out), 0) if loss < best[0] else (best, waited + 1)
            )
            if waited == PATIENCE:
                break
    _, first, second, held_out = best
    return Network(np.hstack(list(first)), second.reshape(-1, len(heads), MODES) / folds), held_out


def _gradients(
    design: np.ndarray, heads: Sequence[Head], hidden: np.ndarray, output: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The summed loss's gradients in `hidden` and `output`. Every array's first axis is the fold."""
    inputs = design @ hidden
    gate = (inputs > 0) * mask
    units = inputs * gate
    coefficients = np.split(units @ output, len(heads), axis=-1)
    slopes = np.concatenate([head.derivatives(own)[0] for head, own in zip(heads, coefficients, strict=True)], axis=-1)
    return design.swapaxes(1, 2) @ (slopes @ output.swapaxes(1, 2) * gate), units.swapaxes(1, 2) @ slopes


class _Adam:
    """Weights under Adam with decoupled decay, and their running average."""

    def __init__(self, value: np.ndarray) -> None:
        self.value = self.average = value
        self._mean = self._square = np.zeros_like(value)

    def update(self, gradient: np.ndarray, step: int) -> None:
        self._mean = self._mean + 0.1 * (gradient - self._mean)
        self._square = self._square + 0.01 * ((gradient**2).mean(axis=1, keepdims=True) - self._square)
        rate = RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        self.value = (1 - RATE * DECAY) * self.value - rate * self._mean / (np.sqrt(self._square) + 1e-6)
        self.average = self.average + max(1 - AVERAGING, 1 / step) * (self.value - self.average)
