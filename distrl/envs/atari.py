"""ale-py's vector environment, set to the configured protocol."""

import numpy as np
from ale_py import ALEInterface, LoggerMode
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box

from distrl.configs.schema import EnvConfig
from distrl.envs.emulators import Outcome
from distrl.machine import usable_cores


class AtariEmulators:
    def __init__(self, game: str, count: int, config: EnvConfig) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._env = AtariVectorEnv(
            game,
            count,
            num_threads=min(count, usable_cores() if config.threads == "auto" else int(config.threads)),
            max_num_frames_per_episode=config.max_game_frames,
            repeat_action_probability=config.sticky_actions,
            full_action_space=config.full_action_space,
            img_height=config.frame_size,
            img_width=config.frame_size,
            frameskip=config.frame_skip,
            maxpool=config.max_pool,
            noop_max=config.max_noops + 1 if config.max_noops else 0,  # ale-py's bound is exclusive.
            stack_num=1,  # Stacks are built on the device.
            use_fire_reset=False,
            reward_clipping=False,
            episodic_life=False,  # It would restart the whole game at the first lost life.
        )
        self.count = count
        self.action_names = [action.name for action in self._env.ale.get_action_set()]
        self.num_actions = len(self.action_names)
        self.frame_space = Box(0, 255, (config.frame_size, config.frame_size), np.uint8)

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        options = None if mask.all() else {"reset_mask": mask}
        frames, info = self._env.reset(seed=np.array(seeds)[mask], options=options)
        return frames[:, 0], info["lives"]

    def step(self, actions: np.ndarray) -> Outcome:
        frames, reward, terminated, truncated, info = self._env.step(actions)
        return Outcome(frames[:, 0], reward, terminated, truncated, info["lives"])
