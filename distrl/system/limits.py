"""The cores, memory and GPUs that this process may use: containers and clusters allow less than there is."""

import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from distrl.errors import DistrlError

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
MOST_MPS_CLIENTS = 48  # NVIDIA's Multi-Process Service takes no more on one card.

_DESCRIBE_GPUS = """
import json, torch
cards = enumerate(map(torch.cuda.get_device_properties, range(torch.cuda.device_count())))
print(json.dumps([(torch.cuda.mem_get_info(index)[0], str(card.uuid), card.major) for index, card in cards]))
"""
_DESCRIBE_SECONDS = 300


class Gpu(NamedTuple):
    id: str  # As CUDA_VISIBLE_DEVICES names it.
    memory: int  # The bytes that are free.
    uuid: str = ""
    isolates_clients: bool = True  # Before Volta, the clients of MPS share their addresses.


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


@cache
def visible_gpus() -> list[Gpu]:
    return read_gpus({})


def read_gpus(environment: Mapping[str, str]) -> list[Gpu]:
    """Returns the GPUs that a program sees, with these additions to our environment, or raises if none."""
    environment = {**os.environ, **environment}
    # A short-lived process asks, because asking takes memory on every GPU for as long as the asker lives.
    command = [sys.executable, "-P", "-c", _DESCRIBE_GPUS]
    try:
        asked = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_DESCRIBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise DistrlError(f"the GPUs have not answered in {_DESCRIBE_SECONDS} seconds") from None
    if asked.returncode or not (cards := json.loads(asked.stdout.splitlines()[-1])):
        cause = asked.stderr.strip().rpartition("\n")[2] or "PyTorch sees none"
        raise DistrlError(f"the GPUs cannot be read: {cause}")
    ids = environment.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(len(cards))))
    return [
        Gpu(id, memory, f"GPU-{uuid}" if id.isdigit() else id, generation >= 7)
        for id, (memory, uuid, generation) in zip(map(str.strip, ids.split(",")), cards, strict=False)
    ]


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
