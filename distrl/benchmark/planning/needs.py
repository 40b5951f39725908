"""The cores, memory and disk that a plan takes, as text."""

import shutil
from pathlib import Path

from distrl.benchmark.display import say, size, table
from distrl.benchmark.planning.plan import Plan
from distrl.errors import notice
from distrl.hardware.memory import footprint
from distrl.hardware.sharing import busy_cores
from distrl.scores.wording import count


def list_jobs(plan: Plan, hours: list[str]) -> None:
    headings = ("job", "device", "precision", "threads", "workers", "cores", "memory", "GPU memory", "disk")
    rows = []
    for job, (config, *_), its_hours in zip(plan.jobs, plan.shares, hours, strict=True):
        counts, needs = (config.threads, config.imputation.workers, busy_cores(config)), footprint(config)
        sizes = [size(amount) if amount else "-" for amount in (needs.memory, needs.gpu_memory, needs.disk)]
        rows.append([job.name, config.device, config.precision, *map(str, counts), *sizes, its_hours])
    say(f"\n{table([*headings, 'hours'], rows, text_columns=3)}\n")


def describe_needs(plan: Plan, folder: Path) -> None:
    needs = [footprint(share.config) for share in plan.shares]
    say(f"to run    {count(len(plan.jobs), 'job')}, {plan.at_once:,} at once")
    memory = f"memory    up to {size(max(one.memory for one in needs))} a job"
    if gpu_memory := max(one.gpu_memory for one in needs):
        memory += f", and {size(gpu_memory)} on its GPU"
    if machine := plan.machine:
        cores = sum(slot.cores for _, slot in machine.share(job.config for job in plan.jobs))
        excess = ", so the jobs will slow each other" if cores > machine.cores else ""
        say(f"cores     {cores} of {machine.cores}{excess}\n{memory}; {size(machine.memory)} free")
        for gpu in machine.gpus:
            say(f"GPU {gpu.id:<5} {size(gpu.memory)} free")
    else:
        say(f"slurm     {', '.join(f'{key}={value}' for key, value in plan.resources.items())}\n{memory}")

    final = sum(one.disk for one in needs)
    peak = final + sum(sorted((one.running_disk - one.disk for one in needs), reverse=True)[: plan.at_once])
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    say(f"disk      {size(final)} at the end, {size(peak)} on the way, before compression; {size(free)} free")
    if peak > free:
        notice(
            f"the disk has {size(free)} free, and holds the peak of {size(peak)} only if the checkpoints "
            f"compress {peak / max(free, 1):,.1f} times: use a larger disk, fewer jobs at once, or a smaller "
            "replay.capacity"
        )
