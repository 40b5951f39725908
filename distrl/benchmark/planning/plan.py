"""Settling what each job runs on, and refusing what would fail, before the first job starts."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import torch

from distrl.benchmark.planning.jobs import Job
from distrl.benchmark.planning.options import SlurmOptions
from distrl.benchmark.sweep_folder import SweepIndex
from distrl.build import foreign_classes
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.games import is_gymnasium_id
from distrl.hardware.memory import check_fits, footprint
from distrl.hardware.sharing import (
    Gpu,
    Machine,
    Slot,
    busy_cores,
    with_device_and_precision,
    within_allocation,
)
from distrl.machine import available_memory, usable_cores
from distrl.training import resume
from distrl.training.run import check_buildable

_RECORDED_KEYS = ("threads", "device", "precision")  # They change a run's bits, so they are chosen once.
_SLURM_MEMORY_MARGIN = 1.25  # Slurm kills a job that exceeds its request.
_FREE_GPU_MEMORY = (
    "import torch; print([torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count())])"
)


class Share(NamedTuple):
    """What a job gets among others of its kind."""

    config: Config  # With its threads and workers counted.
    at_once: int
    on_one_device: int


class Plan(NamedTuple):
    jobs: list[Job]  # On this machine, `auto` in their workers and emulator threads stays until they start.
    shares: list[Share]  # One a job.
    at_once: int
    machine: Machine | None = None  # None on a cluster, where each task asks for `resources`.
    in_task: int = 1  # Jobs.
    resources: Mapping[str, Any] = {}

    def check_fits(self) -> None:
        """That every job fits on the machine at least alone, unless the user has set the slots."""
        if self.machine is None or self.machine.slots is not None:
            return
        for job, share in zip(self.jobs, self.shares, strict=True):
            on_gpu = max((gpu.memory for gpu in self.machine.gpus_for(job.config)), default=0)
            try:
                check_fits(share.config, self.machine.memory, on_gpu)
            except DistrlError as error:
                raise DistrlError(f"{job.name}: {error}. Set launcher.slots to try it anyway") from None


def plan_here(jobs: list[Job], index: SweepIndex, slots: int | None, taken: list[Slot]) -> Plan:
    jobs = [_with_recorded(job, index) for job in jobs]
    jobs = [job._replace(config=with_device_and_precision(job.config)) for job in jobs]
    _check_buildable(jobs)
    gpus = visible_gpus() if any(job.config.device != "cpu" for job in jobs) else []
    machine = Machine(usable_cores(), available_memory(), gpus, slots).beside(taken)
    kinds: dict[tuple[object, ...], Share] = {}
    shares = []
    for job in jobs:
        kind = (job.variant, _family(job), job.config.threads, job.config.device, job.config.precision)
        if kind not in kinds:
            together = machine.share(repeat(job.config, max(len(jobs), len(taken))))
            narrowest, slot = together[-1]
            kinds[kind] = Share(narrowest, len(together), sum(other.gpu == slot.gpu for _, other in together))
        shares.append(kinds[kind])
    jobs = [
        _with_defaults(job, {"threads": share.config.threads})
        for job, share in zip(jobs, shares, strict=True)
    ]
    _settle(jobs, index)
    for job in filter(_is_resumable, jobs):
        resume.resumed_config(job.config, job.run, job.run.read_record())  # Refuses a change of rounding.
    return Plan(jobs, shares, len(machine.share(job.config for job in jobs)), machine)


def plan_on_slurm(jobs: list[Job], index: SweepIndex, options: SlurmOptions) -> Plan:
    """The precision stays `auto`, since only a job can see the node that it lands on."""
    jobs = [_for_slurm(job, index, options) for job in jobs]
    _check_buildable(jobs)
    _settle(jobs, index)
    in_task = min(options.jobs_per_task, len(jobs))
    at_once = min(len(jobs), max(options.parallelism // in_task, 1) * in_task)
    # An array's tasks are alike, so the largest job decides what each asks for.
    memory = _SLURM_MEMORY_MARGIN * max(footprint(job.config).memory for job in jobs)
    memory_gb = math.ceil(memory / 2**30) if options.memory_gb is None else options.memory_gb
    needs_gpu = any(job.config.device != "cpu" for job in jobs)
    resources = {  # In submitit's words.
        "partition": options.partition,
        "gres": (needs_gpu if options.gpus is None else options.gpu_count) and f"gpu:{options.gpus or 1}",
        "cpus_per_task": in_task * (options.cpus or max(busy_cores(job.config) for job in jobs)),
        "mem": memory_gb and f"{in_task * memory_gb}G",
        "time": options.time_minutes,
    }
    on_one_gpu = math.ceil(in_task / (options.gpu_count or 1))
    shares = [Share(job.config, at_once, 1 if job.config.device == "cpu" else on_one_gpu) for job in jobs]
    return Plan(
        jobs, shares, at_once, None, in_task, {key: value for key, value in resources.items() if value}
    )


def adopted(job: Job) -> Job:
    """With its run's value wherever a default has changed. Refuses a run that is not the job's own."""
    if not _is_resumable(job):
        return job
    return job._replace(config=resume.adopt_stored_settings(job.config, job.run).config)


@cache
def visible_gpus() -> list[Gpu]:
    # Asked in a process that ends, because asking takes memory on every GPU for as long as the asker lives.
    asked = subprocess.run([sys.executable, "-P", "-c", _FREE_GPU_MEMORY], capture_output=True, text=True)
    if asked.returncode:
        raise DistrlError(f"the GPUs' memory cannot be read: {asked.stderr.strip().rpartition(chr(10))[2]}")
    free = json.loads(asked.stdout.splitlines()[-1])
    ids = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(torch.cuda.device_count())))
    return [Gpu(id.strip(), memory) for id, memory in zip(ids.split(","), free, strict=False)]


def _for_slurm(job: Job, index: SweepIndex, options: SlurmOptions) -> Job:
    if options.gpus is not None:
        job = _with_defaults(job, {"device": "cuda" if options.gpu_count else "cpu"})
    elif job.config.device == "auto" and _recorded(job, index).get("device") == "cpu":
        raise DistrlError(
            f"{job.variant} was started on a CPU in this sweep: "
            "set launcher.gpus=1 to move it to GPUs, or launcher.gpus=0 to stay on CPUs"
        )
    job = _with_defaults(_with_recorded(job, index), {"device": "cuda"})
    if options.gpu_count == 0 and job.config.device != "cpu":
        raise DistrlError(f"device={job.config.device} needs a GPU, and launcher.gpus=0 asks for none")
    return job._replace(config=within_allocation(job.config, options.cpus))


def _check_buildable(jobs: Iterable[Job]) -> None:
    """A user's own classes, warm starts and extras. Estimating a job's memory checks the rest."""
    checked = set()
    for job in jobs:
        config = replace(job.config, device="cpu")
        if config.init_from and _is_resumable(job):  # It needs its origin no longer.
            config.init_from = None
        kind = repr((_family(job), config.agent, config.network, config.extensions, config.init_from))
        if (foreign_classes(config) or config.init_from or config.wandb.project) and kind not in checked:
            checked.add(kind)
            check_buildable(config)


def _family(job: Job) -> str:
    return job.config.game if is_gymnasium_id(job.config.game) else "Atari"


def _settle(jobs: list[Job], index: SweepIndex) -> None:
    for job in jobs:
        index.hardware[job.variant] = {key: getattr(job.config, key) for key in _RECORDED_KEYS}
        config = adopted(job).config
        # A run that lost its checkpoint halfway is no fault of the command's, and fails by itself.
        if _is_resumable(job) and (job.run.read_save() or job.run.read_record().status == "finished"):
            resume.check_can_go_on(config, job.run)


def _recorded(job: Job, index: SweepIndex) -> dict[str, Any]:
    """What the run began with, or else what the sweep chose for its variant."""
    recorded = job.run.read_config() if _is_resumable(job) else index.hardware.get(job.variant, {})
    return {key: recorded[key] for key in _RECORDED_KEYS if key in recorded}


def _with_recorded(job: Job, index: SweepIndex) -> Job:
    """The threads and precision that were chosen for a CPU do not suit a GPU, nor the reverse."""
    recorded, device = _recorded(job, index), job.config.device
    moves = device != "auto" and (device == "cpu") != (recorded.get("device") == "cpu")
    return job if moves else _with_defaults(job, recorded)


def _with_defaults(job: Job, values: dict[str, Any]) -> Job:
    unset = {key: value for key, value in values.items() if getattr(job.config, key) == "auto"}
    return job._replace(config=replace(job.config, **unset))


def _is_resumable(job: Job) -> bool:
    """A damaged run fails by itself when it starts, and must not hold back the others."""
    with suppress(DistrlError):
        return resume.has_anything_to_resume(job.run) and all(
            (job.run.read_record(), job.run.read_config(), job.run.read_save() or True)
        )
    return False
