"""Compiling the training loop: once for each loss and set of shapes, however many threads ask."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Hashable
from contextlib import suppress
from functools import cache, partial

import jax
from platformdirs import user_cache_path

from forecog.learners.nets.lesson import Loss
from forecog.learners.nets.loop import Inputs, fit

_OPTIONS: dict[str, dict[str, str | bool | int]] = {
    "cpu": {},
    "gpu": {"xla_gpu_deterministic_ops": True},
}

_locks: dict[Hashable, threading.Lock] = {}
_programs: dict[Hashable, jax.stages.Compiled] = {}


def compiled_fit(loss: Loss, batch_size: int | None, inputs: Inputs, *, stacked: bool) -> jax.stages.Compiled:
    """The program that trains on `inputs`, or with `stacked` on each entry of their first axis."""
    leaves, structure = jax.tree.flatten(inputs)
    device = jax.config.jax_default_device or jax.devices()[0]
    key = (loss, batch_size, stacked, device, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
    with _locks.setdefault(key, threading.Lock()):
        if key not in _programs:
            _keep_programs_on_disk()
            function = partial(fit, loss, batch_size)
            # A GPU would otherwise multiply in TF32, which has three digits.
            with jax.default_matmul_precision("highest"):
                lowered = jax.jit(jax.vmap(function) if stacked else function).lower(inputs)
            _programs[key] = lowered.compile(_OPTIONS.get(device.platform))
        return _programs[key]


@cache
def _keep_programs_on_disk() -> None:
    """Turn on JAX's persistent cache, unless the user has. It holds code and shapes, and no data."""
    if jax.config.jax_compilation_cache_dir is not None:
        return
    with suppress(OSError):
        folder = user_cache_path("forecog") / "jax"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
            # A full disk or a half-written entry only costs a compilation.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
