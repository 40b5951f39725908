"""A Gymnasium environment with discrete actions, whose every answer is checked."""

import math
import traceback
from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit

from distrl.configs.games import ATARI_57, module_of
from distrl.configs.schema import Config
from distrl.envs.observations import Observations
from distrl.errors import DistrlError, RunFailed, first_line, install_command, unknown_name
from distrl.stored.code import import_own

_RESET = "reset(self, *, seed=None, options=None) must return (observation, info)"
_STEP = "step(self, action) must return (observation, reward, terminated, truncated, info)"


class GymEnv:
    def __init__(self, config: Config, renders: bool = False) -> None:
        self._game, self._most_steps = config.game, config.env.max_game_frames
        self._id = _registered(config)
        self._kwargs = config.env.kwargs
        self._options: dict[str, Any] = {}
        self._env = self._make()
        if renders and "rgb_array" in self._env.metadata.get("render_modes", ()):
            self._options["render_mode"] = "rgb_array"
        self.render_fps = self._env.metadata.get("render_fps")
        actions = self._env.action_space
        if not isinstance(actions, Discrete):
            raise DistrlError(f"game={self._game} has actions {actions}, and these agents need discrete ones")
        self.action_names = [f"action {actions.start + index}" for index in range(actions.n)]
        self._observations = Observations(self._env.observation_space, config)
        self.frame_space = self._observations.frame_space
        self._first_action = int(actions.start)
        self._action = 0
        self._is_over = False

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, int]:
        if seeds is not None:
            # A seed must decide all that follows, and MinAtar for one remembers its last action past a reset.
            self._env.close()
            self._env = self._make()
        self._is_over = False
        return self._first_frame(seed=seeds[0] if seeds else None), 0

    def send(self, actions: list[int]) -> None:
        self._action = self._first_action + actions[0]

    def receive(self) -> tuple[Any, ...]:
        if self._is_over:
            self._is_over = False
            return self._first_frame(), 0, False, False, 0
        observation, reward, terminated, truncated, _ = self._called(_STEP, self._env.step, self._action)
        self._is_over = terminated or truncated
        number = np.asarray(reward).item() if np.size(reward) == 1 else None
        if not isinstance(number, int | float) or not math.isfinite(number):
            raise RunFailed(f"game={self._game} gave the reward {reward!r}, which is not a finite number")
        return self._to_frame(observation), number, terminated, truncated, 0

    def screen(self) -> np.ndarray:
        if not self._options:
            raise DistrlError(f"{self._game} does not render rgb_array")
        try:
            image = np.array(self._env.render())
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            raise DistrlError(f"{self._game} cannot render: {error}") from None
        return image if image.dtype == np.uint8 else (image * 255).round().astype(np.uint8)

    def _first_frame(self, **options: int | None) -> np.ndarray:
        answer = self._called(_RESET, self._env.reset, **options)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise RunFailed(f"game={self._game} does not follow Gymnasium's interface: {_RESET}")
        return self._to_frame(answer[0])

    def _to_frame(self, observation: Any) -> np.ndarray:
        try:
            return self._observations.to_frame(observation)
        except (ValueError, TypeError) as error:
            raise RunFailed(f"game={self._game} gave an observation that cannot be read: {error}") from None

    def _called(self, rule: str, method: Callable[..., Any], *arguments: int, **options: int | None) -> Any:
        """Calls `method`, and cites `rule` if Gymnasium's wrappers fail. A user's own errors pass through."""
        try:
            return method(*arguments, **options)
        except (TypeError, ValueError) as error:
            *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
            if not raiser.f_globals.get("__name__", "").startswith(
                ("gymnasium.core", "gymnasium.wrappers.common")
            ):
                raise
            raise RunFailed(
                f"game={self._game} does not follow Gymnasium's interface ({error}): {rule}"
            ) from None

    def _make(self) -> gymnasium.Env:
        # The checker would warn again at every new seed. An environment may change what it is given.
        arguments = {"disable_env_checker": True} | deepcopy(self._kwargs) | self._options
        try:
            env = gymnasium.make(self._id, **arguments)
        except Exception as error:
            if self._kwargs:  # Any error may be an environment's way to refuse a value.
                given = " ".join(f"env.kwargs.{name}={value}" for name, value in self._kwargs.items())
                cause = first_line(error).partition(" was raised from the environment creator")[0]
                raise DistrlError(f"game={self._game} cannot be created with {given}: {cause}") from None
            if isinstance(error, gymnasium.error.Error | ImportError | TypeError):
                raise DistrlError(f"game={self._game} cannot be created: {error}") from None
            raise
        return TimeLimit(env, self._most_steps)


def import_games_module(config: Config) -> ModuleType | None:
    """Imports the module of a `game=module:Id`, or returns None for any other game."""
    if (module := module_of(config.game)) is None:
        return None
    try:
        return import_own(module, [*config.import_dirs, str(Path.cwd())])
    except (ImportError, ValueError) as error:
        raise DistrlError(
            f"game={config.game}: cannot import {module}: {error}. Install it, or run from its folder"
        ) from None


def _registered(config: Config) -> str:
    """Imports whatever registers the game, and returns its id in Gymnasium's registry."""
    game, name = config.game, config.game.rpartition(":")[2]
    import_games_module(config)
    if name.startswith("MinAtar/") and "MinAtar/Breakout-v0" not in gymnasium.registry:
        try:
            import_module("minatar.gym").register_envs()
        except ImportError:
            raise DistrlError(f"game={game} needs MinAtar: {install_command('minatar')}") from None
    if name in gymnasium.registry or any(known.startswith(f"{name}-v") for known in gymnasium.registry):
        return name
    others = [
        known for known in gymnasium.registry if not known.startswith("ALE/") and "NoFrameskip" not in known
    ]
    raise unknown_name("game", name, [*others, *ATARI_57])
