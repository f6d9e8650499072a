"""What the training loop is given, and what it gives back. Nothing here needs JAX."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

Tensor = Any
"""A NumPy array when predicting, and a JAX one when training."""
Tensors = Mapping[str, Tensor]


class Loss(Protocol):
    """A mean loss over a batch. Equal losses share a compiled program, so make it a frozen dataclass or a function.

    Batches are filled up with rows of zeros, which must add nothing: carry a mask in which zero means "ignore".
    `key` seeds dropout, and is None when validating.
    """

    def __call__(self, weights: Tensors, batch: Tensors, constants: Tensors, key: Tensor | None) -> Tensor: ...


class Schedule(NamedTuple):
    """How long and how fast Adam runs. Changing these numbers never recompiles."""

    epochs: int
    patience: int
    """Stop after this many epochs without a lower validation loss."""
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""
    validate_every: int = 1
    """In epochs."""
    warm_up: int = 0
    """Weights from before this epoch are not kept, however good, and patience starts from it."""


@dataclass(frozen=True, eq=False)
class TrainingProblem:
    """One network to train. `training` and `validation` hold the same arrays, each with a row for each example."""

    loss: Loss
    weights: Mapping[str, np.ndarray]
    training: Mapping[str, np.ndarray]
    validation: Mapping[str, np.ndarray]
    schedule: Schedule
    seed: int
    batch_size: int | None = None
    """The most rows in a step. None passes all rows at once, in the order given."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Numbers and arrays that the loss needs and that are not trained. Changing their values never recompiles."""
    step_scale: Mapping[str, Any] = field(default_factory=dict)
    """Multiplies Adam's step for the named weights, as a whole or one by one."""


@dataclass(frozen=True, eq=False)
class Trained:
    weights: dict[str, np.ndarray]
    """As they were at the lowest validation loss."""
    validation_loss: float
    best_epoch: int
    epochs_run: int


@dataclass(frozen=True)
class Convergence:
    """How long a network trained."""

    best_epoch: int
    """That of the lowest validation loss, whose weights were kept."""
    epochs_run: int


def bucket(size: int, *, least: int, per_doubling: int = 1) -> int:
    """`size` rounded up to one of a few sizes, so that folds and reruns share a compiled program."""
    if size <= least:
        return least
    step = max(least, (least << ((size - 1) // least).bit_length() - 1) // per_doubling)
    return -(-size // step) * step


def resize(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`array` cropped, or padded with zeros, at the end of each axis."""
    common = tuple(slice(min(sizes)) for sizes in zip(array.shape, shape, strict=True))
    resized = np.zeros(shape, array.dtype)
    resized[common] = array[common]
    return resized
