"""A worker process: reads (solver, rows) from standard input and writes the particles to standard output."""

import os
import pickle
import signal
import sys
from contextlib import suppress


def main() -> None:
    # Slurm signals every process of a job. The trainer needs its workers until it has saved.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    sys.stdout = sys.stderr  # A solver that prints must not write into the replies.
    # The pipe closes however the trainer ends, so no worker outlives it.
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            solver, rows = pickle.load(requests)
            pickle.dump(solver(rows), replies)
            replies.flush()


if __name__ == "__main__":
    main()
