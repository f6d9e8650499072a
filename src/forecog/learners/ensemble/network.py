"""The multitask network: one hidden layer shared by every outcome. The folds' networks train side by side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from forecog.learners.ensemble.outcomes import SHAPES, Outcome, with_intercept
from forecog.learners.protocol import Array

_WIDTH = 128
_BATCH = 128
_RATE = 4e-3
_DECAY = 0.5
_DROPOUT = 0.1
_NOISE = 0.6
"""Added to each feature in training, as a share of its spread."""
_AVERAGED_STEPS = 20
_CHECK_EVERY = 20
_PATIENCE = 4


@dataclass(frozen=True, eq=False)
class Network:
    """The mean of several networks, which is one network with all their hidden units."""

    hidden: Array
    """Features, then an intercept, by units."""
    output: Array
    """Units by outcomes by shapes."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0), self.output, axes=1)


def fit_network(
    features: np.ndarray, outcomes: Sequence[Outcome], training: np.ndarray, *, steps: int, seed: int
) -> tuple[Network, np.ndarray]:
    """The mean of the folds' networks, and each landmark's coefficients from the fold that held it out.

    All folds stop at one step, so no network is tuned to its own held-out people.
    """
    design = with_intercept(features)
    every = min(_CHECK_EVERY, steps)
    checkpoints = islice(_train(design, outcomes, training, np.random.default_rng(seed)), every - 1, steps, every)
    best, waited = None, 0
    for hidden, output in checkpoints:
        held_out = np.empty((len(design), len(outcomes), SHAPES), dtype=np.float32)
        for trains, first, second in zip(training, hidden, output, strict=True):
            held_out[~trains] = (np.maximum(design[~trains] @ first, 0) @ second).reshape(-1, len(outcomes), SHAPES)
        loss = sum(outcome.loss(held_out[:, place]).sum(dtype=float) for place, outcome in enumerate(outcomes))
        if best is None or loss < best[0]:
            best, waited = (loss, hidden, output, held_out), 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    assert best is not None
    _, hidden, output, held_out = best
    return Network(np.hstack(list(hidden)), output.reshape(-1, len(outcomes), SHAPES) / len(training)), held_out


def _train(
    design: np.ndarray, outcomes: Sequence[Outcome], training: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The running average of every fold's two layers, after each step."""
    folds, columns, rows = len(training), design.shape[1], [np.flatnonzero(trains) for trains in training]
    size = np.sqrt((design**2).sum(axis=1).mean())
    hidden = _Adam(random.standard_normal((folds, columns, _WIDTH), dtype=np.float32) / (2 * size))
    output = _Adam(np.zeros((folds, _WIDTH, len(outcomes) * SHAPES), dtype=np.float32))
    # Drawing these afresh would cost more than the step itself, so each step takes a window of one draw.
    masks = (random.random((folds, 4 * _BATCH, _WIDTH)) > _DROPOUT) / np.float32(1 - _DROPOUT)
    noises = _NOISE * design.std(axis=0) * random.standard_normal((folds, 4 * _BATCH, columns), dtype=np.float32)
    while True:
        batch = np.stack([own[random.integers(len(own), size=_BATCH)] for own in rows])
        window = slice(start := random.integers(3 * _BATCH), start + _BATCH)
        noisy, targets = design[batch] + noises[:, window], [outcome.take(batch) for outcome in outcomes]
        first, second = gradients(noisy, targets, hidden.value, output.value, masks[:, window])
        yield hidden.update(first), output.update(second)


def gradients(
    design: np.ndarray, outcomes: Sequence[Outcome], hidden: np.ndarray, output: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The summed loss's gradients in `hidden` and `output`. Every array's first axis is the fold."""
    inputs = design @ hidden
    gate = (inputs > 0) * mask
    units = inputs * gate
    coefficients = np.split(units @ output, len(outcomes), axis=-1)
    slopes = np.concatenate(
        [outcome.derivatives(own)[0] for outcome, own in zip(outcomes, coefficients, strict=True)], axis=-1
    )
    return design.swapaxes(1, 2) @ (slopes @ output.swapaxes(1, 2) * gate), units.swapaxes(1, 2) @ slopes


class _Adam:
    """A layer under Adam with decoupled decay. A unit's inputs share one step size, so narrow features learn slowly."""

    def __init__(self, value: np.ndarray) -> None:
        self.value = self._average = value
        self._mean, self._square, self._step = np.zeros_like(value), np.zeros_like(value[:, :1]), 0

    def update(self, gradient: np.ndarray) -> np.ndarray:
        """Take a step, and return the running average of the weights."""
        self._step += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * ((gradient**2).mean(axis=1, keepdims=True) - self._square)
        rate = _RATE * (1 - 0.99**self._step) ** 0.5 / (1 - 0.9**self._step)
        self.value = (1 - _RATE * _DECAY) * self.value - self._mean * (rate / (np.sqrt(self._square) + 1e-6))
        self._average = self._average + (self.value - self._average) / min(self._step, _AVERAGED_STEPS)
        return self._average
