"""Gymnasium environments with discrete actions and vector observations."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from distrl.configs.schema import EnvConfig
from distrl.envs.emulators import Outcome
from distrl.errors import DistrlError, unknown_name
from distrl.games import ATARI_57


class GymEmulators:
    def __init__(self, game: str, count: int, config: EnvConfig) -> None:
        if game not in gymnasium.registry:
            others = [name for name in gymnasium.registry if "/" not in name and "NoFrameskip" not in name]
            raise unknown_name("game", game, [*others, *ATARI_57])
        try:
            self._env = SyncVectorEnv(
                [lambda: TimeLimit(gymnasium.make(game), config.max_game_frames)] * count
            )
        except (gymnasium.error.Error, ImportError) as error:
            raise DistrlError(f"game={game} cannot be created: {error}") from None
        actions, observations = self._env.single_action_space, self._env.single_observation_space
        if not isinstance(actions, Discrete):
            raise DistrlError(f"game={game} has actions {actions}, and these agents need discrete ones")
        if not isinstance(observations, Box) or len(observations.shape) != 1:
            raise DistrlError(
                f"game={game} has observations {observations}, and distrl needs a vector (a Box)"
            )
        self.count = count
        self.num_actions = int(actions.n)
        self.action_names = [f"action {actions.start + index}" for index in range(actions.n)]
        self.frame_space = Box(observations.low.astype(np.float32), observations.high.astype(np.float32))
        self._first_action = int(actions.start)
        self._lives = np.zeros(count, np.int32)

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        frames, _ = self._env.reset(seed=list(seeds), options={"reset_mask": mask})
        return np.asarray(frames, np.float32), self._lives

    def step(self, actions: np.ndarray) -> Outcome:
        frames, reward, terminated, truncated, _ = self._env.step(actions + self._first_action)
        return Outcome(np.asarray(frames, np.float32), reward, terminated, truncated, self._lives)
