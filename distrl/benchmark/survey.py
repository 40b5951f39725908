"""Where each job stands, from its files, the live claims and Slurm. Imports neither torch nor Hydra."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from distrl.benchmark.attempt import LOG_FILE, read_failure
from distrl.benchmark.claims import live_claims
from distrl.benchmark.slurm_queue import Task, unended_logs
from distrl.benchmark.sweep_folder import MANIFEST_FILE, SweepFolder
from distrl.errors import DistrlError
from distrl.runs import Record, RunFolder
from distrl.runs.folder import RECORD_FILE, folders_below

State = Literal["queued", "running", "stopped", "failed", "finished"]


@dataclass
class JobStatus:
    name: str
    state: State
    frames: int
    total_frames: int
    frames_per_second: float | None = None
    eval_return: float | None = None
    seconds_left: float | None = None
    error: str | None = None
    log: str | None = None
    attended: bool = False  # A live launcher, or Slurm, will see it through.

    @property
    def goes_on(self) -> bool:
        return self.attended or self.state == "running"


class Activity(NamedTuple):
    """The names of the jobs that a process is working on, and of those that a launcher or Slurm has."""

    running: Set[str] = frozenset()
    attended: Set[str] = frozenset()
    died: Mapping[str, Path] = {}  # Slurm's log, for each job whose task it has lost.


_NO_ACTIVITY = Activity()


def sweep_activity(sweep: SweepFolder, slurm_tasks: Mapping[str, Task] | None) -> Activity:
    """`slurm_tasks` is None if Slurm has not said, and then no task is known to have died."""
    unended = {} if slurm_tasks is None else unended_logs(sweep)
    slurm_tasks = slurm_tasks or {}
    claimed = {claim["name"] for claim in live_claims(sweep.claims_dir, "job")}
    queued = {name for claim in live_claims(sweep.claims_dir, "queue") for name in claim["names"]}
    on_nodes = {name for name, task in slurm_tasks.items() if task.is_running}
    died = {name: log for name, log in unended.items() if name not in slurm_tasks}
    return Activity(claimed | on_nodes, queued | slurm_tasks.keys(), died)


def job_status(root: Path, name: str, frames: int = 0, activity: Activity = _NO_ACTIVITY) -> JobStatus:
    """`frames` is the sweep's budget for the job. A lone run has only its own."""
    run = RunFolder(root / name)
    failure, record = read_failure(run.path), None
    try:
        record = _read_record(run)
    except DistrlError as error:
        failure = failure or (None if name in activity.attended else str(error))

    log = run.path / LOG_FILE
    state: State
    if record and record.status == "finished" and record.frames >= frames:
        state = "finished"
    elif name in activity.running or (record and record.status == "running" and run.is_locked()):
        state = "running"
    elif failure:
        state = "failed"
    elif name in activity.died:
        state, failure, log = "failed", "its Slurm task died", activity.died[name]
    elif name in activity.attended or record is None:
        state = "queued"
    elif record.status == "failed":
        state, failure = "failed", record.error
    else:
        state = "stopped"

    record = record or Record()
    total = record.total_frames if state == "finished" else max(record.total_frames, frames)
    speed = record.frames_per_second
    return JobStatus(
        name=name,
        state=state,
        frames=record.frames,
        total_frames=total,
        frames_per_second=speed,
        eval_return=record.eval_return,
        seconds_left=0 if state == "finished" else round((total - record.frames) / speed) if speed else None,
        error=failure if state == "failed" else None,
        log=str(log) if log.exists() else None,
        attended=name in activity.attended and state in ("queued", "running"),
    )


def find_sweeps_and_runs(root: Path) -> Iterator[SweepFolder | RunFolder]:
    """Those at or below `root`, and the sweep that `root` is a part of."""
    yield from (SweepFolder(parent) for parent in root.parents[:3] if (parent / MANIFEST_FILE).is_file())
    for folder in folders_below(root):
        if (folder / MANIFEST_FILE).is_file():
            yield SweepFolder(folder)
        if RunFolder(folder).holds_run():
            yield RunFolder(folder)


def _read_record(run: RunFolder) -> Record | None:
    if not run.holds_run():
        return None
    record = run.read_record()
    numbers = (record.frames, record.total_frames, record.frames_per_second or 0, record.eval_return or 0)
    if not all(isinstance(number, int | float) for number in numbers):
        raise DistrlError(f"{run.path / RECORD_FILE} is damaged: it has text where a number belongs")
    return record
