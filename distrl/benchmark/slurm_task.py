"""What runs on a Slurm node: one job, which is saved and requeued when Slurm signals it."""

import os
import subprocess
import time
from pathlib import Path

from distrl.benchmark import attempt
from distrl.benchmark.slurm_queue import call_slurm, squeue
from distrl.errors import RunFailed
from distrl.training.signals import StopRequest

_POLL_SECONDS = 0.2
_MOST_REQUEUES = 1000  # Ends a job whose time limit is too short for it ever to advance.


def run_task(run_dir: Path, overrides: list[str], threads: int, retries: int, start_mark: Path) -> None:
    # This replaces submitit's handlers, which requeue without waiting for a save.
    with StopRequest() as stop:
        for _ in range(1 + retries):
            status = _wait(attempt.start(run_dir, overrides, {"OMP_NUM_THREADS": str(threads)}), stop)
            if status == 0:
                start_mark.unlink(missing_ok=True)
                return
            reason = attempt.explain_exit(run_dir, status)
            if stop.is_set():
                if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < _MOST_REQUEUES:
                    _requeue()
                    start_mark.unlink(missing_ok=True)
                    return
                reason = f"requeued {_MOST_REQUEUES:,} times: raise launcher.time_minutes"
                break
        attempt.record_failure(run_dir, reason)  # It takes precedence over the mark, which may stay.
        raise RunFailed(reason)


def _wait(process: subprocess.Popen[bytes], stop: StopRequest) -> int:
    while process.poll() is None and not stop.is_set():
        time.sleep(_POLL_SECONDS)
    process.terminate()  # Not every cluster signals a task's children.
    return process.wait()


def _requeue() -> None:
    """A job that is no longer RUNNING was cancelled, and must stay so, or Slurm is requeueing it already."""
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    # An array's last task has the array's own number, which alone would name every task.
    task = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]
    if squeue(f"--jobs={task}", "--format=%T") == ["RUNNING"]:
        call_slurm("scontrol", "requeue", task)
