"""A small trainer on a made-up game. The checks, the memory estimate and the doctor all use it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.envs.emulators import Outcome
from distrl.training.trainer import Trainer

BLOCK_UPDATES = 2


class MadeUpEmulators(Emulators):
    """They show random frames, with the rewards and ends that a real game would not have so soon."""

    def __init__(self, real: Emulators, count: int) -> None:
        self.count = count
        self.num_actions, self.action_names = real.num_actions, real.action_names
        self.frame_space = real.frame_space

    def reset(self, mask: np.ndarray, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        self._random = np.random.default_rng(seeds)
        self._ended = np.zeros(self.count, bool)
        return self._frames(), np.ones(self.count, np.int32)

    def send(self, actions: list[int]) -> None:
        """They ignore the actions."""

    def receive(self) -> Outcome:
        self._ended = ~self._ended & (self._random.random(self.count) < 0.2)
        reward, never = self._random.integers(-1, 2, self.count), np.zeros(self.count, bool)
        return Outcome(self._frames(), reward, self._ended, never, np.ones(self.count, np.int32))

    def _frames(self) -> np.ndarray:
        space, shape = self.frame_space, (self.count, *self.frame_space.shape)
        if space.dtype == np.uint8:
            return self._random.integers(256, size=shape, dtype=np.uint8)
        return self._random.random(shape).astype(space.dtype)


def made_up_trainer(
    config: Config,
    emulators: Emulators,
    model: Mapping[str, Tensor] | None = None,
    is_full_size: bool = False,
) -> Trainer:
    """It has the config's networks and precision, and a small source. Its `step` only plays.

    Unless it `is_full_size`, its blocks and rollouts are short too, and it compiles nothing.
    """
    learning, rollout = config.learning, config.rollout
    if not is_full_size:
        learning = replace(
            learning,
            block_updates=min(learning.block_updates, BLOCK_UPDATES),
            target_every_frames=min(learning.target_every_frames, 8 * learning.update_every_frames),
        )
        rollout = replace(rollout, steps=rollout.steps and 4, epochs=1, minibatches=BLOCK_UPDATES)
    config = replace(
        config,
        compile=is_full_size and config.compile,
        learning=replace(learning, start_frames=2**62),
        rollout=rollout,
        env=replace(config.env, reseed_every_frames=2**62),
        exploration=replace(config.exploration, initial_epsilon=0.5),
        replay=replace(config.replay, capacity=8 * config.num_envs),
        imputation=replace(config.imputation, workers=0),
    )
    return Trainer(config, MadeUpEmulators(emulators, config.num_envs), model)


def tiny(config: Config, batch_size: int) -> Config:
    """The same agent, network and extensions, on the CPU and with few rows."""
    learning = replace(config.learning, batch_size=batch_size, block_updates=1)
    return replace(config, device="cpu", cuda_graphs=False, num_envs=3, learning=learning)


def fill(trainer: Trainer) -> None:
    """Plays until the source holds a few transitions of each environment."""
    for _ in range(
        max(trainer.config.replay.n_step, trainer.learner.later_steps)
        + 4
        + (trainer.config.rollout.steps or 0)
    ):
        trainer.step()


def learn(trainer: Trainer) -> None:
    trainer.learner.update()


def captured_functions(trainer: Trainer) -> list[Callable[[], object]]:
    """Those that a GPU runs as graphs, evaluation's included."""
    evaluating = partial(torch.no_grad()(trainer.action_values), trainer.actor.observation)
    blocks = trainer.learner.blocks
    return [trainer.actor.act, trainer.add, evaluating, blocks.stage, blocks.back_up, trainer.learner.fit]
