"""Submitting jobs to Slurm as arrays, and waiting for them."""

import io
import math
import os
import shutil
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING, Any

from distrl.benchmark.display import say
from distrl.benchmark.options import SlurmOptions
from distrl.benchmark.slurm_queue import SlurmUnreachable, marking_command, new_array, slurm_tasks, start_mark
from distrl.benchmark.slurm_task import run_task
from distrl.benchmark.sweep_folder import SweepFolder
from distrl.errors import DistrlError
from distrl.training.signals import StopRequest

if TYPE_CHECKING:
    from distrl.benchmark.plan import Plan

_ARRAY_SIZE = 1000  # Slurm's default limit.
_WARNING_SECONDS = 180  # Before the time limit, to save in.
_MEMORY_MARGIN = 1.25  # Slurm kills a job that exceeds its request.
_LONGEST_POLL_SECONDS = 30
# sbatch prefers its SBATCH_* variables to a script's options. These would undo the tracking and requeueing:
_OWN_VARIABLES = ("JOB_NAME", "ARRAY_INX", "OUTPUT", "ERROR", "OPEN_MODE", "NO_REQUEUE", "SIGNAL", "WAIT")
_RESOURCE_VARIABLES = {"partition": "PARTITION", "gres": "GRES", "mem": "MEM_PER_NODE", "time": "TIMELIMIT"}


def check_can_submit(sweep: SweepFolder) -> None:
    for command in ("sbatch", "srun", "squeue"):
        if not shutil.which(command):
            raise DistrlError(f"launcher=slurm needs Slurm's {command}, which is not on the PATH")
    if any(letter in "%\\'\"" or not letter.isprintable() for letter in str(sweep.path)):
        raise DistrlError(f"Slurm would misread the %, \\, quote or line break in {str(sweep.path)!r}")


def resources(plan: "Plan", options: SlurmOptions) -> dict[str, Any]:
    """What each task asks for, in submitit's words. An array's tasks are alike, so the largest decides."""
    demands = plan.demands.values()
    estimate = math.ceil(_MEMORY_MARGIN * max(demand.memory for demand in demands) / 2**30)
    memory_gb = estimate if options.memory_gb is None else options.memory_gb
    gpus = int(any(demand.device != "cpu" for demand in demands)) if options.gpus is None else options.gpus
    asked = {
        "partition": options.partition,
        "gres": gpus and f"gpu:{gpus}",
        "cpus_per_task": options.cpus or max(demand.cores for demand in demands),
        "mem": memory_gb and f"{memory_gb}G",
        "time": options.time_minutes,
    }
    return {key: value for key, value in asked.items() if value}


def submit(sweep: SweepFolder, plan: "Plan", options: SlurmOptions) -> Iterator[str]:
    """Yields each array's number once Slurm has it."""
    import submitit  # It is slow to import, and only this needs it.

    asked = resources(plan, options)
    starts = range(0, len(plan.jobs), _ARRAY_SIZE)
    for start in starts:
        jobs = plan.jobs[start : start + _ARRAY_SIZE]
        array = new_array(sweep, [job.name for job in jobs])
        executor = submitit.SlurmExecutor(sweep.slurm_dir)
        executor.update_parameters(
            **asked,
            job_name=array,
            setup=[marking_command(sweep, array)],
            array_parallelism=max(options.parallelism // len(starts), 1),
            signal_delay_s=min(_WARNING_SECONDS, options.time_minutes * 60 // 4),
            stderr_to_stdout=True,
            additional_parameters={"requeue": True},
            # Some versions' srun does not inherit it.
            srun_args=[f"--cpus-per-task={asked['cpus_per_task']}"],
        )
        try:
            # submitit prints what it then raises.
            with _without_rival_variables(asked), redirect_stderr(io.StringIO()), executor.batch():
                tasks = [
                    executor.submit(
                        run_task,
                        job.run.path,
                        job.overrides(),
                        int(job.config.threads),
                        options.retries,
                        start_mark(sweep, array, index),
                    )
                    for index, job in enumerate(jobs)
                ]
        except submitit.core.utils.FailedJobError as error:
            hint = ". On a cluster without GPUs, set launcher.gpus=0" if "gres" in asked else ""
            raise DistrlError(f"Slurm refused the jobs: {' '.join(str(error).split())}{hint}") from None
        yield tasks[0].job_id.partition("_")[0]


@contextmanager
def _without_rival_variables(asked: dict[str, Any]) -> Iterator[None]:
    names = [*_OWN_VARIABLES, *(name for key, name in _RESOURCE_VARIABLES.items() if key in asked)]
    hidden = {key: os.environ.pop(key) for name in names if (key := f"SBATCH_{name}") in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def wait(sweep: SweepFolder, names: Set[str]) -> int | None:
    """Returns when Slurm has none of the jobs, or with the signal that ended the wait."""
    began, shown = time.monotonic(), None
    with StopRequest() as stop:
        while not stop.is_set():
            try:
                tasks = [task for name, task in slurm_tasks(sweep).items() if name in names]
                if not tasks:
                    break
                running = sum(task.is_running for task in tasks)
                line = f"Slurm has {running:,} running and {len(tasks) - running:,} queued"
            except SlurmUnreachable as error:  # Controllers restart, and the jobs go on.
                line = f"Still waiting: {error}"
            if line != shown:
                say(shown := line)
            # Short sweeps end promptly, and long ones spare the controller.
            for _ in range(1 + min(int(time.monotonic() - began) // 20, _LONGEST_POLL_SECONDS)):
                time.sleep(0 if stop.is_set() else 1)
    return stop.signal
