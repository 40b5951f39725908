"""Settling what each job runs on, and refusing what would fail, before the first job starts."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import filterfalse, repeat
from typing import Any, NamedTuple

from distrl.configs.games import is_gymnasium_id
from distrl.configs.resuming import with_stored_settings
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes, run_config, stored_config
from distrl.errors import DistrlError
from distrl.runs import resume
from distrl.runs.trials.memory import footprint, lacking
from distrl.runs.trials.trial import try_on_cpu
from distrl.scores.grouping import grouped
from distrl.stored.sweep_folder import INDEX_FILE, SweepIndex
from distrl.sweeps.planning import machines
from distrl.sweeps.planning.jobs import Job
from distrl.sweeps.planning.slots import Machine, Slot
from distrl.sweeps.request.dry_run_options import Described
from distrl.sweeps.request.options import SlurmOptions
from distrl.training.auto import (
    borrowing,
    busy_cores,
    with_device_and_precision,
    within_allocation,
    within_cores,
)
from distrl.training.compiling import with_compile_choice

_RECORDED_KEYS = ("threads", "device", "precision", "compile")  # They change the bits, so are chosen once.
_SLURM_MEMORY_MARGIN = 1.25  # Slurm kills a job that exceeds its request.


class Share(NamedTuple):
    """Says what a job gets of the machine when it runs among others of its kind."""

    config: Config  # Its thread and worker counts are resolved.
    cores: float
    at_once: int
    on_one_device: int  # It is 1 on a CPU.
    limit: str | None  # This keeps more such jobs from running at once.
    most_memory: int  # The job could have this much memory, and the next field says so for its GPU.
    most_gpu_memory: int

    def fits(self) -> bool:
        needs = footprint(self.config)
        return needs.memory <= self.most_memory and needs.gpu_memory <= self.most_gpu_memory


class Plan(NamedTuple):
    jobs: list[Job]  # On this machine, `auto` in their workers and env.threads stays until they start.
    shares: list[Share]  # There is one for each job.
    at_once: int
    limit: str | None
    machine: Machine | None = None  # None on a cluster, where each task asks for `resources`.
    is_here: bool = False
    in_task: int = 1  # A Slurm task runs this many jobs.
    resources: Mapping[str, Any] = {}
    uses_mps: bool = True

    @property
    def shares_gpus(self) -> bool:
        return any(share.on_one_device > 1 for share in self.shares)

    @property
    def gpus_a_task(self) -> int:
        return int(str(self.resources.get("gres", 0)).rpartition(":")[2])

    def misfit(self) -> str | None:
        """Returns what the first job that does not fit lacks, and the cure, or None if all fit."""
        for job, share in zip(self.jobs, self.shares, strict=True):
            if lack := lacking(share.config, share.most_memory, share.most_gpu_memory):
                return f"{job.name}: {lack}"
        return None

    def check_fits(self) -> None:
        """Raises if a job would not fit on the machine even alone, unless the user has set the slots."""
        if self.machine and self.machine.slots is None and (misfit := self.misfit()):
            raise DistrlError(f"{misfit}. Set launcher.slots to try it anyway")


def plan_on_one_machine(
    jobs: list[Job],
    index: SweepIndex,
    slots: int | None,
    taken: list[Slot],
    described: Described | None = None,
) -> Plan:
    """Plans the jobs for this machine or, in a dry run, for the `described` one."""
    jobs = [_with_recorded(job, index) for job in jobs]
    configs = [job.config for job in jobs]
    if is_here := described is None or not machines.is_elsewhere(described, configs):
        configs = list(map(with_device_and_precision, configs))
        machine = machines.this_machine(any(config.device != "cpu" for config in configs)).beside(taken)
    else:
        assert described is not None
        machine = machines.other_machine(described, configs)
        configs = [machines.with_device_of(machine, config) for config in configs]
    machine = replace(machine, slots=slots)
    jobs = [job._replace(config=config) for job, config in zip(jobs, configs, strict=True)]
    _check_buildable(jobs)
    shares = _shares(jobs, machine, max(len(jobs), len(taken)))
    jobs = [
        _with_defaults(job, {"threads": share.config.threads})
        for job, share in zip(jobs, shares, strict=True)
    ]
    _settle(jobs, index)
    for job in filter(_is_resumable, jobs if is_here else []):
        # This refuses a change of rounding.
        resume.with_stored_rounding(adopted(job).config, job.run, job.run.read_record())
    configs = [job.config for job in jobs]
    return Plan(jobs, shares, len(machine.share(configs)), machine.limit(configs), machine, is_here)


def _shares(jobs: list[Job], machine: Machine, most_at_once: int) -> list[Share]:
    """Returns each job's share. Jobs of a kind get equal threads, set by the game of median memory."""
    kinds = grouped(
        jobs,
        lambda job: (job.variant, _family(job), job.config.threads, job.config.device, job.config.precision),
    )
    shares: dict[str, Share] = {}
    for alike in kinds.values():
        by_memory = sorted(alike, key=lambda job: footprint(within_cores(job.config, 1))[:2])
        typical = by_memory[len(alike) // 2].config
        together = machine.share(repeat(typical, most_at_once))
        narrowest, slot = together[-1]
        cores = min(machine.cores / len(together), busy_cores(narrowest))
        counts = cores, len(together), sum(other.gpu == slot.gpu for _, other in together) if slot.gpu else 1
        room = machine.memory, max((gpu.memory for gpu in machine.gpus_for(typical)), default=0)
        limit = machine.limit(repeat(typical, most_at_once))
        shares |= {
            job.name: Share(replace(narrowest, game=job.config.game), *counts, limit, *room) for job in alike
        }
    return [shares[job.name] for job in jobs]


def plan_on_slurm(jobs: list[Job], index: SweepIndex, options: SlurmOptions, node: Described) -> Plan:
    """Plans the jobs for a cluster. The precision stays `auto`, since only a job sees its node."""
    jobs, in_task = [_for_slurm(job, index, options) for job in jobs], min(options.jobs_per_task, len(jobs))
    configs, cpus = _within_tasks([job.config for job in jobs], options.cpus, in_task, options.memory_gb)
    jobs = [job._replace(config=config) for job, config in zip(jobs, configs, strict=True)]
    _check_buildable(jobs)
    _settle(jobs, index)
    at_once = min(len(jobs), max(options.parallelism // in_task, 1) * in_task)
    # An array's tasks are alike, so the largest job decides what each asks for.
    memory = _SLURM_MEMORY_MARGIN * max(footprint(job.config).memory for job in jobs)
    memory_gb = math.ceil(memory / 2**30) if options.memory_gb is None else options.memory_gb
    needs_gpu = any(job.config.device != "cpu" for job in jobs)
    resources = {  # In submitit's words.
        "partition": options.partition,
        "gres": (needs_gpu if options.gpus is None else options.gpu_count) and f"gpu:{options.gpus or 1}",
        "cpus_per_task": in_task * cpus,
        "mem": memory_gb and f"{in_task * memory_gb}G",
        "time": options.time_minutes,
    }
    on_one_gpu = math.ceil(in_task / (options.gpu_count or 1))
    limit = "launcher.parallelism" if at_once < len(jobs) else None
    task_memory = min(size or machines.UNKNOWN_BYTES for size in (memory_gb * in_task * 2**30, node.memory))
    room = task_memory // in_task, (node.gpu_memory or machines.UNKNOWN_BYTES) // on_one_gpu
    shares = []
    for config in configs:
        cores, on_one_device = min(cpus, busy_cores(config)), 1 if config.device == "cpu" else on_one_gpu
        shares.append(Share(config, cores, at_once, on_one_device, limit, *room))
    asked = {key: value for key, value in resources.items() if value}
    return Plan(jobs, shares, at_once, limit, in_task=in_task, resources=asked)


def shared_anew(plan: Plan, configs: list[Config]) -> Plan:
    """Returns the plan as it would be if its jobs had these configs, to compare their hours."""
    if not plan.machine:
        configs, _ = _within_tasks(configs, plan.resources["cpus_per_task"] // plan.in_task, plan.in_task)
        return plan._replace(
            shares=[share._replace(config=config) for share, config in zip(plan.shares, configs, strict=True)]
        )
    jobs = [job._replace(config=config) for job, config in zip(plan.jobs, configs, strict=True)]
    at_once, limit = len(plan.machine.share(configs)), plan.machine.limit(configs)
    return plan._replace(shares=_shares(jobs, plan.machine, len(jobs)), at_once=at_once, limit=limit)


def adopted(job: Job) -> Job:
    """Returns the job with its run's values where a default has changed. Raises if the run is another's."""
    if not _is_resumable(job):
        return job
    return job._replace(config=with_stored_settings(job.config, job.run, is_job=True))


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
    return job._replace(config=with_compile_choice(job.config))


def _within_tasks(
    asked: list[Config], cpus: int | None, in_task: int, memory_gb: int | None = None
) -> tuple[list[Config], int]:
    """Resolves the thread and worker counts, and returns the cores that a task needs for each of its jobs."""
    given = [within_allocation(config, cpus) for config in asked]
    cpus = cpus or max(map(busy_cores, given))
    if memory_gb is not None:  # The user has not allowed for the memory of further workers.
        asked = [replace(one, imputation=its.imputation) for one, its in zip(asked, given, strict=True)]
    return [borrowing(*both, in_task * cpus) for both in zip(asked, given, strict=True)], cpus


def _check_buildable(jobs: Iterable[Job]) -> None:
    """Checks new jobs' own classes, warm starts and extras. Estimating a job's memory checks the rest."""
    checked = set()
    for job in filterfalse(_is_resumable, jobs):
        config = replace(job.config, device="cpu")
        kind = repr((_family(job), config.agent, config.network, config.extensions, config.init_from))
        if (foreign_classes(config) or config.init_from or config.wandb.project) and kind not in checked:
            checked.add(kind)
            try_on_cpu(config, is_strict=False)


def _family(job: Job) -> str:
    return job.config.game if is_gymnasium_id(job.config.game) else "Atari"


def _settle(jobs: list[Job], index: SweepIndex) -> None:
    for job in jobs:
        hardware = {key: getattr(job.config, key) for key in _RECORDED_KEYS}
        if _is_resumable(job) and job.run.read_record().uncompiled_because:  # That is this job's alone.
            hardware["compile"] = index.hardware.get(job.variant, hardware).get("compile", False)
        index.hardware[job.variant] = hardware
        config = adopted(job).config
        # A run that lost its checkpoint halfway is no fault of the command's, and fails by itself.
        if _is_resumable(job) and (job.run.read_manifest() or job.run.read_record().status == "finished"):
            resume.check_can_go_on(config, job.run)


def _recorded(job: Job, index: SweepIndex) -> dict[str, Any]:
    """Returns the hardware settings that the run began with, or else its variant's."""
    recorded = vars(run_config(job.run)) if _is_resumable(job) else index.hardware.get(job.variant, {})
    chosen = {key: recorded[key] for key in _RECORDED_KEYS if key in recorded}
    if chosen:
        stored_config(asdict(job.config) | chosen, f"the hardware of {job.variant} in {INDEX_FILE}")
    return {"compile": False} | chosen if chosen else {}  # Earlier releases never compiled.


def _with_recorded(job: Job, index: SweepIndex) -> Job:
    """Fills in the recorded hardware settings, unless the job moves between a CPU and a GPU."""
    recorded, device = _recorded(job, index), job.config.device
    moves = device != "auto" and (device == "cpu") != (recorded.get("device") == "cpu")
    return job if moves else _with_defaults(job, recorded)


def _with_defaults(job: Job, values: dict[str, Any]) -> Job:
    unset = {key: value for key, value in values.items() if getattr(job.config, key) == "auto"}
    return job._replace(config=replace(job.config, **unset))


def _is_resumable(job: Job) -> bool:
    """A damaged run counts as not resumable: it fails when it starts, and must not hold back the others."""
    with suppress(DistrlError):
        return job.run.has_anything_to_resume() and all(
            (job.run.read_record(), run_config(job.run), job.run.read_manifest() or True)
        )
    return False
