"""Which of a sweep's jobs Slurm has.

An array's list of jobs is written, under the array's name, before it is submitted. Slurm is then asked by
name, so a launcher that was killed before it learnt the array's number has lost nothing.

Each start of a task leaves a mark, made by the batch script, which only an orderly end removes. A mark whose
task Slurm no longer has thus shows a death, even one before Python started.
"""

import json
import os
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from distrl.errors import DistrlError
from distrl.stored.older_formats import jobs_by_task
from distrl.stored.sweep_folder import SweepFolder
from distrl.system.paths import write_atomically

_ANSWER_SECONDS = 120


class SlurmUnreachable(DistrlError):
    exit_status = 1


class Task(NamedTuple):
    id: str
    is_running: bool


def new_array(sweep: SweepFolder, jobs: list[list[str]]) -> str:
    """Records the jobs of each task of a new array, and returns the name to submit it under."""
    name = f"distrl-{uuid.uuid4().hex[:10]}"
    sweep.slurm_dir.mkdir(exist_ok=True)
    write_atomically(sweep.slurm_dir / f"{name}.json", json.dumps(jobs))
    return name


def slurm_tasks(sweep: SweepFolder) -> dict[str, Task]:
    """Returns Slurm's tasks by job name. A sweep that was copied to a machine without Slurm has none."""
    arrays: dict[str, Path] = {file.stem: file for file in sweep.slurm_dir.glob("distrl-*.json")}
    if not arrays or not shutil.which("squeue"):
        return {}
    rows = [line.split() for line in _queued(arrays)]
    jobs = {name: _read_array(arrays[name]) for name in {row[0] for row in rows}}
    return {
        job: Task(task_id, state == "RUNNING")
        for name, index, task_id, state in rows
        # submitit submits a single task as itself, not as an array, and so without an index.
        for job in jobs[name][int(index) if index.isdigit() else 0]
    }


def start_mark(sweep: SweepFolder, array: str, index: int) -> Path:
    return sweep.slurm_dir / f"{array}.{index}.started"


def marking_command(sweep: SweepFolder, array: str) -> str:
    """Returns a shell command that writes the task's id, which names its log, into its `start_mark`."""
    task = "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    return f'echo "{task}" > {shlex.quote(str(sweep.slurm_dir / array))}.${{SLURM_ARRAY_TASK_ID:-0}}.started'


def unended_logs(sweep: SweepFolder) -> dict[str, Path]:
    """Returns, by job name, Slurm's logs of the tasks that started and have not come to an orderly end."""
    logs = {}
    for name, mark in _marks(sweep):
        with suppress(FileNotFoundError):
            logs[name] = sweep.slurm_dir / f"{mark.read_text().strip()}_0_log.out"
    return logs


def forget_starts(sweep: SweepFolder, names: Set[str]) -> None:
    for name, mark in _marks(sweep):
        if name in names:
            mark.unlink(missing_ok=True)


def _marks(sweep: SweepFolder) -> Iterator[tuple[str, Path]]:
    jobs_of = cache(lambda array: _read_array(sweep.slurm_dir / f"{array}.json"))
    for mark in list(sweep.slurm_dir.glob("distrl-*.*.started")):
        array, _, index = mark.stem.partition(".")
        # The array's list may be gone, or may belong to another array.
        with suppress(FileNotFoundError, ValueError, IndexError):
            yield from ((job, mark) for job in jobs_of(array)[int(index)])


def _read_array(file: Path) -> list[list[str]]:
    try:
        return jobs_by_task(msgspec.json.decode(file.read_bytes(), type=list[str | list[str]]))
    except msgspec.DecodeError as error:
        raise DistrlError(f"{file} is damaged ({error}): delete it once Slurm has none of its jobs") from None


# A busy controller lets calls time out. The pauses are random, so that many tasks do not all return at once.
_retried = partial(
    retry, retry=retry_if_exception_type(SlurmUnreachable), wait=wait_random_exponential(max=30), reraise=True
)


@_retried(stop=stop_after_attempt(3))
def _queued(arrays: Iterable[str]) -> list[str]:
    return _squeue(f"--name={','.join(arrays)}", "--format=%j %K %i %T")


@_retried(stop=stop_after_attempt(40))
def requeue(task: str) -> None:
    """Requeues the task if it is RUNNING. Otherwise it was cancelled, or Slurm is requeueing it already.

    A call that timed out may have been obeyed, so each try asks for the state again.
    """
    if _squeue(f"--jobs={task}", "--format=%T") == ["RUNNING"]:
        _call("scontrol", "requeue", task)


def _squeue(*arguments: str) -> list[str]:
    return _call("squeue", "--noheader", "--array", "--all", *arguments).splitlines()


def _call(*command: str) -> str:
    # A user's default filters would hide jobs, which would then be started twice.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=_ANSWER_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SlurmUnreachable(f"{command[0]} has not answered in {_ANSWER_SECONDS} seconds") from None
    if done.returncode:
        raise SlurmUnreachable(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
