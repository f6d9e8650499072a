"""Training lessons: one after another on a CPU, or together on a GPU. Importing this imports JAX."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from forecog.learners.nets.lesson import Lesson, Trained, bucket, resize
from forecog.learners.nets.loop import Inputs, Outcome, Rows
from forecog.learners.nets.programs import compiled_fit

_MOST_TOGETHER = 128
"""KTMnet takes about 15 MB of device memory a fit."""


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def train(lesson: Lesson) -> Trained:
    """Train one network. Safe to call from several threads, and free of the GIL while it runs."""
    inputs = _inputs(lesson)
    outcome = compiled_fit(lesson.loss, lesson.batch_size, inputs, stacked=False)(inputs)
    return _trained(lesson, jax.device_get(outcome))


def train_together(lessons: Sequence[Lesson]) -> list[Trained]:
    """What `train` gives for each lesson, up to rounding. Those that share a loss run as one program under `vmap`.

    Their arrays are padded with zeros to the largest of each.
    """
    alike = defaultdict(list)
    for lesson in lessons:
        alike[lesson.loss, lesson.batch_size].append(lesson)
    results: dict[Lesson, Trained] = {}
    for group in alike.values():
        for start in range(0, len(group), _MOST_TOGETHER):
            part = group[start : start + _MOST_TOGETHER]
            results.update(zip(part, _train_stacked(part), strict=True))
    return [results[lesson] for lesson in lessons]


def _train_stacked(lessons: Sequence[Lesson]) -> list[Trained]:
    inputs = jax.tree.map(_stack, *map(_inputs, lessons))
    outcomes = jax.device_get(compiled_fit(lessons[0].loss, lessons[0].batch_size, inputs, stacked=True)(inputs))
    leaves, structure = jax.tree.flatten(outcomes)
    return [_trained(lesson, structure.unflatten(own)) for lesson, *own in zip(lessons, *leaves, strict=True)]


def _stack(*arrays: np.ndarray) -> np.ndarray:
    shape = tuple(max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True))
    return np.stack([resize(array, shape) for array in arrays])


def _inputs(lesson: Lesson) -> Inputs:
    whole = {"epochs", "patience", "validate_every", "warm_up"}
    schedule = {
        name: np.asarray(value, np.int32 if name in whole else np.float32)
        for name, value in lesson.schedule._asdict().items()
    }
    return Inputs(
        weights={name: _narrowed(array) for name, array in lesson.weights.items()},
        pace={
            name: np.full(array.shape, lesson.pace.get(name, 1), np.float32) for name, array in lesson.weights.items()
        },
        constants={name: _narrowed(value) for name, value in lesson.constants.items()},
        training=_padded(lesson.training, lesson.batch_size),
        validation=_padded(lesson.validation, lesson.batch_size),
        schedule=type(lesson.schedule)(**schedule),  # type: ignore[arg-type]
        key=np.random.SeedSequence(lesson.seed).generate_state(1)[0],
    )


def _narrowed(value: Any) -> np.ndarray:
    """Whole numbers as int32; all else, masks included, as float32."""
    array = np.asarray(value)
    return array.astype(np.int32 if array.dtype.kind in "iu" else np.float32)


def _padded(arrays: Mapping[str, np.ndarray], batch_size: int | None) -> Rows:
    count = len(next(iter(arrays.values())))
    # Batches of padding are skipped, so it is almost free. In a full batch every row costs.
    size = bucket(count, least=8 * batch_size) if batch_size else bucket(count, least=64, per_doubling=4)
    padded = {name: resize(_narrowed(array), (size, *array.shape[1:])) for name, array in arrays.items()}
    return Rows(padded, np.int32(count))


def _trained(lesson: Lesson, outcome: Outcome) -> Trained:
    weights = {name: resize(outcome.weights[name], first.shape) for name, first in lesson.weights.items()}
    return Trained(weights, float(outcome.validation_loss), int(outcome.best_epoch), int(outcome.epochs_run))
