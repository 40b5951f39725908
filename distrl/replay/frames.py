"""Where the replay buffer keeps its frames. The host writes them, and the device reads them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

_MOST_FRAMES_AT_ONCE = 256


class Frames(ABC):
    """Stores the frames of the last `rounds` rounds. A round is one step of all E environments.

    Round r fills the slots from E × (r modulo `rounds`). One slot more, `blank_slot`, holds zeros.
    """

    moves = 0  # Counts the moves to a new address, after which a graph that reads frames is recaptured.

    def __init__(self, space: Box, rounds: int, envs: int, device: torch.device) -> None:
        self.space, self.rounds, self.envs, self.device = space, rounds, envs, device
        self.blank_slot = rounds * envs

    @abstractmethod
    def read(self, slots: Tensor) -> Tensor:
        """Reads frames, with static shapes and without waiting for the device: [B] -> [B, *frame]."""

    def write(self, first_round: int, frames: np.ndarray) -> None:
        """Stores `frames` [R, E, *frame]. Unless they follow the last ones, all earlier frames are lost."""
        frames = np.ascontiguousarray(frames, self.space.dtype)
        at_once = max(_MOST_FRAMES_AT_ONCE // self.envs, 1)
        for first, last in self.spans(first_round, first_round + len(frames), at_once):
            self._store(first, frames[first - first_round : last - first_round])

    def make_room(self, rounds: int = 1) -> None:  # noqa: B027
        """Raises `ReplayOutgrewMemory` now, if writing that many rounds would."""

    @property
    def room(self) -> int:
        """The number of tiles that the store has room for. It is 0 for a store that cannot grow."""
        return 0

    def start_with(self, room: int) -> None:  # noqa: B027
        """Allocates a checkpoint's `room` before its frames load. Growing to it would take more memory."""

    def played(self, first_round: int, end_round: int) -> np.ndarray:
        """Returns the frames [R, E, *frame] of these rounds, as they were written."""
        slots = torch.arange(first_round * self.envs, end_round * self.envs, device=self.device)
        return self.read(slots % self.blank_slot).unflatten(0, (-1, self.envs)).cpu().numpy()

    def spans(self, first_round: int, end_round: int, longest: int) -> Iterator[tuple[int, int]]:
        """Cuts the rounds into ranges [first, last), none of which wraps round the buffer's end."""
        first = first_round
        while first < end_round:
            last = min(end_round, first + longest, first + self.rounds - first % self.rounds)
            yield first, last
            first = last

    @abstractmethod
    def _store(self, first_round: int, frames: np.ndarray) -> None:
        """Does the work of `write`, for rounds that do not wrap round the buffer's end."""

    def _write_slots(self, by_slot: Tensor, first_round: int, values: np.ndarray) -> None:
        first = first_round % self.rounds * self.envs
        by_slot[first : first + len(values)].copy_(self._sendable(values), non_blocking=True)

    def _sendable(self, array: np.ndarray) -> Tensor:
        """Pins the array for a GPU, which can then copy it while the host goes on."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self.device.type == "cuda" else tensor


class PlainFrames(Frames):
    """Stores each frame whole, which suits vectors."""

    def __init__(self, space: Box, rounds: int, envs: int, device: torch.device) -> None:
        super().__init__(space, rounds, envs, device)
        dtype = torch.from_numpy(space.low).dtype
        self._frames = torch.empty(self.blank_slot + 1, *space.shape, dtype=dtype, device=device)
        self._frames[self.blank_slot] = 0

    def read(self, slots: Tensor) -> Tensor:
        return self._frames.index_select(0, slots)

    def _store(self, first_round: int, frames: np.ndarray) -> None:
        self._write_slots(self._frames, first_round, frames.reshape(-1, *self.space.shape))
