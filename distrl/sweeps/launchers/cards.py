"""How a job reaches its GPU: through the sweep's MPS daemon, through someone else's, or on its own."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from distrl.errors import DistrlError, notice
from distrl.sweeps.display import printable
from distrl.sweeps.launchers import mps
from distrl.system.limits import Gpu, visible_gpus

TAKING_TURNS = "the jobs take turns on their GPU, which on an H100 left 16 jobs a quarter of their speed"


class Access(NamedTuple):
    environment: dict[str, str]
    is_client: bool = False  # It runs under MPS.
    daemon: mps.Daemon | None = None  # It is None under a daemon that is not the sweep's.


class Cards:
    """Each card has its own daemon, since a daemon that has met a fault takes no new client on any card."""

    def __init__(self) -> None:
        self._daemons: dict[str, mps.Daemon] = {}
        self._without_mps: set[str] = set()

    def apart(self, gpu: str) -> Access:
        """Keeps a job out of MPS, so that it takes turns with the others and shares no fault with them."""
        if self._has_foreign_daemon:
            with suppress(DistrlError):
                return Access({"CUDA_VISIBLE_DEVICES": _card(gpu).uuid, mps.PIPE_VARIABLE: os.devnull})
        return Access({"CUDA_VISIBLE_DEVICES": gpu})

    def together(self, gpu: str, is_shared: bool, in_use: Iterable[str]) -> Access:
        """Puts a job under MPS if it can. The card's other jobs use the daemons in the folders `in_use`."""
        if self._has_foreign_daemon:
            return Access({"CUDA_VISIBLE_DEVICES": gpu}, is_client=True)
        if (is_shared or gpu in self._daemons) and gpu not in self._without_mps:
            try:
                daemon = self._daemons[gpu] = self._live_daemon(gpu, in_use)
                return Access(daemon.environment, True, daemon)
            except (DistrlError, OSError) as error:
                if not self._without_mps:
                    notice(printable(f"NVIDIA's MPS cannot be used ({error}), so {TAKING_TURNS}"))
                self._without_mps.add(gpu)
        return self.apart(gpu)

    def close(self) -> None:
        while self._daemons:
            self._daemons.popitem()[1].release()

    @cached_property
    def _has_foreign_daemon(self) -> bool:
        return mps.is_running({})

    def _live_daemon(self, gpu: str, in_use: Iterable[str]) -> mps.Daemon:
        if daemon := self._daemons.pop(gpu, None):
            if mps.is_running(daemon.environment):
                return daemon
            daemon.release()
        if not (card := _card(gpu)).isolates_clients:
            raise DistrlError("on a card this old, one job could overwrite another's memory")
        for folder in in_use:
            if mps.is_running({mps.PIPE_VARIABLE: folder}):
                return mps.Daemon(folder, card.uuid)
        return mps.Daemon.start(card.uuid)


def _card(gpu: str) -> Gpu:
    for card in visible_gpus():
        if card.id == gpu:
            return card
    raise DistrlError(f"PyTorch does not see GPU {gpu}")
