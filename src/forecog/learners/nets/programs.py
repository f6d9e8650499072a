"""Compiling the training loop: once for each loss and set of shapes, however many threads ask."""

from __future__ import annotations

import threading
import warnings
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
from platformdirs import user_cache_path

from forecog.learners.nets.loop import Inputs, Program, fit

_OPTIONS: dict[str, dict[str, Any]] = {
    # The loops are too short to gain from being split, and other folds are using the other cores.
    "cpu": {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"},
    "gpu": {"xla_gpu_deterministic_ops": True},
}

_compiling: dict[tuple, threading.Lock] = {}
_compiled: dict[tuple, jax.stages.Compiled] = {}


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
