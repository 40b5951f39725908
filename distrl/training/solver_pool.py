"""Persistent worker processes that solve one block of rows while the learner works on another."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from distrl.errors import RunFailed, notice
from distrl.maths.scipy_solver import Array, Solver
from distrl.system.workers import DEATH, Worker

_ATTEMPTS = 5
_WATCH_SECONDS = 60


class SolverPool:
    """Rows are solved independently, so the answers are the same for any number of workers."""

    def __init__(self, solver: Solver, workers: int) -> None:
        self._solver = solver
        self._workers = [Worker() for _ in range(workers)]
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
            with suppress(*DEATH):
                return self._workers[index].receive()
            status = self._workers[index].close()
            self._workers[index] = Worker()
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
