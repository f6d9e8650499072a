"""Training networks under JAX: the loop, compiling it, and running it on a CPU or a GPU."""

from __future__ import annotations

import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, get_type_hints

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from platformdirs import user_cache_path

from forecog.errors import InputError
from forecog.learners.nets.layers import namespace, random_bits
from forecog.learners.nets.problem import Loss, Schedule, Tensor, Tensors, Trained, TrainingProblem, bucket, resize

_ADAM = optax.scale_by_adam()

_OPTIONS: dict[str, dict[str, Any]] = {
    # The loops are too short to gain from being split, and other folds are using the other cores.
    "cpu": {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"},
    "gpu": {"xla_gpu_deterministic_ops": True},
}

_compiling: dict[tuple, threading.Lock] = {}
_compiled: dict[tuple, jax.stages.Compiled] = {}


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


def on_accelerator() -> bool:
    return device().platform != "cpu"


def train(problem: TrainingProblem) -> Trained:
    """Train one network. Safe to call from several threads, and free of the GIL while it runs."""
    program = _program([problem])
    inputs = _inputs(problem, program)
    return _trained(problem, program, jax.device_get(compiled_fit(program, inputs, stacked=False)(inputs)))


def train_together(problems: Sequence[TrainingProblem]) -> list[Trained]:
    """What `train` gives for each problem, up to rounding. Those that share a loss run as one program under `vmap`.

    Their arrays are padded with zeros to the largest of each.
    """
    alike: dict[tuple, list[TrainingProblem]] = defaultdict(list)
    for problem in problems:
        alike[problem.loss, problem.batch_size].append(problem)
    results: dict[TrainingProblem, Trained] = {}
    for group in alike.values():
        results.update(zip(group, _train_stacked(group), strict=True))
    return [results[problem] for problem in problems]


def _train_stacked(problems: Sequence[TrainingProblem]) -> list[Trained]:
    program = _program(problems)
    inputs = jax.tree.map(_stack, *(_inputs(problem, program) for problem in problems))
    checkpoints = jax.device_get(compiled_fit(program, inputs, stacked=True)(inputs))
    return [_trained(problem, program, Checkpoint(*own)) for problem, *own in zip(problems, *checkpoints, strict=True)]


def _largest(arrays: Iterable[np.ndarray]) -> tuple[int, ...]:
    return tuple(max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True))


def _stack(*arrays: np.ndarray) -> np.ndarray:
    shape = _largest(arrays)
    return np.stack([resize(array, shape) for array in arrays])


def _program(problems: Sequence[TrainingProblem]) -> Program:
    layout = tuple((name, _largest(problem.weights[name] for problem in problems)) for name in problems[0].weights)
    return Program(problems[0].loss, problems[0].batch_size, layout)


def _inputs(problem: TrainingProblem, program: Program) -> Inputs:
    def vector(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        return program.join({name: resize(arrays[name], shape) for name, shape in program.layout}).astype(np.float32)

    types = get_type_hints(Schedule).values()
    schedule = Schedule._make(_as_32_bit(kind(value)) for kind, value in zip(types, problem.schedule, strict=True))
    return Inputs(
        vector=vector(problem.weights),
        step_scale=vector(
            {name: np.full(array.shape, problem.step_scale.get(name, 1)) for name, array in problem.weights.items()}
        ),
        constants={name: _as_32_bit(value) for name, value in problem.constants.items()},
        training=_padded(problem.training, problem.batch_size),
        validation=_padded(problem.validation, problem.batch_size),
        schedule=schedule,
        key=np.random.SeedSequence(problem.seed).generate_state(1)[0],
    )


def _as_32_bit(value: Any) -> np.ndarray:
    """Whole numbers as int32; all else, masks included, as float32."""
    array = np.asarray(value)
    return array.astype(np.int32 if array.dtype.kind in "iu" else np.float32)


def _padded(arrays: Mapping[str, np.ndarray], batch_size: int | None) -> Rows:
    count = len(next(iter(arrays.values())))
    # Batches of padding are skipped, so it is almost free. In a full batch every row costs.
    size = bucket(count, least=8 * batch_size) if batch_size else bucket(count, least=64, per_doubling=4)
    padded = {name: resize(_as_32_bit(array), (size, *array.shape[1:])) for name, array in arrays.items()}
    return Rows(padded, np.int32(count))


def _trained(problem: TrainingProblem, program: Program, checkpoint: Checkpoint) -> Trained:
    if not np.isfinite(checkpoint.validation_loss):
        raise InputError("Training diverged: the loss was never finite. Lower the model's learning_rate.")
    weights = {
        name: resize(array, problem.weights[name].shape) for name, array in program.split(checkpoint.vector).items()
    }
    return Trained(weights, float(checkpoint.validation_loss), int(checkpoint.best_epoch), int(checkpoint.epochs_run))


def device() -> Any:
    """Where programs run: JAX's default device, which is a GPU if it has one."""
    return jax.default_device.value or jax.devices()[0]


def compiled_fit(program: Program, inputs: Inputs, *, stacked: bool) -> jax.stages.Compiled:
    """What trains on `inputs`, or with `stacked` on each entry of their first axis."""
    leaves, structure = jax.tree.flatten(inputs)
    key = (program, stacked, device(), structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
    with _compiling.setdefault(key, threading.Lock()):
        if key not in _compiled:
            _keep_programs_on_disk()
            function = partial(fit, program)
            # A GPU would otherwise multiply in TF32, which has three digits.
            with jax.default_matmul_precision("highest"):
                lowered = jax.jit(jax.vmap(function) if stacked else function).lower(inputs)
            _compiled[key] = lowered.compile(_OPTIONS.get(device().platform))
        return _compiled[key]


@cache
def _keep_programs_on_disk() -> None:
    """Turn on JAX's persistent cache, which holds code and shapes and no data."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):
            folder = user_cache_path("forecog") / "jax"
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # A read-only or full disk, or a half-written entry, only costs a compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
