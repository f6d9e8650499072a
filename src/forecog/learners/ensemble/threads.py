"""Using several cores without changing a result. BLAS rounds differently with each thread count, so it gets one."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

from forecog.workers import Workers

Result = TypeVar("Result")


def side_by_side(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Each job's result. A caller that is itself one of several threads has no core to spare, and runs them in turn."""
    alone = threading.current_thread() is threading.main_thread()
    done = dict(Workers(None if alone else 1).map(operator.call, jobs))
    return [done[job] for job in jobs]


class _SharedLimit:
    """The limit belongs to the whole process, so it is lifted only when the last of the fits that overlap ends."""

    def __init__(self) -> None:
        self._changing, self._holders, self._limit = threading.Lock(), 0, ExitStack()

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
