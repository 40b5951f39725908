"""Turning a signal into a request to save and stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, Self

# Slurm warns of pre-emption and time limits with the last two.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# One interrupt can arrive twice: `timeout` signals its child and then the child's group.
_ECHO_SECONDS = 0.2


@contextmanager
def before_dying(prepare: Callable[[], object]) -> Iterator[None]:
    """Calls `prepare` when a stop signal is about to end the process, and then lets it do so."""

    def handle(number: int, frame: FrameType | None) -> None:
        with suppress(Exception):
            prepare()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    deadly = [number for number in STOP_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in deadly:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in deadly:
            signal.signal(number, signal.SIG_DFL)


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._signalled_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
                if not under_nohup:
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def is_set(self) -> bool:
        return self.signal is not None

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.is_set():
            self._signalled_at, self.signal = time.monotonic(), number
        elif number == signal.SIGINT and time.monotonic() - self._signalled_at > _ECHO_SECONDS:
            raise KeyboardInterrupt  # A checkpoint can be abandoned anywhere: its manifest is written last.
