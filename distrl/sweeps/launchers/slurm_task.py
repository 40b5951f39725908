"""What runs on a Slurm node: a task's jobs, side by side. They are saved and requeued when Slurm signals."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from distrl.errors import RunFailed
from distrl.sweeps.launchers.attempt import record_failure
from distrl.sweeps.launchers.pool import POLL_SECONDS, Pool
from distrl.sweeps.launchers.slurm_queue import requeue
from distrl.system.signals import StopRequest

_GRACE_SECONDS = 2
_MOST_REQUEUES = 1000  # Ends a job whose time limit is too short for it ever to advance.


def run_task(configs: list[dict[str, Any]], retries: int, start_mark: Path, mps: bool = True) -> None:
    """Runs a task's jobs. Queued tasks outlast an upgrade, so its name and plain arguments must stay."""
    # This replaces submitit's handlers, which requeue without waiting for a checkpoint.
    with StopRequest() as stop:
        with closing(Pool(retries, mps, stop)) as pool:
            outcomes = _see_through(configs, pool, stop)
        stopped = [run_dir for run_dir, outcome in outcomes.items() if outcome not in ("finished", "failed")]
        if stopped and int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= _MOST_REQUEUES:
            for run_dir in stopped:
                record_failure(run_dir, f"requeued {_MOST_REQUEUES:,} times: raise launcher.time_minutes")
        elif stopped or "failed" not in outcomes.values():
            start_mark.unlink(missing_ok=True)  # The jobs are saved, even if Slurm never answers.
            if stopped:
                requeue(_own_id())
            return
    raise RunFailed("a job failed: its folder has the reason")  # That takes precedence over the mark.


def _see_through(configs: list[dict[str, Any]], pool: Pool, stop: StopRequest) -> dict[Path, str]:
    """Returns each job's last outcome, by its folder."""
    cards = list(_cards(configs))
    jobs = {Path(config["run_dir"]): (config, card) for config, card in zip(configs, cards, strict=True)}
    outcomes, on_card = dict.fromkeys(jobs, "again"), Counter(cards)
    while (pool or "again" in outcomes.values()) and not stop.is_set():
        for run_dir, (config, card) in jobs.items():
            if outcomes[run_dir] == "again" and pool.is_open():
                try:
                    pool.start(config, card, is_shared=on_card[card] > 1)
                    outcomes[run_dir] = "running"
                except OSError as error:
                    outcomes[run_dir] = pool.failure(run_dir, str(error)).outcome
        time.sleep(POLL_SECONDS)
        outcomes |= {ending.run_dir: ending.outcome for ending in pool.endings()}
    # Not every cluster signals a task's children. Where one has, a second signal just after a checkpoint
    # would end the job before it has said that it saved.
    pool.wait(_GRACE_SECONDS)
    pool.save_and_stop()
    pool.wait()
    return outcomes | {ending.run_dir: ending.outcome for ending in pool.endings()}


def _cards(configs: list[dict[str, Any]]) -> Iterator[str | None]:
    """Yields each job's GPU: the one that its device names, or else the task's in turn."""
    visible = dict(enumerate(os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")))
    for turn, config in enumerate(configs):
        kind, _, index = config["device"].partition(":")
        yield None if kind == "cpu" else visible.get(int(index or turn % len(visible)))


def _own_id() -> str:
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    # An array's last task has the array's own number, which alone would name every task.
    return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]
