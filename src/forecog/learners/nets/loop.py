"""A whole fit as one JAX program: shuffling, Adam, validation and early stopping."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from forecog.learners.nets.layers import namespace, random_bits
from forecog.learners.nets.problem import Loss, Schedule, Tensor, Tensors

_ADAM = optax.scale_by_adam()


class Program(NamedTuple):
    """What is fixed when compiling, beside the shapes of the inputs."""

    loss: Loss
    batch_size: int | None
    layout: tuple[tuple[str, tuple[int, ...]], ...]
    """The name and shape of each array of weights. They lie end to end in one vector, so Adam is a single pass."""

    def join(self, weights: Tensors) -> Tensor:
        return namespace(weights[self.layout[0][0]]).concat([weights[name].ravel() for name, _ in self.layout])

    def split(self, vector: Tensor) -> Tensors:
        ends = np.cumsum([math.prod(shape) for _, shape in self.layout])
        pieces = zip(self.layout, [0, *ends], ends, strict=False)
        return {name: vector[start:end].reshape(shape) for (name, shape), start, end in pieces}


class Rows(NamedTuple):
    """Arrays whose rows from `count` onwards are padding."""

    arrays: Tensors
    count: Tensor


class Inputs(NamedTuple):
    vector: Tensor
    step_scale: Tensor
    constants: Tensors
    training: Rows
    validation: Rows
    schedule: Schedule
    key: Tensor


class Checkpoint(NamedTuple):
    vector: Tensor
    validation_loss: Tensor
    best_epoch: Tensor
    epochs_run: Tensor


class _Learning(NamedTuple):
    vector: Tensor
    moments: optax.OptState


class _State(NamedTuple):
    learning: _Learning
    best: Checkpoint


def fit(program: Program, inputs: Inputs) -> Checkpoint:
    """Train until the epochs or the patience run out. A validation loss that is not finite is never the best."""
    loss, batch_size, schedule = program.loss, program.batch_size, inputs.schedule

    def learn(learning: _Learning, batch: Tensors, key: Tensor) -> _Learning:
        gradients = jax.grad(loss)(program.split(learning.vector), batch, inputs.constants, key)
        direction, moments = _ADAM.update(program.join(gradients), learning.moments)
        change = schedule.learning_rate * (inputs.step_scale * direction + schedule.weight_decay * learning.vector)
        return _Learning(learning.vector - change, moments)

    def run_epoch(epoch: Tensor, learning: _Learning) -> _Learning:
        key = random_bits(inputs.key, epoch)
        if batch_size is None:
            return learn(learning, inputs.training.arrays, key)
        return _over_batches(
            _shuffled(inputs.training, random_bits(key, 0)),
            batch_size,
            lambda step, batch, learning: learn(learning, batch, random_bits(key, step + 1)),
            learning,
        )

    def validate(vector: Tensor) -> Tensor:
        weights, rows = program.split(vector), inputs.validation
        if batch_size is None:
            return loss(weights, rows.arrays, inputs.constants, None)

        def add(step: Tensor, batch: Tensors, total: Tensor) -> Tensor:
            return total + loss(weights, batch, inputs.constants, None)

        return _over_batches(rows, batch_size, add, np.float32(0)) / _batch_count(rows, batch_size)

    def advance(state: _State) -> _State:
        start = state.best.epochs_run
        epoch = jnp.minimum(start + schedule.validate_every, schedule.epochs)
        learning = lax.fori_loop(start, epoch, run_epoch, state.learning)
        now = Checkpoint(learning.vector, validate(learning.vector), epoch, epoch)
        to_beat = jnp.where(state.best.best_epoch < schedule.warm_up, jnp.inf, state.best.validation_loss)
        keep = partial(jnp.where, now.validation_loss < to_beat)
        return _State(learning, jax.tree.map(keep, now, state.best._replace(epochs_run=epoch)))

    def goes_on(state: _State) -> Tensor:
        epoch, patient_since = state.best.epochs_run, jnp.maximum(state.best.best_epoch, schedule.warm_up)
        return (epoch < schedule.epochs) & (epoch - patient_since < schedule.patience)

    untrained = Checkpoint(inputs.vector, np.float32(np.inf), np.int32(0), np.int32(0))
    return lax.while_loop(goes_on, advance, _State(_Learning(inputs.vector, _ADAM.init(inputs.vector)), untrained)).best


def _shuffled(rows: Rows, key: Tensor) -> Rows:
    position = jnp.arange(len(next(iter(rows.arrays.values()))))
    order = jnp.argsort(jnp.where(position < rows.count, random_bits(key, position), jnp.uint32(2**32 - 1)))
    return Rows({name: array[order] for name, array in rows.arrays.items()}, rows.count)


def _over_batches(rows: Rows, size: int, visit: Callable[[Tensor, Tensors, Any], Any], first: Any) -> Any:
    """Fold `visit` over the fewest batches of at most `size` rows. They are equal, so no step rests on a few rows."""
    steps = _batch_count(rows, size)
    each, spare = jnp.divmod(rows.count, steps)

    def body(step: Tensor, carried: Any) -> Any:
        start, is_own = step * each + jnp.minimum(step, spare), jnp.arange(size) < each + (step < spare)
        batch = {
            name: jnp.where(is_own, lax.dynamic_slice_in_dim(array, start, size).T, 0).T
            for name, array in rows.arrays.items()
        }
        return visit(step, batch, carried)

    return lax.fori_loop(0, steps, body, first)


def _batch_count(rows: Rows, size: int) -> Tensor:
    return -(-rows.count // size)
