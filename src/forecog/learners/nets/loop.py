"""A whole fit as one JAX program: shuffling, Adam, validation and early stopping."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree

from forecog.learners.nets.layers import random_bits
from forecog.learners.nets.lesson import Loss, Schedule, Tensor, Tensors

_ADAM = optax.scale_by_adam()


class Rows(NamedTuple):
    """Arrays whose rows from `count` onwards are padding."""

    arrays: Tensors
    count: Tensor


class Inputs(NamedTuple):
    weights: Tensors
    pace: Tensors
    constants: Tensors
    training: Rows
    validation: Rows
    schedule: Schedule
    key: Tensor


class Outcome(NamedTuple):
    weights: Any
    validation_loss: Tensor
    best_epoch: Tensor
    epochs_run: Tensor


class _Learning(NamedTuple):
    vector: Tensor
    """Every weight end to end, so that Adam is one pass however many layers there are."""
    moments: optax.OptState


class _State(NamedTuple):
    learning: _Learning
    best: Outcome


def fit(loss: Loss, batch_size: int | None, inputs: Inputs) -> Outcome:
    """Train until the epochs or the patience run out. A validation loss that is not finite is never the best."""
    schedule = inputs.schedule
    vector, unravel = ravel_pytree(inputs.weights)
    step_sizes = schedule.learning_rate * ravel_pytree(inputs.pace)[0]

    def learn(learning: _Learning, batch: Tensors, key: Tensor) -> _Learning:
        gradients = jax.grad(loss)(unravel(learning.vector), batch, inputs.constants, key)
        direction, moments = _ADAM.update(ravel_pytree(gradients)[0], learning.moments)
        return _Learning(learning.vector - step_sizes * (direction + schedule.weight_decay * learning.vector), moments)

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
        weights, rows = unravel(vector), inputs.validation
        if batch_size is None:
            return loss(weights, rows.arrays, inputs.constants, None)

        def add(step: Tensor, batch: Tensors, total: Tensor) -> Tensor:
            share = jnp.minimum(batch_size, rows.count - step * batch_size) / rows.count
            return total + share * loss(weights, batch, inputs.constants, None)

        return _over_batches(rows, batch_size, add, jnp.float32(0))

    def advance(state: _State) -> _State:
        start = state.best.epochs_run
        epoch = jnp.minimum(start + schedule.validate_every, schedule.epochs)
        learning = lax.fori_loop(start, epoch, run_epoch, state.learning)
        now = Outcome(learning.vector, validate(learning.vector), epoch, epoch)
        to_beat = jnp.where(state.best.best_epoch < schedule.warm_up, jnp.inf, state.best.validation_loss)
        keep = partial(jnp.where, now.validation_loss < to_beat)
        return _State(learning, jax.tree.map(keep, now, state.best._replace(epochs_run=epoch)))

    def goes_on(state: _State) -> Tensor:
        epoch, patient_since = state.best.epochs_run, jnp.maximum(state.best.best_epoch, schedule.warm_up)
        return (epoch < schedule.epochs) & (epoch - patient_since < schedule.patience)

    first = _State(_Learning(vector, _ADAM.init(vector)), Outcome(vector, jnp.float32(jnp.inf), *[jnp.int32(0)] * 2))
    best = lax.while_loop(goes_on, advance, first).best
    return best._replace(weights=unravel(best.weights))


def _shuffled(rows: Rows, key: Tensor) -> Rows:
    position = jnp.arange(len(next(iter(rows.arrays.values()))))
    order = jnp.argsort(jnp.where(position < rows.count, random_bits(key, position), jnp.uint32(2**32 - 1)))
    return Rows({name: array[order] for name, array in rows.arrays.items()}, rows.count)


def _over_batches(rows: Rows, size: int, visit: Callable[[Tensor, Tensors, Any], Any], first: Any) -> Any:
    """Fold `visit` over the batches that hold any real row."""

    def body(step: Tensor, carried: Any) -> Any:
        batch = {name: lax.dynamic_slice_in_dim(array, step * size, size) for name, array in rows.arrays.items()}
        return visit(step, batch, carried)

    return lax.fori_loop(0, -(-rows.count // size), body, first)
