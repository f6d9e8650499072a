"""Which jobs a run takes, where they run, and how it tells of its progress."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from forecog.errors import ForecogError, InputError
from forecog.workers.allowance import available_cpus, available_memory
from forecog.workers.threads import stay_within_grant, threads_at_most

if TYPE_CHECKING:
    from forecog.workers.pools import Lost

Job = TypeVar("Job")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""

_ROWS_A_BLOCK, _ROWS_FOR_THREADS = 4096, 50_000

# Inside a job, the CPUs that are its own, so that any jobs which it starts take no others.
_SHARE: ContextVar[int | None] = ContextVar("share", default=None)


def no_progress(activity: str, done: int, total: int) -> None:
    """The default `Progress`: the library itself never prints."""


@dataclass(frozen=True)
class Shard:
    """Part `index` of `total`, counted from 1, for job arrays."""

    index: int = 1
    total: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.index <= self.total:
            raise _bad_shard(f"{self.index}/{self.total}")

    @classmethod
    def parse(cls, text: str) -> Shard:
        index, _, total = text.partition("/")
        if not (index.isdecimal() and total.isdecimal()):
            raise _bad_shard(text)
        return cls(int(index), int(total))

    def select(self, jobs: Sequence[Job]) -> list[Job]:
        return list(jobs[self.index - 1 :: self.total])


@dataclass(frozen=True)
class Workers:
    """Where the folds of a study, or the scans of a batch, are computed.

    Parameters
    ----------
    count
        The most workers to run at once on this machine. The default is one for each available CPU.
    scheduler
        The address of a Dask scheduler. If it is given, the jobs run on that cluster.

    Examples
    --------
    >>> forecog.cross_validate("visits.csv", workers=forecog.Workers(4))
    """

    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"The number of workers (--nprocs) is {self.count}. Give 1 or more, or leave it out.")

    @property
    def cpus(self) -> int:
        """How many of this machine's CPUs the jobs may keep busy."""
        allowed = available_cpus(self.count)
        return min(allowed, _SHARE.get() or allowed)

    def held_to(self) -> AbstractContextManager[None]:
        """Limit the work that a block of code starts to the CPUs of these workers.

        Returns
        -------
        contextlib.AbstractContextManager
            The context to enter.
        """
        return _share_of(self.cpus)

    def map(
        self,
        function: Callable[[Job], Result],
        jobs: Sequence[Job],
        *,
        processes: bool = False,
        memory: int = 0,
        if_lost: Callable[[Job], Result] | None = None,
    ) -> Generator[tuple[Job, Result]]:
        """Call a function on each of some jobs, in parallel. An error in one stops those that remain.

        Parameters
        ----------
        function
            What to call with each job.
        jobs
            The arguments, one for each call.
        processes
            Run local jobs in processes, for work that holds the GIL or may crash, instead of threads.
        memory
            The bytes that one job needs. No more run at once here than fit.
        if_lost
            Gives the result of a job whose worker died each time it was tried. Without it, such a job is an error once
            the others have finished.

        Returns
        -------
        Generator
            Pairs of a job and its result, in the order in which they finish.
        """
        from forecog.workers.pools import Lost

        lost = 0
        with closing(self._run(function, jobs, processes, memory)) as finished:
            for job, result in finished:
                if not isinstance(result, Lost):
                    yield job, result
                elif if_lost:
                    yield job, if_lost(job)
                else:
                    lost += 1
        if lost:
            raise ForecogError(
                f"The workers running {lost} of {len(jobs)} jobs died, most likely for lack of memory. "
                "Allow more memory or fewer workers, then run the command again."
            )

    def _run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], processes: bool, memory: int
    ) -> Generator[tuple[Job, Result | Lost]]:
        from forecog.workers.pools import on_cluster, on_processes, on_threads

        stay_within_grant(self.count)
        if jobs and self.scheduler:
            return on_cluster(function, jobs, self.scheduler)
        cpus = self.cpus
        count = max(1, min(cpus, len(jobs), available_memory() // memory if memory else cpus))
        if processes and len(jobs) > 1:
            return on_processes(function, jobs, count, threads_each=cpus // count)
        on_its_share = partial(_on_share, cpus // count, function)
        if count > 1:
            return on_threads(on_its_share, jobs, count, threads_each=cpus // count)
        return _in_turn(on_its_share, jobs, cpus)


LOCAL: Workers = Workers()
"""The default: one worker for each of this machine's CPUs."""


def side_by_side(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Each job's result. A caller that is itself one of several threads has no core to spare, and runs them in turn."""
    if threading.current_thread() is not threading.main_thread():
        return [job() for job in jobs]
    done = dict(Workers().map(operator.call, jobs))
    return [done[job] for job in jobs]


def by_blocks(function: Callable[[slice], Result], rows: int) -> list[Result]:
    """Call `function` on each block of so many `rows`, side by side, and list the results in order.

    A block stays in the processor's cache, so a chain of array operations runs several times faster than on the whole.
    The blocks do not depend on the number of CPUs, and so neither does any rounding.
    """
    if rows <= _ROWS_A_BLOCK:
        return [function(slice(None))]
    blocks = (slice(first, first + _ROWS_A_BLOCK) for first in range(0, rows, _ROWS_A_BLOCK))
    return side_by_side([partial(function, block) for block in blocks])


def by_columns(function: Callable[[Job], Result], columns: Iterable[Job], rows: int) -> list[Result]:
    """Call `function` on each of the `columns`, side by side if they have enough `rows` to repay the threads."""
    jobs = [partial(function, column) for column in columns]
    return side_by_side(jobs) if rows > _ROWS_FOR_THREADS else [job() for job in jobs]


def _in_turn(function: Callable[[Job], Result], jobs: Sequence[Job], cpus: int) -> Generator[tuple[Job, Result]]:
    with threads_at_most(cpus) if cpus < Workers().cpus else nullcontext():
        for job in jobs:
            yield job, function(job)


def _on_share(cpus: int, function: Callable[[Job], Result], job: Job) -> Result:
    with _share_of(cpus):
        return function(job)


@contextmanager
def _share_of(cpus: int) -> Iterator[None]:
    token = _SHARE.set(cpus)
    try:
        yield
    finally:
        _SHARE.reset(token)


def _bad_shard(text: str) -> InputError:
    return InputError(f'--shard "{text}" is not I/N with I from 1 to N. Write, say, --shard 2/8.')
