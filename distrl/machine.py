"""The cores and memory that this process may really use: containers and clusters allow less than there is."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups():
        quota = _numbers(group / "cpu.max") or _numbers(
            group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
        )
        if quota and quota[0] > 0:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def available_memory() -> int:
    """Returns the bytes of memory that this process can still take."""
    left = [
        max(limit - _used_memory(group), 0)
        for group in _control_groups()
        for name in ("memory.max", "memory.limit_in_bytes")
        for limit in _numbers(group / name)
    ]
    return min([psutil.virtual_memory().available, *left])


def _used_memory(group: Path) -> int:
    """Returns a cgroup's bytes in use, without the file cache, which the system gives up when needed."""
    with suppress(OSError):
        if found := re.search(
            r"^(?:anon|total_rss) (\d+)", (group / "memory.stat").read_text(), re.MULTILINE
        ):
            return int(found[1])
    return 0


def _control_groups() -> list[Path]:
    """Returns this process's cgroups (version 1 or 2) and their ancestors, whose limits bind too."""
    groups = []
    with suppress(OSError):
        for line in CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            groups += [CGROUP_ROOT / controllers / folder for folder in (own, *own.parents)]
    return groups


def _numbers(*files: Path) -> list[int]:
    """Returns the integers in the files, or an empty list if one of them is absent or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
