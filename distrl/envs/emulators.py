"""The little that distrl needs from a vector environment."""

from typing import NamedTuple, Protocol

import numpy as np
from gymnasium.spaces import Box


class Outcome(NamedTuple):
    """Every field is [E, ...]."""

    frame: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    lives: np.ndarray


class Emulators(Protocol):
    """The step after a game's last frame ignores its action and gives the next game's first frame."""

    count: int
    num_actions: int
    action_names: list[str]

    @property
    def frame_space(self) -> Box: ...

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Restarts the masked emulators, each from its entry of `seeds` [E]. Returns frames and lives."""

    def step(self, actions: np.ndarray) -> Outcome: ...
