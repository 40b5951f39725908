"""Running jobs on this machine, each a fresh process, as many at once as fit."""

import os
import signal
import socket
import time
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import closing, suppress
from itertools import tee
from pathlib import Path
from typing import IO, Any

from distrl.errors import say
from distrl.scores.wording import count
from distrl.stored.sweep_folder import SweepFolder
from distrl.sweeps.display import printable
from distrl.sweeps.launchers.pool import POLL_SECONDS, Ending, Pool
from distrl.sweeps.launchers.reservations import live_reservations, reserve
from distrl.sweeps.planning.jobs import Job
from distrl.sweeps.planning.plan import Plan
from distrl.sweeps.planning.slots import Slot
from distrl.sweeps.request.options import LocalOptions
from distrl.system.signals import StopRequest


def taken_slots(reservations: list[dict[str, Any]]) -> list[Slot]:
    """Returns the slots of this machine's running jobs, whichever launcher started them."""
    return [Slot(**facts["slot"]) for facts in _on_this_host(reservations)]


def _on_this_host(reservations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [facts for facts in reservations if facts["host"] == socket.gethostname()]


class LocalRunner:
    """A job that is running already, because it outlived its launcher, is watched and not started again."""

    def __init__(self, sweep: SweepFolder, plan: Plan, options: LocalOptions) -> None:
        self._sweep = sweep
        self._plan = plan
        self._jobs = {Path(str(job.config.run_dir)): job for job in plan.jobs}
        self._waiting = list(plan.jobs)
        # A job's slot is kept until its end is dealt with, or its cores might be gone when it is retried.
        self._reservations: dict[str, IO[str]] = {}
        self._stop = StopRequest()
        self._pool = Pool(options.retries, options.mps, self._stop)

    def run(self) -> int | None:
        """Returns when every job has finished or failed, or with the signal that stopped them."""
        with self._stop, closing(self._pool):
            try:
                while (self._waiting or self._pool) and not self._stop.is_set():
                    self._start_what_fits()
                    time.sleep(POLL_SECONDS)
                    for ending in self._pool.endings():
                        self._follow(ending)
            finally:
                self._save_and_stop()
        return self._stop.signal

    def _start_what_fits(self) -> None:
        assert self._plan.machine is not None
        with self._sweep.locked():
            reservations = live_reservations(self._sweep, "job", remove_dead=True)
            taken = taken_slots(reservations)
            jobs, asking = tee(self._free_jobs({facts["name"] for facts in reservations}))
            shares = self._plan.machine.share((job.config for job in asking), taken)
            on_card = Counter(slot.gpu for slot in (*taken, *(slot for _, slot in shares)))
            for (config, slot), job in zip(shares, jobs, strict=False):
                if not self._pool.is_open():
                    return
                self._waiting.remove(job)
                try:
                    self._start(job._replace(config=config), slot, on_card[slot.gpu] > 1, reservations)
                except OSError as error:
                    self._follow(self._pool.failure(Path(str(config.run_dir)), str(error)))

    def _free_jobs(self, reserved: Set[str]) -> Iterator[Job]:
        for job in list(self._waiting):
            if job.name in reserved or job.run.is_locked():
                continue
            if job.is_done():
                self._waiting.remove(job)
                self._report("finished", job)
            else:
                yield job

    def _start(self, job: Job, slot: Slot, is_shared: bool, reservations: list[dict[str, Any]]) -> None:
        neighbours = [facts for facts in _on_this_host(reservations) if facts["slot"]["gpu"] == slot.gpu]
        daemons = [facts["mps"] for facts in neighbours if facts.get("mps")]
        own = {"name": job.name, "host": socket.gethostname(), "slot": slot._asdict()}
        file = self._reservations[job.name] = reserve(self._sweep, "job", **own)
        self._pool.start(job.as_dict(), slot.gpu, is_shared, daemons, file)
        say(f"started   {job.name}" + (f" on GPU {slot.gpu}" if slot.gpu else ""))

    def _follow(self, ending: Ending) -> None:
        job = self._jobs[ending.run_dir]
        if file := self._reservations.pop(job.name, None):
            file.close()
        if ending.outcome == "again":
            self._waiting.insert(0, job)
            say(f"retrying  {job.name}: {printable(ending.reason)}")
        elif ending.outcome != "stopped":
            self._report(ending.outcome, job)

    def _report(self, outcome: str, job: Job) -> None:
        outcome = "paused" if outcome == "finished" and job.until else outcome
        say(f"{outcome:<9} {job.name} ({len(self._waiting) + len(self._pool):,} to go)")

    def _save_and_stop(self) -> None:
        for file in self._reservations.values():
            file.close()
        self._pool.save_and_stop()
        watched = self._watched_reservations()
        for facts in watched:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(facts["pid"], signal.SIGTERM)
        if saving := len(self._pool) + len(watched):
            say(f"Saving {count(saving, 'running job')}. Ctrl-C again abandons the checkpoints.")
        self._pool.wait()
        while self._watched_reservations():
            time.sleep(POLL_SECONDS)

    def _watched_reservations(self) -> list[dict[str, Any]]:
        """Returns the reservations of this machine's watched jobs. Their pids are live, so safe to signal."""
        names = {job.name for job in self._waiting}
        reservations = _on_this_host(live_reservations(self._sweep, "job"))
        return [facts for facts in reservations if facts["name"] in names and "pid" in facts]
