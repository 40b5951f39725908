"""One game as a Gymnasium environment, whose observations are what a policy takes."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from distrl.configs.schema import Config
from distrl.envs import make_member, make_rendering_env
from distrl.envs.emulators import true_rewards
from distrl.errors import DistrlError

_ITS_ONE_ENV = np.ones(1, bool)


class StackedEnv(gymnasium.Env):
    """Rewards are raw, and an episode lasts for all of its lives, with `info["lives"]` counting down."""

    def __init__(self, config: Config, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise DistrlError(f'render_mode must be None or "rgb_array", not {render_mode!r}')
        self.render_mode = render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 60 / config.env.frame_skip}
        self._rendering = make_rendering_env(config) if render_mode else None
        self._env = self._rendering or make_member(config)
        frame = self._env.frame_space
        low, high = (np.stack([bound] * config.env.frame_stack) for bound in (frame.low, frame.high))
        self._shape = low.shape if config.env.frame_stack > 1 else frame.shape  # A stack of one has no axis.
        self.observation_space = Box(
            low.reshape(self._shape), high.reshape(self._shape), dtype=low.dtype.type
        )
        self.action_space = Discrete(len(self._env.action_names))
        self._stack = np.zeros_like(low)
        self._is_seeded = self._is_playing = False
        self._blanks_lost_lives, self._lives = config.blanks_lost_lives, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        seeds = None if self._is_seeded and seed is None else [int(self.np_random.integers(2**31))]
        frame, lives = self._env.reset(_ITS_ONE_ENV, seeds)
        self._is_seeded = self._is_playing = True
        self._stack = np.zeros_like(self._stack)
        self._lives = np.asarray(lives).item()
        return self._pushed(frame), {"lives": self._lives}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._is_playing:
            raise DistrlError("no episode is in progress: call reset() first")
        if not self.action_space.contains(int(action)):
            raise DistrlError(f"the action must be in {self.action_space}, not {int(action)}")
        self._env.send([int(action)])
        frame, *signals = self._env.receive()
        reward, terminated, truncated, lives = (np.asarray(signal).item() for signal in signals)
        reward, _ = true_rewards(self._env, np.array(reward))
        self._is_playing = not (terminated or truncated)
        if self._blanks_lost_lives and (terminated or lives < self._lives):
            self._stack = np.zeros_like(self._stack)
        self._lives = lives
        return self._pushed(frame), float(reward), terminated, truncated, {"lives": lives}

    def render(self) -> Any:
        return self._rendering.screen() if self._rendering else None

    def _pushed(self, frame: np.ndarray) -> np.ndarray:
        self._stack = np.roll(self._stack, -1, 0)
        self._stack[-1:] = frame
        return self._stack.reshape(self._shape).copy()
