"""Results go to stdout and messages to stderr. Users' text is never read as markup."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forecog.workers import Progress


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    SOME_SCANS_FAILED = 3
    INTERRUPTED = 130


def show(result: object) -> None:
    sys.stdout.write(f"{result}\n")


def tell(message: str) -> None:
    sys.stderr.write(f"{message}\n")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `Progress` that draws one bar an activity while stderr is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    bars: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:

        def update(activity: str, done: int, total: int) -> None:
            if activity not in bars:
                bars[activity] = display.add_task(activity)
            display.update(bars[activity], completed=done, total=total)

        yield update
