"""BLAS rounds differently with each thread count, so work whose result must repeat gives it one thread."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, ExitStack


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


def one_openmp_thread() -> AbstractContextManager:
    """Keeps scikit-learn's compiled loops to the calling thread. Unlike BLAS's, this limit is that thread's own."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="openmp")
