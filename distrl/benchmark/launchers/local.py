"""Running jobs on this machine, each a fresh process, as many at once as fit."""

import os
import signal
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import tee
from typing import Any

from distrl.benchmark.display import printable
from distrl.benchmark.launchers import attempt
from distrl.benchmark.launchers.reservations import add_facts, live_reservations, reserve
from distrl.benchmark.planning.jobs import Job
from distrl.benchmark.planning.plan import Plan
from distrl.benchmark.planning.slots import Slot
from distrl.configs.schema import Config
from distrl.errors import say
from distrl.runs.sweep import SweepFolder
from distrl.scores.wording import count
from distrl.training.signals import StopRequest

_POLL_SECONDS = 0.2


def taken_slots(reservations: list[dict[str, Any]]) -> list[Slot]:
    """Returns the slots of this machine's running jobs, whichever launcher started them."""
    return [Slot(**facts["slot"]) for facts in reservations if facts["host"] == socket.gethostname()]


class LocalRunner:
    """A job that is running already, because it outlived its launcher, is watched and not started again."""

    def __init__(self, sweep: SweepFolder, plan: Plan, retries: int) -> None:
        self._sweep = sweep
        self._plan = plan
        self._retries = retries
        self._waiting = list(plan.jobs)
        self._running: dict[subprocess.Popen[bytes], Job] = {}
        self._failures: Counter[str] = Counter()
        self._stop = StopRequest()

    def run(self) -> int | None:
        """Returns when every job has finished or failed, or with the signal that stopped them."""
        with self._stop:
            try:
                while (self._waiting or self._running) and not self._stop.is_set():
                    self._start_what_fits()
                    time.sleep(_POLL_SECONDS)
                    self._collect_ended()
            finally:
                self._save_and_stop()
        return self._stop.signal

    def _start_what_fits(self) -> None:
        assert self._plan.machine is not None
        with self._sweep.locked():
            reservations = live_reservations(self._sweep, "job", remove_dead=True)
            jobs, asking = tee(self._free_jobs({facts["name"] for facts in reservations}))
            shares = self._plan.machine.share((job.config for job in asking), taken_slots(reservations))
            for (config, slot), job in zip(shares, jobs, strict=False):
                if self._stop.is_set():
                    return
                self._waiting.remove(job)
                try:
                    self._start(job, config, slot)
                except OSError as error:
                    self._retry_or_give_up(job, str(error))

    def _free_jobs(self, reserved: Set[str]) -> Iterator[Job]:
        for job in list(self._waiting):
            if job.name in reserved or job.run.is_locked():
                continue
            if job.is_done():
                self._waiting.remove(job)
                self._report("finished", job)
            else:
                yield job

    def _start(self, job: Job, config: Config, slot: Slot) -> None:
        facts = {"name": job.name, "host": socket.gethostname(), "slot": slot._asdict()}
        with reserve(self._sweep, "job", **facts) as file:
            process = attempt.start(job._replace(config=config).as_dict(), slot.gpu, inherit=[file.fileno()])
            self._running[process] = job
            with suppress(OSError):
                add_facts(file, pid=process.pid)
        say(f"started   {job.name}" + (f" on GPU {slot.gpu}" if slot.gpu else ""))

    def _collect_ended(self) -> None:
        for process in [process for process in self._running if process.poll() is not None]:
            job = self._running.pop(process)
            if process.returncode == 0:
                self._report("finished", job)
            elif not self._stop.is_set():
                self._retry_or_give_up(job, attempt.explain_exit(job.run.path, process.returncode))

    def _retry_or_give_up(self, job: Job, reason: str) -> None:
        self._failures[job.name] += 1
        if self._failures[job.name] <= self._retries:
            self._waiting.insert(0, job)
            say(f"retrying  {job.name}: {printable(reason)}")
        else:
            attempt.record_failure(job.run.path, reason)
            self._report("failed", job)

    def _report(self, outcome: str, job: Job) -> None:
        outcome = "paused" if outcome == "finished" and job.until else outcome
        say(f"{outcome:<9} {job.name} ({len(self._waiting) + len(self._running):,} to go)")

    def _save_and_stop(self) -> None:
        # This is not SIGINT: a job that also had the terminal's Ctrl-C would abandon its checkpoint.
        for process in self._running:
            process.terminate()
        watched = self._watched_reservations()
        for facts in watched:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(facts["pid"], signal.SIGTERM)
        if saving := len(self._running) + len(watched):
            say(f"Saving {count(saving, 'running job')}. Ctrl-C again abandons the checkpoints.")
        for process in self._running:
            process.wait()
        while self._watched_reservations():
            time.sleep(_POLL_SECONDS)

    def _watched_reservations(self) -> list[dict[str, Any]]:
        """Returns the reservations of this machine's watched jobs. Their pids are live, so safe to signal."""
        names = {job.name for job in self._waiting}
        return [
            facts
            for facts in live_reservations(self._sweep, "job")
            if facts["name"] in names and facts["host"] == socket.gethostname() and "pid" in facts
        ]
