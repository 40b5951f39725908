"""A Gymnasium environment with discrete actions, and vectors or images for observations."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from gymnasium.wrappers import TimeLimit

from distrl.configs.schema import Config
from distrl.errors import DistrlError, install_command, unknown_name
from distrl.games import ATARI_57, module_of


class GymEmulator:
    def __init__(self, config: Config, filmed: bool = False) -> None:
        self._game, self._most_steps = config.game, config.env.max_game_frames
        self._id = _registered(config)
        self._options: dict[str, Any] = {}
        self._env = self._make()
        if filmed and "rgb_array" in self._env.metadata.get("render_modes", ()):
            self._options["render_mode"] = "rgb_array"
        actions = self._env.action_space
        if not isinstance(actions, Discrete):
            raise DistrlError(f"game={self._game} has actions {actions}, and these agents need discrete ones")
        self.action_names = [f"action {actions.start + index}" for index in range(actions.n)]
        self.frame_space, self._to_frame = _frames_of(self._game, self._env.observation_space)
        self._first_action = int(actions.start)
        self._action = 0
        self._is_over = False

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, int]:
        if seeds is not None:
            # A seed must decide all that follows, and MinAtar for one remembers its last action past a reset.
            self._env.close()
            self._env = self._make()
        self._is_over = False
        return self._to_frame(self._env.reset(seed=seeds[0] if seeds else None)[0]), 0

    def send(self, actions: list[int]) -> None:
        self._action = self._first_action + actions[0]

    def receive(self) -> tuple[Any, ...]:
        if self._is_over:
            self._is_over = False
            return self._to_frame(self._env.reset()[0]), 0, False, False, 0
        observation, reward, terminated, truncated, _ = self._env.step(self._action)
        self._is_over = terminated or truncated
        return self._to_frame(observation), reward, terminated, truncated, 0

    def screen(self) -> np.ndarray:
        if not self._options:
            raise DistrlError(f"{self._game} does not render rgb_array")
        try:
            image = np.array(self._env.render())
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            raise DistrlError(f"{self._game} cannot render: {error}") from None
        return image if image.dtype == np.uint8 else (image * 255).round().astype(np.uint8)

    def _make(self) -> gymnasium.Env:
        try:
            # The checker would warn again at every new seed.
            env = gymnasium.make(self._id, disable_env_checker=True, **self._options)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise DistrlError(f"game={self._game} cannot be created: {error}") from None
        return TimeLimit(env, self._most_steps)


def import_games_module(config: Config) -> ModuleType | None:
    """The module of a `game=module:Id`."""
    if (module := module_of(config.game)) is None:
        return None
    sys.path.extend(folder for folder in (*config.import_dirs, str(Path.cwd())) if folder not in sys.path)
    try:
        return import_module(module)
    except (ImportError, ValueError) as error:
        raise DistrlError(
            f"game={config.game}: cannot import {module}: {error}. Install it, or run from its folder"
        ) from None


def _registered(config: Config) -> str:
    """The game's id in Gymnasium's registry, once whatever registers it has been imported."""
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


def _frames_of(game: str, space: Space) -> tuple[Box, Callable[[Any], np.ndarray]]:
    """Vectors become floats [D], and images bytes [H, W] or [C, H, W] that span the space's bounds."""
    if not isinstance(space, Box) or not 1 <= len(space.shape) <= 3:
        raise DistrlError(
            f"game={game} has observations {space}, and distrl needs a vector or an image (a Box). "
            "Gymnasium's FlattenObservation makes a vector of most others"
        )
    if len(space.shape) == 1:
        return Box(space.low.astype(np.float32), space.high.astype(np.float32)), np.asarray
    if not space.is_bounded():
        raise DistrlError(
            f"game={game} has observations of shape {space.shape} without bounds, and an image needs them "
            "to be stored as bytes. Gymnasium's FlattenObservation makes them a vector"
        )
    low = space.low.astype(np.float32)
    scale = 255 / np.maximum(space.high - low, 1e-30)
    axes = (2, 0, 1) if _has_channels_last(space.shape) else None

    def to_frame(observation: Any) -> np.ndarray:
        image = ((observation - low) * scale).round().clip(0, 255).astype(np.uint8)
        return image.transpose(axes) if axes else image

    return Box(0, 255, to_frame(low).shape, np.uint8), to_frame


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    if len(shape) == 2:
        return False
    first, middle, last = shape
    return first == middle or (middle != last and last <= first)
