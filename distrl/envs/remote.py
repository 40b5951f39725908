"""Variations of an Atari game in worker processes, since a plain emulator holds Python's lock as it plays."""

import weakref
from typing import Any

import numpy as np

from distrl.configs.schema import EnvConfig
from distrl.envs.variations import VariationEmulator
from distrl.errors import RunFailed
from distrl.system.workers import DEATH, Worker

_EMULATORS: dict[int, VariationEmulator] = {}  # In a worker, these are its environments, by their index.


class RemoteVariation:
    """Stands for a `VariationEmulator` that a worker holds. Several may share the worker."""

    is_atari = True

    def __init__(self, local: VariationEmulator, worker: Worker, index: int) -> None:
        self.action_names, self.frame_space = local.action_names, local.frame_space
        self._worker, self._identity = worker, (index, local.game, local.config)
        weakref.finalize(self, worker.close)

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[Any, ...]:
        self._worker.send(_reset, *self._identity, mask, seeds)
        return self.receive()

    def send(self, actions: list[int]) -> None:
        self._worker.send(_step, self._identity[0], actions)

    def receive(self) -> tuple[Any, ...]:
        try:
            return self._worker.receive()
        except DEATH:
            raise RunFailed(f"an emulator's process died (exit status {self._worker.close()})") from None


def remote_variations(game: str, config: EnvConfig, count: int, processes: int) -> list[RemoteVariation]:
    local = VariationEmulator(game, config)  # It refuses a mode that the game lacks.
    workers = [Worker() for _ in range(processes)]
    return [RemoteVariation(local, workers[index % processes], index) for index in range(count)]


def _reset(index: int, game: str, config: EnvConfig, mask: np.ndarray, seeds: list[int] | None) -> Any:
    if index not in _EMULATORS:
        _EMULATORS[index] = VariationEmulator(game, config)
    return _EMULATORS[index].reset(mask, seeds)


def _step(index: int, actions: list[int]) -> Any:
    _EMULATORS[index].send(actions)
    return _EMULATORS[index].receive()
