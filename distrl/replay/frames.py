"""Where the replay buffer keeps its frames. The host writes them, and the device reads them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

_MOST_FRAMES_AT_ONCE = 256


class Frames(ABC):
    """A ring of the last `rounds` rounds, each with a frame from all E environments.

    Round r fills the slots from E × (r modulo `rounds`). One slot more, `blank_slot`, holds zeros.
    """

    moves = 0  # Times that the frames have changed address, which a graph that reads them must follow.

    def __init__(self, space: Box, rounds: int, envs: int, device: torch.device) -> None:
        self.space, self.rounds, self.envs, self.device = space, rounds, envs, device
        self.blank_slot = rounds * envs

    @abstractmethod
    def read(self, slots: Tensor) -> Tensor:
        """[B] -> [B, *frame]. Its shapes are static, and it never waits for the device."""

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
        """How far a store that can grow has grown."""
        return 0

    def start_with(self, room: int) -> None:  # noqa: B027
        """Before frames are loaded, takes the `room` that they had. Growing to it would need more memory."""

    def played(self, first_round: int, end_round: int) -> np.ndarray:
        """[R, E, *frame], as they were written."""
        slots = torch.arange(first_round * self.envs, end_round * self.envs, device=self.device)
        return self.read(slots % self.blank_slot).unflatten(0, (-1, self.envs)).cpu().numpy()

    def spans(self, first_round: int, end_round: int, longest: int) -> Iterator[tuple[int, int]]:
        """Cuts those rounds into ranges [first, last), none of which passes the ring's end."""
        first = first_round
        while first < end_round:
            last = min(end_round, first + longest, first + self.rounds - first % self.rounds)
            yield first, last
            first = last

    @abstractmethod
    def _store(self, first_round: int, frames: np.ndarray) -> None:
        """As `write`, for rounds that do not pass the ring's end."""

    def _write_slots(self, by_slot: Tensor, first_round: int, values: np.ndarray) -> None:
        first = first_round % self.rounds * self.envs
        by_slot[first : first + len(values)].copy_(self._sendable(values), non_blocking=True)

    def _sendable(self, array: np.ndarray) -> Tensor:
        """A GPU copies from pinned memory while the host goes on, and PyTorch keeps that memory till then."""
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
