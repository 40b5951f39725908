"""Persistent worker processes that solve one block of rows while the learner works on another.

They are plain subprocesses because `multiprocessing` would import the user's script again, torch included,
and its workers can outlive a killed parent.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from distrl.errors import RunFailed, notice
from distrl.imputation.solver import Array, Solver

_ATTEMPTS = 5
_WATCH_SECONDS = 60


class SolverPool:
    """Rows are solved independently, so the answers are the same for any number of workers."""

    def __init__(self, solver: Solver, workers: int) -> None:
        self._solver = solver
        self._workers = [_Worker() for _ in range(workers)]
        self._shares: list[Array] = []
        self._watch = _WaitWatch(workers)

    def submit(self, rows: Array) -> None:
        """Starts on `rows` [R, K]. Each block is collected before the next is submitted."""
        self._shares = np.array_split(rows, max(len(self._workers), 1))
        for worker, share in zip(self._workers, self._shares, strict=False):
            worker.send(self._solver, share)

    def collect(self) -> Array:
        with self._watch.waiting():
            if not self._workers:
                return self._solver(self._shares[0])
            return np.concatenate([self._collect_share(index) for index in range(len(self._workers))])

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _collect_share(self, index: int) -> Array:
        for _ in range(_ATTEMPTS):
            with suppress(EOFError, pickle.UnpicklingError):
                return self._workers[index].receive()
            status = self._workers[index].close()
            self._workers[index] = _Worker()
            self._workers[index].send(self._solver, self._shares[index])
        raise RunFailed(
            f"an imputation worker died {_ATTEMPTS} times on the same rows (exit status {status})"
        )


class _WaitWatch:
    """Warns the user, once, if a minute of the run goes mostly on waiting for SciPy."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._since: float | None = None
        self._waited = 0.0
        self._has_spoken = False

    @contextmanager
    def waiting(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        now = time.monotonic()
        if self._since is None:  # The first wait is for the workers to start.
            self._since = now
            return
        self._waited += now - started
        if now - self._since < _WATCH_SECONDS:
            return
        share, self._since, self._waited = self._waited / (now - self._since), now, 0.0
        if share > 0.5 and not self._has_spoken:
            self._has_spoken = True
            notice(
                f"this run spends {share:.0%} of its time waiting for SciPy. With more cores, raise "
                f"imputation.workers (now {self._workers}). A new run with imputation=closed_form needs none"
            )


class _Worker:
    def __init__(self) -> None:
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "distrl.imputation.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # Ctrl-C goes to the trainer alone, even while a worker is starting.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def send(self, solver: Solver, rows: Array) -> None:
        with suppress(BrokenPipeError):  # `receive` finds out that the worker is dead.
            self._requests.write(pickle.dumps((solver, rows)))
            self._requests.flush()

    def receive(self) -> Array:
        return pickle.load(self._replies)

    def close(self) -> int:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        return self._process.wait()
