"""The CPUs and memory that this process may use. In a container or a cluster job, that is less than the machine has."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_MEBIBYTE = 2**20
_M_ARENA_MAX = -8


def visible_cpus() -> int:
    """The CPUs that this process can be scheduled on, by which libraries size their thread pools."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_cpus(wanted: int | None = None) -> int:
    """The least of what the CPU affinity, the cgroups' quotas and SLURM allow.

    Parameters
    ----------
    wanted
        A further limit. By default it is `OMP_NUM_THREADS`, which is a preference where the others are grants.
    """
    preferred = [wanted] if wanted else counts_in("OMP_NUM_THREADS")
    return min([visible_cpus(), *_cgroup_quotas(), *_slurm_cpus(), *preferred])


def available_memory() -> int:
    """The least of what is free, what the cgroups allow and what SLURM granted, in bytes."""
    import psutil

    cpus = min(_slurm_cpus(), default=visible_cpus())
    granted = [*counts_in("SLURM_MEM_PER_NODE"), *(each * cpus for each in counts_in("SLURM_MEM_PER_CPU"))]
    return min([psutil.virtual_memory().available, *_cgroup_memory_limits(), *(mb * _MEBIBYTE for mb in granted)])


def share_freed_memory() -> None:
    """Let any thread or library reuse what another has freed. It is for a process of our own, and lasts.

    Arrow keeps a heap apart, as glibc does for each thread. A large run's peak would be a quarter higher.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Give the system what small arrays have freed. glibc would keep it, though it cannot hold a large array there."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


def counts_in(*variables: str) -> list[int]:
    """The positive whole numbers that these environment variables hold. To SLURM, zero means the whole node."""
    outermost = (os.environ.get(name, "").partition(",")[0].strip() for name in variables)  # OpenMP lists its levels.
    return [int(value) for value in outermost if value.isdecimal() and int(value)]


def _slurm_cpus() -> list[int]:
    return counts_in("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def _cgroup_quotas() -> Iterator[int]:
    for group, version in _cgroups("cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # No such file, or "max".
            quota, period = (int(word) for name in names for word in (group / name).read_text().split())
            if quota > 0:
                yield math.ceil(quota / period)


def _cgroup_memory_limits() -> Iterator[int]:
    for group, version in _cgroups("memory"):
        with suppress(OSError, ValueError):
            yield int((group / ("memory.max" if version == 2 else "memory.limit_in_bytes")).read_text())


def _cgroups(controller: str) -> Iterator[tuple[Path, int]]:
    """The folder of this process's cgroup and of each one above it, with its version."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, version = (_CGROUPS / controller, 1) if controllers else (_CGROUPS, 2)
            group = Path(path.lstrip("/"))
            yield from ((root / level, version) for level in (group, *group.parents))
