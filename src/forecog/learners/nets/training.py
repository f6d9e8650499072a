"""Training lessons: one after another on a CPU, or together on a GPU. Importing this imports JAX."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_type_hints

import jax
import numpy as np

from forecog.errors import InputError
from forecog.learners.nets.lesson import Lesson, Schedule, Trained, bucket, resize
from forecog.learners.nets.loop import Inputs, Outcome, Program, Rows
from forecog.learners.nets.programs import compiled_fit, device


def on_accelerator() -> bool:
    return device().platform != "cpu"


def train(lesson: Lesson) -> Trained:
    """Train one network. Safe to call from several threads, and free of the GIL while it runs."""
    program = _program([lesson])
    inputs = _inputs(lesson, program)
    return _trained(lesson, program, jax.device_get(compiled_fit(program, inputs, stacked=False)(inputs)))


def train_together(lessons: Sequence[Lesson]) -> list[Trained]:
    """What `train` gives for each lesson, up to rounding. Those that share a loss run as one program under `vmap`.

    Their arrays are padded with zeros to the largest of each.
    """
    alike: dict[tuple, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        alike[lesson.loss, lesson.batch_size].append(lesson)
    results: dict[Lesson, Trained] = {}
    for group in alike.values():
        results.update(zip(group, _train_stacked(group), strict=True))
    return [results[lesson] for lesson in lessons]


def _train_stacked(lessons: Sequence[Lesson]) -> list[Trained]:
    program = _program(lessons)
    inputs = jax.tree.map(_stack, *(_inputs(lesson, program) for lesson in lessons))
    outcomes = jax.device_get(compiled_fit(program, inputs, stacked=True)(inputs))
    return [_trained(lesson, program, Outcome(*own)) for lesson, *own in zip(lessons, *outcomes, strict=True)]


def _largest(arrays: Iterable[np.ndarray]) -> tuple[int, ...]:
    return tuple(max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True))


def _stack(*arrays: np.ndarray) -> np.ndarray:
    shape = _largest(arrays)
    return np.stack([resize(array, shape) for array in arrays])


def _program(lessons: Sequence[Lesson]) -> Program:
    layout = tuple((name, _largest(lesson.weights[name] for lesson in lessons)) for name in lessons[0].weights)
    return Program(lessons[0].loss, lessons[0].batch_size, layout)


def _inputs(lesson: Lesson, program: Program) -> Inputs:
    def vector(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        return program.join({name: resize(arrays[name], shape) for name, shape in program.layout}).astype(np.float32)

    types = get_type_hints(Schedule).values()
    schedule = Schedule._make(_narrowed(kind(value)) for kind, value in zip(types, lesson.schedule, strict=True))
    return Inputs(
        vector=vector(lesson.weights),
        pace=vector({name: np.full(array.shape, lesson.pace.get(name, 1)) for name, array in lesson.weights.items()}),
        constants={name: _narrowed(value) for name, value in lesson.constants.items()},
        training=_padded(lesson.training, lesson.batch_size),
        validation=_padded(lesson.validation, lesson.batch_size),
        schedule=schedule,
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


def _trained(lesson: Lesson, program: Program, outcome: Outcome) -> Trained:
    if not np.isfinite(outcome.validation_loss):
        raise InputError("Training diverged: the loss was never finite. Lower the model's learning_rate.")
    weights = {name: resize(array, lesson.weights[name].shape) for name, array in program.split(outcome.vector).items()}
    return Trained(weights, float(outcome.validation_loss), int(outcome.best_epoch), int(outcome.epochs_run))
