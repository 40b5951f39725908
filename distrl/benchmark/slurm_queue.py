"""Which of a sweep's jobs Slurm has.

An array's list of jobs is written, under the array's name, before it is submitted. Slurm is then asked by
name, so a launcher that was killed before it learnt the array's number has lost nothing.
"""

import json
import shutil
import subprocess
import uuid
from pathlib import Path
from typing import NamedTuple

from distrl.benchmark.sweep_folder import SweepFolder
from distrl.errors import DistrlError
from distrl.runs.files import write_atomically


class SlurmUnreachable(DistrlError):
    exit_status = 1


class Task(NamedTuple):
    id: str
    is_running: bool


def new_array(sweep: SweepFolder, jobs: list[str]) -> str:
    """Returns the name to submit it under."""
    name = f"distrl-{uuid.uuid4().hex[:10]}"
    sweep.slurm_dir.mkdir(exist_ok=True)
    write_atomically(sweep.slurm_dir / f"{name}.json", json.dumps(jobs))
    return name


def slurm_tasks(sweep: SweepFolder) -> dict[str, Task]:
    """By job name. A sweep that was copied to a machine without Slurm has none."""
    arrays: dict[str, Path] = {file.stem: file for file in sweep.slurm_dir.glob("distrl-*.json")}
    if not arrays or not shutil.which("squeue"):
        return {}
    rows = [line.split() for line in squeue(f"--name={','.join(arrays)}", "--format=%j %K %i %T")]
    jobs = {name: json.loads(arrays[name].read_bytes()) for name in {row[0] for row in rows}}
    return {
        # submitit submits a single job as itself, not as an array, and so without an index.
        jobs[name][int(index) if index.isdigit() else 0]: Task(task_id, state == "RUNNING")
        for name, index, task_id, state in rows
    }


def squeue(*arguments: str) -> list[str]:
    return call_slurm("squeue", "--noheader", "--array", "--all", *arguments).splitlines()


def call_slurm(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SlurmUnreachable(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
