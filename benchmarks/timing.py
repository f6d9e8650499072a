"""Timing whole processes, start-up included, and printing the figures as Markdown."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FORECOG = (sys.executable, "-m", "forecog")
PEERS = Path(os.environ.get("FORECOG_PEERS", Path(__file__).parents[1] / ".peers"))
REAL_DATA = Path(os.environ.get("FORECOG_TEST_DATA", Path(__file__).parents[2] / "shared"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def peer_python(name: str) -> Path:
    """The interpreter of a peer's own environment."""
    python = PEERS / name / "bin" / "python"
    if not python.exists():
        sys.exit(f"{python} is missing. Make that environment with: make .peers/{name}")
    return python


def time_process(command: Sequence[object], env: Mapping[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read()}")
        peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Timing(seconds, usage.ru_utime + usage.ru_stime, peak_mb, out.read())


def time_command(arguments: Sequence[object], caches: Path) -> Timing:
    """Time a forecog command that keeps its compiled code under `caches`. A new folder makes it a cold start."""
    folders = {name: str(caches / name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "MPLCONFIGDIR")}
    return time_process([*FORECOG, *arguments], folders)


def best_of(repeats: int, call: Callable[[], object]) -> float:
    """The shortest of several timings of one call in this process, in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n{os.cpu_count()} CPUs, {platform.machine()}, Python {platform.python_version()}\n")
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:,.{2 if cell < 10 else 1}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
