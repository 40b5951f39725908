"""What a plan will run and take, for a dry run and for the start of a real one."""

import shutil
from typing import TYPE_CHECKING

from distrl.benchmark.display import count, size, table
from distrl.benchmark.options import Options, SlurmOptions
from distrl.benchmark.slurm import resources
from distrl.benchmark.sweep_folder import SweepFolder

if TYPE_CHECKING:
    from distrl.benchmark.plan import Plan


def list_jobs(plan: "Plan") -> str:
    headings = ("job", "device", "precision", "threads", "cores", "memory", "GPU memory", "disk")
    rows = []
    for job in plan.jobs:
        config, demand = job.config, plan.demands[job.name]
        gpu_memory = size(demand.gpu_memory) if demand.gpu_memory else "-"
        needs = [str(demand.cores), size(demand.memory), gpu_memory, size(demand.disk)]
        rows.append([job.name, config.device, config.precision, str(config.threads), *needs])
    return table(headings, rows, text_columns=3)


def describe_needs(plan: "Plan", sweep: SweepFolder, options: Options) -> str:
    demands = plan.demands.values()

    def of_the_largest(amounts: list[int]) -> int:
        return sum(sorted(amounts, reverse=True)[: plan.at_once])

    lines = [f"to run    {count(len(plan.jobs), 'job')}, {plan.at_once:,} at once"]
    memory = f"memory    up to {size(max(demand.memory for demand in demands))} a job"
    if gpu_memory := max(demand.gpu_memory for demand in demands):
        memory += f", and {size(gpu_memory)} on its GPU"
    if isinstance(options, SlurmOptions):
        asked = ", ".join(f"{key}={value}" for key, value in resources(plan, options).items())
        lines += [f"slurm     {asked}", memory]
    elif machine := plan.machine:
        cores = sum(demand.cores for demand in list(demands)[: plan.at_once])
        excess = ", so the jobs will slow each other" if cores > machine.cores else ""
        lines += [
            f"cores     {cores} of {machine.cores}{excess}",
            f"{memory}; {size(machine.memory)} free",
            *(f"GPU {gpu.id:<5} {size(gpu.memory)} free" for gpu in machine.gpus),
        ]
    final = sum(demand.disk for demand in demands)
    peak = final + of_the_largest([demand.running_disk - demand.disk for demand in demands])
    free = shutil.disk_usage(next(path for path in (sweep.path, *sweep.path.parents) if path.exists())).free
    lines.append(
        f"disk      {size(final)} at the end, {size(peak)} on the way, before compression; {size(free)} free"
    )
    return "\n".join(lines)
