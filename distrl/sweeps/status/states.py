"""Where each job stands, from its files, the live reservations and Slurm."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from distrl.errors import DistrlError, notice
from distrl.scores.references.ranges import ReferenceRange, reference_range
from distrl.stored import Record, RunFolder
from distrl.stored.run_folder import folders_below
from distrl.stored.sweep_folder import INDEX_FILE, SweepFolder, has_finished
from distrl.sweeps.launchers.attempt import LOG_FILE, read_failure
from distrl.sweeps.launchers.reservations import live_reservations
from distrl.sweeps.launchers.slurm_queue import SlurmUnreachable, Task, slurm_tasks, unended_logs

State = Literal["queued", "running", "stopped", "failed", "pruned", "finished"]
ENDED = ("pruned", "finished")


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
    reference: ReferenceRange | None = None  # Its latest score is compared with this range.

    @property
    def goes_on(self) -> bool:
        return self.attended or self.state == "running"


class Activity(NamedTuple):
    """Names the jobs that a process is working on, and those that a launcher or Slurm will see through."""

    running: Set[str] = frozenset()
    attended: Set[str] = frozenset()
    died: Mapping[str, Path] = {}  # Slurm's log, for each job whose task it has lost.


_NO_ACTIVITY = Activity()


def read_statuses(root: Path) -> list[JobStatus]:
    """Returns the status of every job in `root`, named by its path there."""
    if not root.is_dir():
        raise DistrlError(f"{root} is not a folder")
    root = root.resolve()
    statuses: dict[Path, JobStatus] = {}
    places: dict[Path, int] = {}  # Those of named variants, in their experiment's file.
    for found in _find_sweeps_and_runs(root):
        if isinstance(found, SweepFolder):
            statuses |= {found.path / status.name: status for status in _sweep_statuses(found)}
            with suppress(DistrlError):
                places |= {found.path / name: place for place, name in enumerate(found.read_index().labels)}
        elif found.path not in statuses:
            statuses[found.path] = job_status(found.path.parent, found.path.name)
    inside = [path for path in statuses if path.is_relative_to(root)]
    if not inside:
        raise DistrlError(f"{root} holds no runs and no sweep")
    inside.sort(key=lambda path: _order(path, places))
    return [
        replace(
            statuses[path],
            name=root.name if path == root else str(path.relative_to(root)),
            reference=None if statuses[path].eval_return is None else reference_range(RunFolder(path)),
        )
        for path in inside
    ]


def _order(job: Path, places: Mapping[Path, int]) -> tuple[str, int, str]:
    variant = job.parent.parent
    return (f"{variant.parent}/", places[variant], str(job)) if variant in places else (str(job), 0, "")


def sweep_activity(sweep: SweepFolder, tasks: Mapping[str, Task] | None) -> Activity:
    """Finds the sweep's active jobs. If Slurm has not answered, `tasks` is None and none counts as dead."""
    unended = {} if tasks is None else unended_logs(sweep)
    tasks = tasks or {}
    reserved = {facts["name"] for facts in live_reservations(sweep, "job")}
    queued = {name for facts in live_reservations(sweep, "queue") for name in facts["names"]}
    on_nodes = {name for name, task in tasks.items() if task.is_running}
    died = {name: log for name, log in unended.items() if name not in tasks}
    return Activity(reserved | on_nodes, queued | tasks.keys(), died)


def job_status(root: Path, name: str, frames: int = 0, activity: Activity = _NO_ACTIVITY) -> JobStatus:
    """Returns a job's status. `frames` is the sweep's budget for it; a lone run has only its own."""
    run = RunFolder(root / name)
    failure, record = read_failure(run.path), None
    is_active = name in activity.running and not failure  # A Slurm task outlives one of its jobs that fails.
    try:
        record = run.read_record() if run.holds_run() else None
    except DistrlError as error:
        failure = failure or (None if name in activity.attended else str(error))

    log = run.path / LOG_FILE
    state: State
    if record and has_finished(run, frames):
        state = "finished"
    elif is_active or (record and record.status == "running" and run.is_locked()):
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
        state = "pruned" if record.status == "pruned" else "stopped"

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
        seconds_left=0 if state in ENDED else round((total - record.frames) / speed) if speed else None,
        error=failure if state == "failed" else None,
        log=str(log) if log.exists() else None,
        attended=name in activity.attended
        and (state in ("queued", "running") or (state == "failed" and name in activity.running)),
    )


def _sweep_statuses(sweep: SweepFolder) -> list[JobStatus]:
    try:
        budgets = sweep.read_index().frames
    except DistrlError as error:  # Its runs are still shown, as lone ones.
        notice(str(error))
        return []
    try:
        tasks = slurm_tasks(sweep)
    except SlurmUnreachable as error:
        notice(f"jobs that wait in Slurm may be shown as stopped, because {error}")
        tasks = None
    activity = sweep_activity(sweep, tasks)
    return [job_status(sweep.path, name, frames, activity) for name, frames in budgets.items()]


def _find_sweeps_and_runs(root: Path) -> Iterator[SweepFolder | RunFolder]:
    """Yields the sweeps and runs at or below `root`, and the sweep that `root` is a part of."""
    yield from (SweepFolder(parent) for parent in root.parents[:3] if (parent / INDEX_FILE).is_file())
    for folder in folders_below(root):
        if (folder / INDEX_FILE).is_file():
            yield SweepFolder(folder)
        if RunFolder(folder).holds_run():
            yield RunFolder(folder)
