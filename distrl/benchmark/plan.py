"""Settling what each job runs on, and refusing what would fail, before the first job starts."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import torch

from distrl.benchmark.display import size
from distrl.benchmark.footprint import Footprints
from distrl.benchmark.jobs import Job
from distrl.benchmark.options import SlurmOptions
from distrl.benchmark.slots import Demand, Gpu, Machine, Slot, within_cores
from distrl.benchmark.sweep_folder import Manifest
from distrl.errors import DistrlError
from distrl.hardware.sharing import resolve_auto
from distrl.machine import available_memory, usable_cores
from distrl.training.resume import (
    adopt_stored_settings,
    check_can_go_on,
    has_anything_to_resume,
    resumed_config,
)

_RECORDED_KEYS = ("threads", "device", "precision")  # They change a run's bits, so they are chosen once.
_SLURM_CORES = 4
_SLURM_CORES_WITH_SCIPY = 8
_FREE_GPU_MEMORY = (
    "import torch; print([torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count())])"
)


class Plan(NamedTuple):
    jobs: list[Job]
    demands: dict[str, Demand]  # By job name.
    at_once: int
    machine: Machine | None = None  # None on a cluster.

    def check_fits(self) -> None:
        """That every job fits on the machine at least alone, unless the user has set the slots."""
        if self.machine is None or self.machine.slots is not None:
            return
        for name, demand in self.demands.items():
            largest_gpu = max((gpu.memory for gpu in self.machine.gpus_for(demand)), default=0)
            for kind, needed, free in (
                ("memory", demand.memory, self.machine.memory),
                ("GPU memory", demand.gpu_memory, largest_gpu),
            ):
                if needed > free:
                    raise DistrlError(
                        f"{name} needs about {size(needed)} of {kind}, and {size(free)} is free: "
                        "lower replay.capacity, or set launcher.slots to try it anyway"
                    )


class Planner:
    def __init__(self) -> None:
        self._footprints = Footprints()

    def for_this_machine(
        self, jobs: list[Job], manifest: Manifest, slots: int | None, taken: list[Slot]
    ) -> Plan:
        jobs = [_with_device_and_precision(_with_recorded(job, manifest)) for job in jobs]
        gpus = visible_gpus() if any(job.config.device != "cpu" for job in jobs) else []
        machine = Machine(usable_cores(), available_memory(), gpus, slots).beside(taken)
        # Many narrow jobs do more than a few wide ones, so a job gets only the cores that are left over.
        narrowest = [self._footprints.demand(within_cores(job.config, 1)) for job in jobs]
        cores = machine.cores // max(machine.jobs_at_once(narrowest), len(taken))
        jobs = [replace(job, config=within_cores(job.config, cores)) for job in jobs]
        demands = self._settle(jobs, manifest)
        for job in filter(_is_resumable, jobs):
            resumed_config(job.config, job.run, job.run.read_record())  # Refuses a change of rounding.
        return Plan(jobs, demands, machine.jobs_at_once(list(demands.values())), machine)

    def for_slurm(self, jobs: list[Job], manifest: Manifest, options: SlurmOptions) -> Plan:
        """The precision stays `auto`, since only a job can see the node that it lands on."""
        settled = []
        for job in jobs:
            if options.gpus is not None:
                job = _with_defaults(job, {"device": "cuda" if options.gpus else "cpu"})
            elif job.config.device == "auto" and _recorded(job, manifest).get("device") == "cpu":
                raise DistrlError(
                    f"{job.variant_name} was started on a CPU in this sweep: "
                    "set launcher.gpus=1 to move it to GPUs, or launcher.gpus=0 to stay on CPUs"
                )
            job = _with_defaults(_with_recorded(job, manifest), {"device": "cuda"})
            if options.gpus == 0 and job.config.device != "cpu":
                raise DistrlError(
                    f"device={job.config.device} needs a GPU, and launcher.gpus=0 asks for none"
                )
            cores = options.cpus or (_SLURM_CORES_WITH_SCIPY if job.config.uses_scipy else _SLURM_CORES)
            settled.append(replace(job, config=within_cores(job.config, cores)))
        return Plan(settled, self._settle(settled, manifest), min(len(jobs), options.parallelism))

    def check_adoptable(self, job: Job) -> None:
        """A run that the manifest does not list must be the job's own, even if it has finished."""
        if _is_resumable(job):
            adopt_stored_settings(job.config, job.run)

    def _settle(self, jobs: list[Job], manifest: Manifest) -> dict[str, Demand]:
        for job in jobs:
            manifest.hardware[job.variant_name] = {key: getattr(job.config, key) for key in _RECORDED_KEYS}
            if _is_resumable(job):
                adopt_stored_settings(job.config, job.run)
                check_can_go_on(job.config, job.run)
        return {job.name: self._footprints.demand(job.config) for job in jobs}


@cache
def visible_gpus() -> list[Gpu]:
    # Asked in a process that ends, because asking takes memory on every GPU for as long as the asker lives.
    asked = subprocess.run([sys.executable, "-P", "-c", _FREE_GPU_MEMORY], capture_output=True, text=True)
    if asked.returncode:
        raise DistrlError(f"the GPUs' memory cannot be read: {asked.stderr.strip().rpartition(chr(10))[2]}")
    free = json.loads(asked.stdout.splitlines()[-1])
    ids = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(torch.cuda.device_count())))
    return [Gpu(id.strip(), memory) for id, memory in zip(ids.split(","), free, strict=False)]


def _recorded(job: Job, manifest: Manifest) -> dict[str, Any]:
    """What the run began with, or else what the sweep chose for its variant."""
    recorded = job.run.read_config() if _is_resumable(job) else manifest.hardware.get(job.variant_name, {})
    return {key: recorded[key] for key in _RECORDED_KEYS if key in recorded}


def _with_recorded(job: Job, manifest: Manifest) -> Job:
    """The threads and precision that were chosen for a CPU do not suit a GPU, nor the reverse."""
    recorded, device = _recorded(job, manifest), job.config.device
    moves = device != "auto" and (device == "cpu") != (recorded.get("device") == "cpu")
    return job if moves else _with_defaults(job, recorded)


def _with_device_and_precision(job: Job) -> Job:
    resolved = resolve_auto(job.config)
    return _with_defaults(job, {"device": resolved.device, "precision": resolved.precision})


def _with_defaults(job: Job, values: dict[str, Any]) -> Job:
    unset = {key: value for key, value in values.items() if getattr(job.config, key) == "auto"}
    return replace(job, config=replace(job.config, **unset))


def _is_resumable(job: Job) -> bool:
    """A damaged run fails by itself when it starts, and must not hold back the others."""
    with suppress(DistrlError):
        return has_anything_to_resume(job.run) and all(
            (job.run.read_record(), job.run.read_config(), job.run.read_save() or True)
        )
    return False
