"""What runs on a Slurm node: a task's jobs, side by side. They are saved and requeued when Slurm signals."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, repeat
from pathlib import Path
from typing import Any

from distrl.benchmark.launchers import attempt
from distrl.benchmark.launchers.slurm_queue import call_slurm, squeue
from distrl.errors import RunFailed
from distrl.training.signals import StopRequest

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2
_MOST_REQUEUES = 1000  # Ends a job whose time limit is too short for it ever to advance.


def run_task(configs: list[dict[str, Any]], retries: int, start_mark: Path) -> None:
    """Runs a task's jobs. Queued tasks outlast an upgrade, so its name and plain arguments must stay."""
    gpus = cycle(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))
    # This replaces submitit's handlers, which requeue without waiting for a checkpoint.
    with StopRequest() as stop, ThreadPoolExecutor(len(configs)) as pool:
        outcomes = list(pool.map(_see_through, configs, gpus, repeat(retries), repeat(stop)))
        if "stopped" in outcomes:
            _requeue()
        if "failed" not in outcomes or "stopped" in outcomes:
            start_mark.unlink(missing_ok=True)
            return
    raise RunFailed("a job failed: its folder has the reason")  # That takes precedence over the mark.


def _see_through(config: dict[str, Any], gpu: str, retries: int, stop: StopRequest) -> str:
    run_dir = Path(config["run_dir"])
    for _ in range(1 + retries):
        try:
            status = _wait(attempt.start(config, gpu), stop)
        except OSError as error:
            reason = str(error)
            continue
        if status == 0:
            return "finished"
        reason = attempt.explain_exit(run_dir, status)
        if stop.is_set():
            if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < _MOST_REQUEUES:
                return "stopped"
            reason = f"requeued {_MOST_REQUEUES:,} times: raise launcher.time_minutes"
            break
    attempt.record_failure(run_dir, reason)
    return "failed"


def _wait(process: subprocess.Popen[bytes], stop: StopRequest) -> int:
    while process.poll() is None and not stop.is_set():
        time.sleep(_POLL_SECONDS)
    # Not every cluster signals a task's children. Where one has, a second signal just after a checkpoint
    # would end the job before it has said that it saved.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    process.terminate()
    return process.wait()


def _requeue() -> None:
    """Requeues this task if it is RUNNING. Otherwise it was cancelled, or Slurm is requeueing it already."""
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    # An array's last task has the array's own number, which alone would name every task.
    task = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]
    if squeue(f"--jobs={task}", "--format=%T") == ["RUNNING"]:
        call_slurm("scontrol", "requeue", task)
