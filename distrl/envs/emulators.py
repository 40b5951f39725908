"""The little that distrl needs from a vector environment."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

_COUNTER_LIMIT = 1_000_000


class Outcome(NamedTuple):
    """Every field is [E, ...]."""

    frame: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    lives: np.ndarray


class Emulators(ABC):
    """A vector environment: the step after an episode's last frame ignores its action and starts anew."""

    count: int
    num_actions: int
    action_names: list[str]
    frame_space: Box

    @abstractmethod
    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        """Resets the masked environments, each from its entry of `seeds` [E]. Returns frames and lives."""

    @abstractmethod
    def send(self, actions: list[int]) -> None:
        """Starts a step. Environments that have threads of their own play it until `receive` is called."""

    @abstractmethod
    def receive(self) -> Outcome: ...

    def step(self, actions: np.ndarray) -> Outcome:
        self.send(actions.tolist())
        return self.receive()

    def forgets_episodes(self) -> bool:
        """Tells if an episode's start depends only on the seed and on the number of resets since then."""
        return False


def true_rewards(emulators: object, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rewards that were earned, and where the score counter rolled over.

    In Atari games such as Asterix it wraps at a million, which arrives as a huge penalty.
    """
    rolled_over = (rewards < -0.9 * _COUNTER_LIMIT) & getattr(emulators, "is_atari", False)
    return rewards + _COUNTER_LIMIT * rolled_over, rolled_over
