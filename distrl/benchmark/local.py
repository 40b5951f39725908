"""Running jobs on this machine, each a fresh process, as many at once as fit."""

import os
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from distrl.benchmark import attempt
from distrl.benchmark.claims import add_facts, claim, live_claims
from distrl.benchmark.display import count, printable, say
from distrl.benchmark.jobs import Job
from distrl.benchmark.slots import Slot
from distrl.benchmark.survey import job_status
from distrl.benchmark.sweep_folder import SweepFolder
from distrl.training.signals import StopRequest

if TYPE_CHECKING:
    from distrl.benchmark.plan import Plan

_POLL_SECONDS = 0.2


def taken_slots(claims: list[dict[str, Any]]) -> list[Slot]:
    """Whichever launcher started the jobs. Those on other machines that share the folder take none."""
    return [Slot(**facts["slot"]) for facts in claims if facts["host"] == socket.gethostname()]


class LocalRunner:
    """A job that is running already, because it outlived its launcher, is watched and not started again."""

    def __init__(self, sweep: SweepFolder, plan: "Plan", retries: int) -> None:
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
            claims = live_claims(self._sweep.claims_dir, "job", remove_dead=True)
            taken, claimed = taken_slots(claims), {facts["name"] for facts in claims}
            for job in list(self._waiting):
                if job.name in claimed or job.run.is_locked():
                    continue
                if job_status(self._sweep.path, job.name, job.config.frames).state == "finished":
                    self._waiting.remove(job)
                    self._report("finished", job)
                    continue
                slot = self._plan.machine.find_slot(self._plan.demands[job.name], taken)
                if slot is None or self._stop.is_set():
                    return
                taken.append(slot)
                self._waiting.remove(job)
                try:
                    self._start(job, slot)
                except OSError as error:
                    self._retry_or_give_up(job, str(error))

    def _start(self, job: Job, slot: Slot) -> None:
        environment = {"OMP_NUM_THREADS": str(job.config.threads)}
        if slot.gpu is not None and job.config.device == "cuda":  # With cuda:N the user has chosen.
            environment["CUDA_VISIBLE_DEVICES"] = slot.gpu
        facts = {"name": job.name, "host": socket.gethostname(), "slot": slot._asdict()}
        with claim(self._sweep.claims_dir, "job", **facts) as file:
            process = attempt.start(job.run.path, job.overrides(), environment, inherit=[file.fileno()])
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
        say(f"{outcome:<9} {job.name} ({len(self._waiting) + len(self._running):,} to go)")

    def _save_and_stop(self) -> None:
        # Not SIGINT: a job that has had the terminal's Ctrl-C too would take a second as "abandon the save".
        for process in self._running:
            process.terminate()
        watched = self._watched_claims()
        for facts in watched:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(facts["pid"], signal.SIGTERM)
        if saving := len(self._running) + len(watched):
            say(f"Saving {count(saving, 'running job')}. Ctrl-C again abandons the saves.")
        for process in self._running:
            process.wait()
        while self._watched_claims():
            time.sleep(_POLL_SECONDS)

    def _watched_claims(self) -> list[dict[str, Any]]:
        """A live claim means that its process is alive, so the id is not some later process's."""
        names = {job.name for job in self._waiting}
        return [
            facts
            for facts in live_claims(self._sweep.claims_dir, "job")
            if facts["name"] in names and facts["host"] == socket.gethostname() and "pid" in facts
        ]
