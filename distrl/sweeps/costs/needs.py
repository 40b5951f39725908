"""The cores, memory and disk that a plan takes, as text."""

import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rich.filesize import decimal as size

from distrl.errors import notice, say
from distrl.runs.trials.memory import footprint
from distrl.scores.wording import count
from distrl.sweeps.display import shown_hours, table
from distrl.sweeps.planning.jobs import Job
from distrl.sweeps.planning.machines import UNKNOWN_BYTES
from distrl.sweeps.planning.plan import Plan, Share
from distrl.sweeps.request.dry_run_options import Described

_MOST_ROWS = 8
_HEADINGS = (
    "device",
    "jobs",
    "cores",
    "workers",
    "memory",
    "GPU memory",
    "disk",
    "hours",
    "at once",
    "limit",
)


def list_jobs(plan: Plan, hours: list[float | None], every_job: bool) -> None:
    """Prints a row for each variant, or each agent if there are many, or with `every_job` each job."""
    has_few_variants = len({job.variant for job in plan.jobs}) <= _MOST_ROWS
    heading = "job" if every_job else "variant" if has_few_variants else "agent"
    labels: dict[str, Callable[[Job], str]] = {
        "job": lambda job: job.name,
        "variant": lambda job: job.variant,
        "agent": lambda job: job.config.agent["name"],
    }
    kinds = defaultdict(list)
    for job, share, its_hours in zip(plan.jobs, plan.shares, hours, strict=True):
        kinds[labels[heading](job)].append((share, its_hours))
    rows = [[label, *_cells(*map(list, zip(*jobs, strict=True)))] for label, jobs in kinds.items()]
    say(f"\n{table([heading, *_HEADINGS], rows, text_columns=2)}")
    if len(rows) < len(plan.jobs):
        say("A row gives the most that one of its jobs needs. --full lists every job.")
    say("")


def _cells(shares: list[Share], hours: list[float | None]) -> list[str]:
    configs, needs = [share.config for share in shares], [footprint(share.config) for share in shares]
    devices = dict.fromkeys(f"{config.device} {config.precision}".removesuffix(" auto") for config in configs)
    counts = (
        len(shares),
        math.ceil(max(share.cores for share in shares)),
        max(int(config.imputation.workers) for config in configs),
    )
    sizes = [max(getattr(one, name) for one in needs) for name in ("memory", "gpu_memory", "disk")]
    fewest, misfits = min(shares, key=lambda share: share.at_once), sum(not share.fits() for share in shares)
    return [
        ", ".join(devices),
        *(f"{number:,}" for number in counts),
        *(size(amount) if amount else "-" for amount in sizes),
        "unknown" if None in hours else shown_hours(max(one or 0 for one in hours)),
        *(["-", f"{misfits:,} too large"] if misfits else [f"{fewest.at_once:,}", fewest.limit or "-"]),
    ]


def describe_needs(plan: Plan, folder: Path) -> None:
    needs = [footprint(share.config) for share in plan.shares]
    at_first = " at first" * any(share.at_once != plan.at_once for share in plan.shares)
    limit = f", limited by {plan.limit}" if plan.limit else ""
    say(f"to run    {count(len(plan.jobs), 'job')}, {plan.at_once:,} at once{at_first}{limit}")
    memory = f"memory    up to {size(max(one.memory for one in needs))} a job"
    if gpu_memory := max(one.gpu_memory for one in needs):
        memory += f", and {size(gpu_memory)} on its GPU"
    if machine := plan.machine:
        slots = [slot for _, slot in machine.share(job.config for job in plan.jobs)]
        cores = sum(slot.cores for slot in slots)
        if len(slots) > 1 and (lack := replace(machine, slots=None).shortage(slots)) not in (None, "cores"):
            notice(f"there is too little {lack} for {len(slots):,} jobs at once: lower launcher.slots")
        excess = ", so the jobs will slow each other" if cores > machine.cores else ""
        say(f"cores     {cores} of {machine.cores}{excess}\n{memory}; {size(machine.memory)} free")
        if cards := Counter(map(_card, (gpu.memory for gpu in machine.gpus))):
            say(f"GPUs      {', '.join(f'{number} {card}' for card, number in cards.items())}")
    else:
        say(f"slurm     {', '.join(f'{key}={value}' for key, value in plan.resources.items())}\n{memory}")

    # A job that halving has paused keeps its replay buffer.
    kept = [one.running_disk if job.until else one.disk for job, one in zip(plan.jobs, needs, strict=True)]
    passing = sorted((one.running_disk - its for one, its in zip(needs, kept, strict=True)), reverse=True)
    final, peak = sum(kept), sum(kept) + sum(passing[: plan.at_once])
    disk = f"disk      about {size(final)} at the end, and {size(peak)} on the way"
    if plan.machine and not plan.is_here:
        say(disk)
        return
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    say(f"{disk}; {size(free)} free")
    if peak > free:
        notice(
            f"the disk has {size(free)} free, and the jobs may need {size(peak)}: use a larger disk, fewer "
            "jobs at once, or a smaller replay.capacity"
        )


def describe_node(plan: Plan, node: Described) -> None:
    """Prints how a Slurm task and its jobs fit a node, as far as the node has been described."""
    if largest := max(footprint(share.config).gpu_memory for share in plan.shares):
        if node.gpu_memory:
            say(f"a card    of {size(node.gpu_memory)} holds {node.gpu_memory // largest:,} such jobs")
        else:
            say("a card    is of unknown size: give machine.gpu_gb to see whether the jobs fit")
    # A gigabyte is 10⁹ bytes here, as in machine.memory_gb.
    task_memory = int(plan.resources.get("mem", "0G").removesuffix("G")) * 10**9
    for kind, asked, there, shown in (
        ("GPUs", plan.gpus_a_task, node.gpus, str),
        ("cores", plan.resources["cpus_per_task"], node.cores, str),
        ("memory", task_memory, node.memory, size),
    ):
        if there is not None and asked > there:
            notice(f"a task asks for more {kind} than the node has: {shown(asked)} against {shown(there)}")


def _card(memory: int) -> str:
    return "of unknown size (give machine.gpu_gb)" if memory == UNKNOWN_BYTES else f"with {size(memory)} free"
