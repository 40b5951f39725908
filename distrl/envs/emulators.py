"""The little that distrl needs from a vector environment."""

from typing import NamedTuple, Protocol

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


class Emulators(Protocol):
    """A vector environment: the step after an episode's last frame ignores its action and starts anew."""

    count: int
    num_actions: int
    action_names: list[str]

    @property
    def frame_space(self) -> Box: ...

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Resets the masked environments, each from its entry of `seeds` [E]. Returns frames and lives."""

    def step(self, actions: np.ndarray) -> Outcome: ...


def true_rewards(emulators: object, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rewards that were earned, and where the score counter rolled over.

    In Atari games such as Asterix it wraps at a million, which arrives as a huge penalty.
    """
    rolled_over = (rewards < -0.9 * _COUNTER_LIMIT) & getattr(emulators, "is_atari", False)
    return rewards + _COUNTER_LIMIT * rolled_over, rolled_over
