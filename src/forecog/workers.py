"""Running independent jobs on threads, processes or a Dask cluster, through one call."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import TypeVar

from forecog.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""


def no_progress(activity: str, done: int, total: int) -> None:
    """The default `Progress`: the library itself never prints."""


def available_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Shard:
    """Part `index` of `total`, counted from 1, for job arrays."""

    index: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> Shard:
        index, _, total = text.partition("/")
        if not (index.isdecimal() and total.isdecimal() and 1 <= int(index) <= int(total)):
            raise InputError(f'--shard "{text}" is not I/N with I from 1 to N. Write, say, --shard 2/8.')
        return cls(int(index), int(total))

    def select(self, jobs: Sequence[Job]) -> list[Job]:
        return list(jobs[self.index - 1 :: self.total])


@dataclass(frozen=True)
class Workers:
    """Where jobs run: `count` local workers (by default one a CPU), or the Dask cluster at `scheduler`."""

    count: int | None = None
    scheduler: str | None = None

    def map(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], *, processes: bool = False
    ) -> Iterator[tuple[Job, Result]]:
        """Yield each job with its result as it finishes. Use `processes` for work that holds the GIL."""
        count = min(self.count or available_cpus(), len(jobs))
        if not jobs or (count == 1 and not self.scheduler):
            yield from ((job, function(job)) for job in jobs)
            return
        with self._executor(count, processes) as executor:
            pending = {executor.submit(function, job): job for job in jobs}
            try:
                for future in as_completed(pending):
                    yield pending.pop(future), future.result()
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def _executor(self, count: int, processes: bool) -> Iterator[Executor]:
        if self.scheduler:
            from distributed import Client

            with Client(self.scheduler) as client:
                yield client.get_executor(pure=False)
        else:
            with ProcessPoolExecutor(count, get_context("spawn")) if processes else ThreadPoolExecutor(count) as pool:
                yield pool
