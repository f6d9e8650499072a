"""Holding the compiled libraries' own threads to the CPUs that a process, or one of its jobs, may use."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from forecog.workers.allowance import available_cpus, counts_in, visible_cpus

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",  # Arrow reads it too.
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def stay_within_grant(workers: int | None = None) -> None:
    """Where this process may use fewer CPUs than it sees, hold every library to those for good.

    Left alone, each sizes its pool by the machine. Those still to be loaded read the limit from the environment.

    Parameters
    ----------
    workers
        How many were asked for. Networks train on XLA's pool, not on their own threads, so it needs one for each.
    """
    cpus, visible = available_cpus(), visible_cpus()
    if cpus < visible:
        os.environ["PJRT_NPROC"] = str(max(cpus, available_cpus(workers)))
    too_high = [name for name in THREAD_VARIABLES if min([visible, *counts_in(name)]) > cpus]
    if "numba" in sys.modules:  # It refuses a change once its pool has started.
        too_high = [name for name in too_high if name != "NUMBA_NUM_THREADS"]
    os.environ.update(dict.fromkeys(too_high, str(cpus)))
    if too_high and "numpy" in sys.modules:
        _lower_loaded_libraries(cpus)
    if too_high and (arrow := sys.modules.get("pyarrow")):
        arrow.set_cpu_count(min(cpus, arrow.cpu_count()))


@contextmanager
def threads_at_most(count: int) -> Iterator[None]:
    """Hold BLAS and OpenMP to `count` threads inside the block."""
    with ExitStack() as limits:
        if count == 1:
            limits.enter_context(one_blas_thread)
            limits.enter_context(one_openmp_thread())
        else:
            limits.enter_context(_lower_loaded_libraries(count))
        yield


def _lower_loaded_libraries(count: int) -> AbstractContextManager:
    """Takes effect at once. A library that already has fewer threads keeps them."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController()
    too_wide = [each["filepath"] for each in libraries.info() if each["num_threads"] > count]
    return libraries.select(filepath=too_wide).limit(limits=count)


class _SharedLimit:
    """The limit belongs to the whole process, so it is lifted only when the last of the blocks that overlap ends."""

    def __init__(self) -> None:
        self._changing = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._changing:
            if not self._holders:
                self._limit.enter_context(threadpool_limits(1, user_api="blas"))
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._changing:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


one_blas_thread = _SharedLimit()
"""BLAS rounds differently with each thread count, so work whose result must repeat gives it one thread."""


def one_openmp_thread() -> AbstractContextManager:
    """Keeps scikit-learn's compiled loops to the calling thread. Unlike BLAS's, this limit is that thread's own."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="openmp")
