"""A Gymnasium environment with discrete actions and vector observations."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit

from distrl.configs.schema import EnvConfig
from distrl.errors import DistrlError, unknown_name
from distrl.games import ATARI_57


class GymEmulator:
    def __init__(self, game: str, config: EnvConfig) -> None:
        if game not in gymnasium.registry:
            others = [name for name in gymnasium.registry if "/" not in name and "NoFrameskip" not in name]
            raise unknown_name("game", game, [*others, *ATARI_57])
        try:
            self._env = TimeLimit(gymnasium.make(game), config.max_game_frames)
        except (gymnasium.error.Error, ImportError) as error:
            raise DistrlError(f"game={game} cannot be created: {error}") from None
        actions, observations = self._env.action_space, self._env.observation_space
        if not isinstance(actions, Discrete):
            raise DistrlError(f"game={game} has actions {actions}, and these agents need discrete ones")
        if not isinstance(observations, Box) or len(observations.shape) != 1:
            raise DistrlError(
                f"game={game} has observations {observations}, and distrl needs a vector (a Box)"
            )
        self.action_names = [f"action {actions.start + index}" for index in range(actions.n)]
        self.frame_space = Box(observations.low.astype(np.float32), observations.high.astype(np.float32))
        self._first_action = int(actions.start)
        self._action = 0
        self._is_over = False

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, int]:
        self._is_over = False
        return self._env.reset(seed=seeds[0])[0], 0

    def send(self, actions: list[int]) -> None:
        self._action = self._first_action + actions[0]

    def receive(self) -> tuple[Any, ...]:
        if self._is_over:
            self._is_over = False
            return self._env.reset()[0], 0, False, False, 0
        frame, reward, terminated, truncated, _ = self._env.step(self._action)
        self._is_over = terminated or truncated
        return frame, reward, terminated, truncated, 0
