"""A worker process, which calls each function that it is sent and returns the results in order.

It is a plain subprocess because `multiprocessing` would import the user's script again, torch included, and
its workers can outlive a killed parent.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

DEATH = (EOFError, pickle.UnpicklingError)  # Reading from a process that has ended raises one of these.


class Worker:
    def __init__(self) -> None:
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "distrl.system.workers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # Ctrl-C goes to the trainer alone, even while a worker is starting.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` finds out that the worker is dead.
            self._requests.write(pickle.dumps((function, arguments)))
            self._requests.flush()

    def receive(self) -> Any:
        return pickle.load(self._replies)

    def close(self) -> int:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        return self._process.wait()


def _serve() -> None:
    # Slurm signals every process of a job. The trainer needs its workers until it has saved.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    sys.stdout = sys.stderr  # A function that prints must not write into the replies.
    # The pipe closes however the trainer ends, so no worker outlives it.
    with suppress(*DEATH):
        while True:
            function, arguments = pickle.load(requests)
            pickle.dump(function(*arguments), replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
