"""The CPUs and memory that this process may use. In a container or a cluster job, that is less than the machine has."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_MEBIBYTE = 2**20


def available_cpus() -> int:
    """The least of what the CPU affinity, the cgroup's quota and SLURM allow."""
    from loky import cpu_count

    return min([cpu_count(), *_slurm("CPUS_PER_TASK")])


def available_memory() -> int:
    """The least of what is free, what the cgroups allow and what SLURM granted, in bytes."""
    import psutil

    granted = [*_slurm("MEM_PER_NODE"), *(each * available_cpus() for each in _slurm("MEM_PER_CPU"))]
    return min([psutil.virtual_memory().available, *_cgroup_memory_limits(), *(mb * _MEBIBYTE for mb in granted)])


def _slurm(name: str) -> Iterator[int]:
    value = os.environ.get(f"SLURM_{name}", "")
    if value.isdecimal() and int(value):  # Zero stands for the whole node.
        yield int(value)


def _cgroup_memory_limits() -> Iterator[int]:
    """The limits of this process's cgroup and of each one above it, under cgroups version 1 or 2."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group = Path(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    yield int((_CGROUPS / controllers / level / name).read_text())
