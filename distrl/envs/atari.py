"""ale-py's vector environment, set to the configured protocol."""

import math

import numpy as np
from ale_py import ALEInterface, LoggerMode
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box

from distrl.configs.schema import EnvConfig
from distrl.envs.emulators import Emulators, Outcome
from distrl.envs.variations import loaded_console


class AtariEmulators(Emulators):
    """Steps several Atari emulators through ale-py, and applies the time limit itself.

    ale-py does not read the screen where it truncates an episode, and we bootstrap from that frame. So
    its limit is a frame later than ours. We report the truncation; the next step plays that frame and resets.
    """

    is_atari = has_own_threads = True

    def __init__(self, game: str, count: int, config: EnvConfig, threads: int, colour: bool = False) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        height, width = loaded_console(game).getScreenDims() if colour else (config.frame_size,) * 2
        self._most_steps = math.ceil(config.max_game_frames / config.frame_skip)
        self._env = AtariVectorEnv(
            game,
            count,
            num_threads=min(count, threads),
            max_num_frames_per_episode=self._most_steps * config.frame_skip + 1,
            repeat_action_probability=config.sticky_actions,
            full_action_space=config.full_action_space,
            img_height=height,
            img_width=width,
            grayscale=not colour,
            frameskip=config.frame_skip,
            maxpool=config.max_pool,
            noop_max=config.max_noops + 1 if config.max_noops else 0,  # ale-py's bound is exclusive.
            stack_num=1,  # Stacks are built on the device.
            use_fire_reset=False,
            reward_clipping=False,
            episodic_life=False,  # It would restart the whole episode at the first lost life.
        )
        self.count = count
        self.action_names = [action.name for action in self._env.ale.get_action_set()]
        self.num_actions = len(self.action_names)
        self.frame_space = Box(0, 255, (config.frame_size, config.frame_size), np.uint8)
        self._paddle_strengths = [1.0] * count
        self._steps = 0
        self._cut_at = np.zeros(count, np.int64)  # Each episode is truncated when `_steps` gets here.
        self._next_cut = 0
        self._game, self._is_sticky = game, config.sticky_actions > 0

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        options = None if mask.all() else {"reset_mask": mask}
        frames, info = self._env.reset(seed=None if seeds is None else np.array(seeds)[mask], options=options)
        self._start_clocks(mask, self._steps)
        return frames[:, 0], info["lives"]

    def forgets_episodes(self) -> bool:
        """Sticky actions draw a random number at every frame, and some games keep memory past a reset."""
        if self._is_sticky:
            return False
        random, memories = np.random.default_rng(0), set()
        for garbage in [[0] * 128, [255] * 128, *random.integers(256, size=(6, 128))]:
            console = loaded_console(self._game)
            for action in random.choice(np.array(console.getLegalActionSet()), random.integers(200)):
                console.act(action)
            for address, value in enumerate(garbage):
                console.setRAM(address, value)
            console.reset_game()
            memories.add(console.getRAM().tobytes())
        return len(memories) == 1

    def send(self, actions: list[int]) -> None:
        # The vector environment's own `send` passes arrays, which are slower to convert than lists.
        self._env.ale.send(actions, self._paddle_strengths)  # type: ignore[arg-type]

    def receive(self) -> Outcome:
        frames, reward, terminated, truncated, info = self._env.recv()
        outcome = Outcome(frames[:, 0], reward, terminated, truncated, info["lives"])
        self._steps += 1
        if self._steps >= self._next_cut:
            self._cut(outcome)
        if np.count_nonzero(terminated):
            self._start_clocks(terminated, self._steps + 1)
        return outcome

    def _cut(self, outcome: Outcome) -> None:
        if (was_cut := self._cut_at < self._steps).any():
            frames, lives = self.reset(was_cut, seeds=None)
            outcome.frame[was_cut], outcome.lives[was_cut] = frames[was_cut], lives[was_cut]
            outcome.reward[was_cut] = outcome.terminated[was_cut] = 0
        outcome.truncated[:] = (self._cut_at == self._steps) & ~outcome.terminated

    def _start_clocks(self, mask: np.ndarray, first_step: int) -> None:
        self._cut_at[mask] = first_step + self._most_steps
        self._next_cut = int(self._cut_at.min())


class RenderingEmulator:
    """Plays each episode twice, once in colour, since ale-py shows only the frames that it has shrunk."""

    is_atari = True

    def __init__(self, game: str, config: EnvConfig) -> None:
        self._grey = AtariEmulators(game, 1, config, threads=1)
        self._colour = AtariEmulators(game, 1, config, threads=1, colour=True)
        self.action_names, self.frame_space = self._grey.action_names, self._grey.frame_space

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        self._screens, _ = self._colour.reset(mask, seeds)
        return self._grey.reset(mask, seeds)

    def send(self, actions: list[int]) -> None:
        self._colour.send(actions)
        self._grey.send(actions)

    def receive(self) -> Outcome:
        self._screens = self._colour.receive().frame
        return self._grey.receive()

    def screen(self) -> np.ndarray:
        return self._screens[0]
