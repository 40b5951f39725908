"""Running an experiment's independent parts on several cores, under one progress bar."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import torch

from distrl.errors import RunFailed
from distrl.system.limits import usable_cores
from distrl.system.terminal import tracked

T = TypeVar("T")


def run_jobs(jobs: Sequence[Callable[[], T]], workers: int | str) -> list[T]:
    """Returns the jobs' results in order. Each seeds itself and has one thread, so `workers` changes none."""
    processes = min(usable_cores() if workers == "auto" else int(workers), len(jobs))
    if processes == 1:
        return [job() for job in tracked(jobs, "jobs")]
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker)
    try:
        futures = [pool.submit(job) for job in jobs]
        for future in tracked(as_completed(futures), "jobs", len(jobs)):
            future.result()  # The first failure ends the experiment.
        return [future.result() for future in futures]
    except BrokenProcessPool:
        raise RunFailed("a worker process was killed. If memory ran out, try workers=1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and without a traceback.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Ends this worker when the main process dies, or it would wait for jobs for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
