"""Environments that are stepped one by one, so that any of them can be left out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Box

from distrl.envs.emulators import Emulators, Outcome


class Member(Protocol):
    """A member is one environment. If it has its own thread, it steps between `send` and `receive`."""

    action_names: list[str]

    @property
    def frame_space(self) -> Box: ...

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[Any, Any]:
        """Starts an episode. Without seeds, the random numbers carry on from the last episode's."""

    def send(self, actions: list[int]) -> None: ...

    def receive(self) -> tuple[Any, ...]:
        """Returns the fields of an `Outcome`, with or without their leading axis of 1."""


class SeparateEmulators(Emulators):
    def __init__(self, members: Sequence[Member], threads: int = 1) -> None:
        self.members = members
        self.count = len(members)
        self.action_names = members[0].action_names
        self.num_actions = len(self.action_names)
        self.frame_space = members[0].frame_space
        self.is_atari = getattr(members[0], "is_atari", False)
        self._threads = threads
        self._playing = list(range(self.count))

    def stop(self, index: int) -> None:
        """Stops one environment. Until its next reset it does no work, and gives blank, endless frames."""
        self._playing.remove(index)

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        blank, restarted = self._blank(), np.flatnonzero(mask).tolist()

        def restart(index: int) -> None:
            own = slice(index, index + 1)
            blank.frame[own], blank.lives[own] = self.members[index].reset(mask[own], seeds and seeds[own])

        # Seeding an Atari emulator loads its game again, which takes as long as 250 steps.
        with ThreadPoolExecutor(self._threads) as pool:
            each = pool.map if getattr(self.members[0], "has_own_threads", False) else map
            list(each(restart, restarted))
        self._playing = sorted({*self._playing, *restarted})
        return blank.frame, blank.lives

    def send(self, actions: list[int]) -> None:
        self._actions = actions
        for index in self._playing[: self._threads]:
            self.members[index].send([actions[index]])

    def receive(self) -> Outcome:
        outcome, waiting = self._blank(), iter(self._playing[self._threads :])
        for index in self._playing:
            received = self.members[index].receive()
            if (following := next(waiting, None)) is not None:  # A thread has come free.
                self.members[following].send([self._actions[following]])
            for field, value in zip(outcome, received, strict=True):
                field[index : index + 1] = value
        return outcome

    def _blank(self) -> Outcome:
        count, space = self.count, self.frame_space
        return Outcome(
            frame=np.zeros((count, *space.shape), space.dtype),
            reward=np.zeros(count),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
            lives=np.zeros(count, np.int32),
        )
