"""The three places where jobs run side by side. Each yields a job and its result as it finishes."""

from __future__ import annotations

import operator
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from forecog.errors import ForecogError, InputError
from forecog.workers.threads import THREAD_VARIABLES, one_blas_thread

Job = TypeVar("Job")
Result = TypeVar("Result")

ATTEMPTS = 2
CONNECT_SECONDS = 20.0
_WATCH_SECONDS = 0.1


class Lost:
    """Stands in for the result of a job whose worker died each time it was tried."""


def on_threads(
    function: Callable[[Job], Result], jobs: Sequence[Job], count: int, *, threads_each: int
) -> Generator[tuple[Job, Result]]:
    from threadpoolctl import ThreadpoolController

    # BLAS keeps one limit for the process, OpenMP one for each thread.
    limit_openmp = partial(ThreadpoolController().select(user_api="openmp").limit, limits=threads_each)
    pool = ThreadPoolExecutor(count, initializer=limit_openmp)
    with one_blas_thread:
        try:
            yield from _finishing(pool, function, jobs)
        except Exception:  # A thread cannot be stopped, so only Ctrl-C leaves without waiting for those at work.
            pool.shutdown(cancel_futures=True)
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def on_processes(
    function: Callable[[Job], Result], jobs: Sequence[Job], count: int, *, threads_each: int
) -> Generator[tuple[Job, Result | Lost]]:
    with ThreadPoolExecutor(count) as pool, closing(_Processes(threads_each)) as processes:
        try:
            yield from _finishing(pool, partial(processes.call, function), jobs)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def on_cluster(
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str
) -> Generator[tuple[Job, Result | Lost]]:
    with _connect(scheduler) as client:
        suspects = []
        for job, result in _through_scheduler(client, function, jobs, scheduler):
            if isinstance(result, Lost) and len(jobs) > 1:
                suspects.append(job)
            else:
                yield job, result
        for job in suspects:  # Dask also blames a worker's death on the jobs queued there, so each is tried alone.
            yield from _through_scheduler(client, function, [job], scheduler)


def _through_scheduler(
    client: Any, function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str
) -> Generator[tuple[Job, Result | Lost]]:
    import distributed

    # Dask would search bare arguments for tasks and keys of its own.
    futures = client.map(operator.call, [partial(function, job) for job in jobs], key="forecog", pure=False)
    pending = dict(zip(futures, jobs, strict=True))
    for future in distributed.as_completed(futures, loop=client.loop):
        try:
            result = future.result()
        except distributed.KilledWorker:
            result = Lost()
        except CancelledError:
            raise ForecogError(
                f"The Dask scheduler at {scheduler} went away. Start it again, then run the command again."
            ) from None
        future.release()
        yield pending.pop(future), result


def _finishing(
    pool: ThreadPoolExecutor, function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Generator[tuple[Job, Result]]:
    pending = {pool.submit(function, job): job for job in jobs}
    for future in as_completed(pending):
        yield pending.pop(future), future.result()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ForecogError('--scheduler needs Dask. Install it with: pip install "forecog[cluster]"') from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that `dask scheduler` printed."
        ) from None


class _Processes:
    """One worker process for each thread that calls. Unlike a shared pool, a death costs only the job in hand."""

    def __init__(self, threads_each: int) -> None:
        self._environment = dict.fromkeys(THREAD_VARIABLES, str(threads_each))
        self._workers: dict[int, Any] = {}
        self._closed = False
        self._changing = threading.Lock()

    def call(self, function: Callable[[Job], Result], job: Job) -> Result | Lost:
        for _ in range(ATTEMPTS):
            try:
                return self._submit(function, job).result()
            except BrokenExecutor:
                with self._changing:
                    self._workers.pop(threading.get_ident(), None)
        return Lost()

    def close(self) -> None:
        with self._changing:
            self._closed = True
            while self._workers:
                self._workers.popitem()[1].shutdown(kill_workers=True)

    def _submit(self, function: Callable[[Job], Result], job: Job) -> Any:
        from loky import ProcessPoolExecutor

        with self._changing:
            if self._closed:
                raise CancelledError
            if (caller := threading.get_ident()) not in self._workers:
                self._workers[caller] = ProcessPoolExecutor(
                    1, env=self._environment, initializer=_serve, initargs=(os.getpid(),)
                )
            _block_ctrl_c()
            return self._workers[caller].submit(function, job)


def _block_ctrl_c() -> None:
    """For this thread and the processes that it starts, which would print a traceback if hit while starting."""
    if hasattr(signal, "pthread_sigmask"):
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # Starting it later would lift the block.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import psutil

    def follow_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
