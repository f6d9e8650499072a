"""Timing whole processes, start-up included, and printing the figures as Markdown."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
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
    finished: bool = True
    """False if the process was stopped at its time limit."""


def peer_python(name: str) -> Path:
    """The interpreter of a peer's own environment."""
    python = PEERS / name / "bin" / "python"
    if not python.exists():
        sys.exit(f"{python} is missing. Make that environment with: make .peers/{name}")
    return python


# A process inherits its parent's peak memory, so the command is started, and measured, by a small one.
_LAUNCHER = """
import os, signal, sys, time
start = time.perf_counter()
process = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(process, signal.SIGKILL))
signal.alarm(int(sys.argv[1]))
_, status, usage = os.wait4(process, 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(status != 0)
"""


def time_process(command: Sequence[object], env: Mapping[str, str] | None = None, *, limit: int = 0) -> Timing:
    """Time a command, and exit if it fails. If a `limit` in seconds is given, the command is stopped there."""
    words = list(map(str, command))
    launch = [sys.executable, "-S", "-c", _LAUNCHER, str(limit), *words]
    start = time.perf_counter()
    ended = subprocess.run(launch, capture_output=True, text=True, env={**os.environ, **(env or {})})
    if ended.returncode and not 0 < limit <= time.perf_counter() - start:
        sys.exit(f"{' '.join(words)} failed:\n{ended.stderr}")
    seconds, cpu_seconds, peak = map(float, ended.stderr.split()[-3:])
    peak_mb = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(seconds, cpu_seconds, peak_mb, ended.stdout, finished=not ended.returncode)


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
