"""An Atari game in another mode or difficulty, which ale-py's vector environment cannot set."""

from typing import Any

import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms
from gymnasium.spaces import Box

from distrl.configs.schema import EnvConfig
from distrl.errors import DistrlError


def loaded_console(game: str) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    console = ALEInterface()
    console.loadROM(str(roms.get_rom_path(game)))
    return console


class VariationEmulator:
    """Runs one plain Atari emulator, under the same protocol as `AtariEmulators`.

    It draws its own random numbers, so the same seed gives other no-ops and sticky actions than there.
    """

    is_atari = True

    def __init__(self, game: str, config: EnvConfig, renders: bool = False) -> None:
        self.game, self.config, self._renders = game, config, renders
        self._console = console = loaded_console(game)
        offered = {"mode": console.getAvailableModes(), "difficulty": console.getAvailableDifficulties()}
        for key, choices in offered.items():
            if (chosen := getattr(config, key)) not in (None, *choices):
                raise DistrlError(
                    f"{game} has no env.{key}={chosen}: choose from {', '.join(map(str, choices))}"
                )
        self._actions = (
            console.getLegalActionSet() if config.full_action_space else console.getMinimalActionSet()
        )
        self.action_names = [action.name for action in self._actions]
        self.frame_space = Box(0, 255, (config.frame_size, config.frame_size), np.uint8)
        self._rows, self._columns = (_overlaps(side, config.frame_size) for side in console.getScreenDims())
        self._action, self._frames, self._is_over = Action.NOOP, 0, False

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, int]:
        if seeds is not None:
            self._seed(seeds[0])
        return self._start_episode(), self._console.lives()

    def send(self, actions: list[int]) -> None:
        self._action = self._actions[actions[0]]

    def receive(self) -> tuple[Any, ...]:
        console, config = self._console, self.config
        if self._is_over:
            return self._start_episode(), 0, False, False, console.lives()
        reward, screens, self._colour_screens = 0, [], []
        for frames_left in reversed(range(config.frame_skip)):
            reward += console.act(self._action)  # Does nothing once the episode is over.
            if frames_left < (2 if config.max_pool else 1):
                screens.append(console.getScreenGrayscale())
                if self._renders:
                    self._colour_screens.append(console.getScreenRGB())
        self._frames += config.frame_skip
        terminated = console.game_over()
        truncated = not terminated and self._frames >= config.max_game_frames
        self._is_over = terminated or truncated
        return (
            self._resized(np.maximum(screens[0], screens[-1])),
            reward,
            terminated,
            truncated,
            console.lives(),
        )

    def screen(self) -> np.ndarray:
        return np.max(self._colour_screens, axis=0)

    def _seed(self, seed: int) -> None:
        console, config = self._console, self.config
        self._random = np.random.default_rng(seed)
        console.setInt("random_seed", int(self._random.integers(2**31)))
        console.setFloat("repeat_action_probability", config.sticky_actions)
        console.loadROM(str(roms.get_rom_path(self.game)))  # Settings take effect here.
        if config.mode is not None:
            console.setMode(config.mode)
        if config.difficulty is not None:
            console.setDifficulty(config.difficulty)

    def _start_episode(self) -> np.ndarray:
        self._console.reset_game()
        for _ in range(self._random.integers(self.config.max_noops + 1)):
            self._console.act(Action.NOOP)
            if self._console.game_over():
                self._console.reset_game()
        self._frames, self._is_over = 0, False
        self._colour_screens = [self._console.getScreenRGB()]
        return self._resized(self._console.getScreenGrayscale())

    def _resized(self, screen: np.ndarray) -> np.ndarray:
        """Each pixel is the mean of the area that it covers. The sums are whole and below 2²⁴, so exact."""
        return (self._rows @ screen @ self._columns.T / screen.size).round().astype(np.uint8)


def _overlaps(old: int, new: int) -> np.ndarray:
    """Returns each new pixel's overlap with each old one, [new, old], on a line of length old × new."""
    new_starts, old_starts = np.arange(new)[:, None] * old, np.arange(old) * new
    shared = np.minimum(new_starts + old, old_starts + new) - np.maximum(new_starts, old_starts)
    return shared.clip(0).astype(np.float32)
