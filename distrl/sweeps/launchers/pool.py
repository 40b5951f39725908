"""The jobs that a launcher or a Slurm task is running, and what follows when one ends.

Under MPS, one job's fault on the GPU ends every job on that card, and nothing says whose it was. So none of
them spends a retry. A job that meets a second fault runs apart from MPS for a time, where a fault is its
own and counts as a failure. That time doubles with each fault, so even a rare cause is caught in the end.
"""

import math
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from distrl.sweeps.launchers import attempt
from distrl.sweeps.launchers.cards import Access, Cards
from distrl.sweeps.launchers.reservations import add_facts
from distrl.system.limits import MOST_MPS_CLIENTS
from distrl.system.signals import StopRequest

POLL_SECONDS = 0.2
_RECOVERY_SECONDS = 30  # MPS refuses new jobs until all those that a fault has hit are gone.
_FIRST_SECONDS_APART = 600


class Ending(NamedTuple):
    run_dir: Path
    outcome: Literal["finished", "again", "failed", "stopped"]
    reason: str = ""


@dataclass
class _Running:
    process: subprocess.Popen[bytes]
    gpu: str | None
    is_client: bool
    apart_until: float
    is_rejoining: bool = False


class Pool:
    """It stops a job only with SIGTERM: a client that is killed can leave MPS hung for the others."""

    def __init__(self, retries: int, uses_mps: bool, stop: StopRequest) -> None:
        self._retries = retries
        self._uses_mps = uses_mps
        self._stop = stop
        self._cards = Cards()
        self._running: dict[Path, _Running] = {}
        self._failures: Counter[Path] = Counter()
        self._faults: Counter[Path] = Counter()
        self._suspects: set[Path] = set()
        self._recovered_at = -math.inf

    def __len__(self) -> int:
        return len(self._running)

    def is_open(self) -> bool:
        return not self._stop.is_set() and time.monotonic() >= self._recovered_at

    def start(
        self,
        config: Mapping[str, Any],
        gpu: str | None,
        is_shared: bool,
        daemons: Iterable[str] = (),
        reservation: IO[str] | None = None,
    ) -> None:
        """Starts a job. `daemons` has the folders of the MPS daemons that other jobs on its card use."""
        run_dir, apart_until = Path(config["run_dir"]), math.inf
        clients = sum(one.is_client for one in self._running.values() if one.gpu == gpu)
        if not gpu:
            access = Access({})
        elif run_dir in self._suspects:
            access = self._cards.apart(gpu)
            apart_until = time.monotonic() + _FIRST_SECONDS_APART * 2 ** (self._faults[run_dir] - 2)
        elif self._uses_mps and clients < MOST_MPS_CLIENTS:
            access = self._cards.together(gpu, is_shared, daemons)
        else:
            access = self._cards.apart(gpu)
        locks = [access.daemon.lock] if access.daemon else []
        locks += [reservation.fileno()] if reservation else []
        process = attempt.start(config, access.environment, locks)
        self._running[run_dir] = _Running(process, gpu, access.is_client, apart_until)
        if reservation:
            with suppress(OSError):
                add_facts(reservation, pid=process.pid, mps=access.daemon and access.daemon.folder)

    def endings(self) -> Iterator[Ending]:
        """Yields what has become of each job that has ended since the last call."""
        for run_dir, running in list(self._running.items()):
            if running.process.poll() is not None:
                yield self._ending(run_dir, self._running.pop(run_dir))
            elif time.monotonic() > running.apart_until and not running.is_rejoining:
                running.is_rejoining = True
                running.process.terminate()

    def failure(self, run_dir: Path, reason: str) -> Ending:
        """Spends one of the job's retries, or records the reason if it has none left."""
        self._failures[run_dir] += 1
        if self._failures[run_dir] <= self._retries:
            return Ending(run_dir, "again", reason)
        attempt.record_failure(run_dir, reason)
        return Ending(run_dir, "failed", reason)

    def save_and_stop(self) -> None:
        # This is not SIGINT: a job that also had the terminal's Ctrl-C would abandon its checkpoint.
        for running in self._running.values():
            running.process.terminate()

    def wait(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        for running in self._running.values():
            while running.process.poll() is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)

    def close(self) -> None:
        self._cards.close()

    def _ending(self, run_dir: Path, running: _Running) -> Ending:
        if (status := running.process.returncode) == 0:
            return Ending(run_dir, "finished")
        if self._stop.is_set():
            return Ending(run_dir, "stopped")
        reason = attempt.explain_exit(run_dir, status)
        if (running.is_client or run_dir in self._suspects) and attempt.met_gpu_fault(run_dir):
            self._faults[run_dir] += 1
            if self._faults[run_dir] > 1:
                self._suspects.add(run_dir)
            if running.is_client:
                self._recovered_at = time.monotonic() + _RECOVERY_SECONDS
                how = "apart from MPS for a while" if run_dir in self._suspects else "and spends no retry"
                return Ending(run_dir, "again", f"some job on its GPU caused a fault, so it resumes {how}")
        elif running.is_rejoining:
            self._suspects.remove(run_dir)
            return Ending(run_dir, "again", "it met no fault on its own, so it resumes under MPS")
        return self.failure(run_dir, reason)
