"""Submitting jobs to Slurm as arrays, and waiting for them."""

import io
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING, Any

from distrl.errors import DistrlError, say
from distrl.stored.sweep_folder import SweepFolder
from distrl.sweeps.launchers.slurm_queue import (
    SlurmUnreachable,
    marking_command,
    new_array,
    slurm_tasks,
    start_mark,
)
from distrl.sweeps.launchers.slurm_task import run_task
from distrl.sweeps.request.options import SlurmOptions
from distrl.system.signals import StopRequest

if TYPE_CHECKING:
    from distrl.sweeps.planning.plan import Plan

_ARRAY_SIZE = 1000  # Slurm's default limit.
_WARNING_SECONDS = 180  # A job is warned this long before its time limit, to write a checkpoint.
_LONGEST_POLL_SECONDS = 30
# sbatch prefers its SBATCH_* variables to a script's options. These would undo the tracking and requeueing:
_OWN_VARIABLES = ("JOB_NAME", "ARRAY_INX", "OUTPUT", "ERROR", "OPEN_MODE", "NO_REQUEUE", "SIGNAL", "WAIT")
_RESOURCE_VARIABLES = {"partition": "PARTITION", "gres": "GRES", "mem": "MEM_PER_NODE", "time": "TIMELIMIT"}
_OF_AN_ALLOCATION = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "PMI_", "PMIX_", "CUDA_VISIBLE_DEVICES")
_OF_THE_CLUSTER = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"}


def check_can_submit(sweep: SweepFolder) -> None:
    for command in ("sbatch", "srun", "squeue"):
        if not shutil.which(command):
            raise DistrlError(f"launcher=slurm needs Slurm's {command}, which is not on the PATH")
    if any(letter in "%\\'\"" or not letter.isprintable() for letter in str(sweep.path)):
        raise DistrlError(f"Slurm would misread the %, \\, quote or line break in {str(sweep.path)!r}")


def submit(sweep: SweepFolder, plan: "Plan", options: SlurmOptions) -> Iterator[str]:
    """Yields each array's number once Slurm has it."""
    import submitit  # It is slow to import, and only this needs it.

    asked, in_task = plan.resources, plan.in_task
    for groups in (arrays := _batched(_batched(plan.jobs, in_task), _ARRAY_SIZE)):
        array = new_array(sweep, [[job.name for job in jobs] for jobs in groups])
        executor = submitit.SlurmExecutor(sweep.slurm_dir)
        executor.update_parameters(
            **asked,
            job_name=array,
            setup=[marking_command(sweep, array)],
            array_parallelism=max(options.parallelism // in_task // len(arrays), 1),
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
                        [job.as_dict() for job in jobs],
                        options.retries,
                        start_mark(sweep, array, index),
                        options.mps,
                    )
                    for index, jobs in enumerate(groups)
                ]
        except submitit.core.utils.FailedJobError as error:
            hint = ". On a cluster without GPUs, set launcher.gpus=0" if "gres" in asked else ""
            raise DistrlError(f"Slurm refused the jobs: {' '.join(str(error).split())}{hint}") from None
        yield tasks[0].job_id.partition("_")[0]


def _batched(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def _without_rival_variables(asked: Mapping[str, Any]) -> Iterator[None]:
    options = [*_OWN_VARIABLES, *(name for key, name in _RESOURCE_VARIABLES.items() if key in asked)]
    names = {f"SBATCH_{option}" for option in options}
    if "SLURM_JOB_ID" in os.environ:
        # A task's srun would take this allocation's cores and memory for its own, and die or crowd into them.
        names |= {name for name in os.environ if name.startswith(_OF_AN_ALLOCATION)} - _OF_THE_CLUSTER
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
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
