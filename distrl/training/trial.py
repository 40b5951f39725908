"""Two trainers side by side on made-up games, to see whether two ways of computing an update agree."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.envs.emulators import Outcome
from distrl.errors import DistrlError, first_line
from distrl.hardware.graphs import WARM_UP_CALLS
from distrl.runs.settings import flatten
from distrl.training.trainer import Trainer

_BLOCK_UPDATES = 2
_REPLAYS = 3  # The first replay repeats the captured call, so only later ones show a frozen number.
_TOLERANCE = 0.05  # Of the step that a tensor takes. Kernels that add in any order differ by far less.


class MadeUpEmulators:
    """Random frames, with a reward at most steps and an end every few, where a real game has neither yet."""

    def __init__(self, real: Emulators, count: int) -> None:
        self.count = count
        self.num_actions, self.action_names = real.num_actions, real.action_names
        self.frame_space = real.frame_space

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        self._random = np.random.default_rng(seeds)
        self._ended = np.zeros(self.count, bool)
        return self._frames(), np.ones(self.count, np.int32)

    def step(self, actions: np.ndarray) -> Outcome:
        self._ended = ~self._ended & (self._random.random(self.count) < 0.1)
        reward, never = self._random.integers(-1, 2, self.count), np.zeros(self.count, bool)
        return Outcome(self._frames(), reward, self._ended, never, np.ones(self.count, np.int32))

    def _frames(self) -> np.ndarray:
        space = self.frame_space
        most = 256 if space.dtype == np.uint8 else 1
        return (most * self._random.random((self.count, *space.shape))).astype(space.dtype)


def trial_trainer(config: Config, emulators: Emulators) -> Trainer:
    """It has the run's shapes and precision, and a small replay. Its `step` only plays."""
    learning = replace(
        config.learning,
        start_frames=2**62,
        block_updates=min(config.learning.block_updates, _BLOCK_UPDATES),
        target_every_frames=min(config.learning.target_every_frames, 8 * config.learning.update_every_frames),
    )
    config = replace(
        config,
        learning=learning,
        env=replace(config.env, reseed_every_frames=2**62),
        exploration=replace(config.exploration, initial_epsilon=0.5),
        replay=replace(config.replay, capacity=8 * config.num_envs),
        imputation=replace(config.imputation, workers=0),
    )
    return Trainer(config, MadeUpEmulators(emulators, config.num_envs))


def fill(trainer: Trainer) -> None:
    while trainer.rounds < len(trainer.replay.frames):
        trainer.step()


def learn(trainer: Trainer) -> None:
    trainer.learner.update()


def difference(
    reference: Trainer, subject: Trainer, move: Callable[[Trainer], object], tolerance: float = _TOLERANCE
) -> str | None:
    """Both make `move` from the reference's state, so that rounding never builds up."""
    state = reference.state_dict()
    subject.load_state_dict(state)
    subject.replay.frames.copy_(reference.replay.frames)
    before = {name: tensor.clone() for name, tensor in _tensors(state).items()}
    move(reference)
    move(subject)
    found = _tensors(subject.state_dict())
    for name, expected in _tensors(reference.state_dict()).items():
        step = _size(expected.float() - before[name].float()) if name in before else _size(expected)
        error = _size(expected.float() - found[name].to(expected.device, torch.float32))
        rounding = 1e-6 * _size(expected) + 1e-7
        if not error <= tolerance * step + rounding and expected.isfinite().all():
            return f"{name} is off by {error:.2g}, in a step of {step:.2g}"
    return None


def graph_fault(config: Config, emulators: Emulators) -> str | None:
    """What goes wrong when this run's acting and updates are captured as graphs, if anything."""
    eager, graphed = (trial_trainer(replace(config, cuda_graphs=flag), emulators) for flag in (False, True))
    fill(eager)
    try:
        for _ in range((WARM_UP_CALLS + _REPLAYS) * _BLOCK_UPDATES):
            for move in (Trainer.step, learn):
                if found := difference(eager, graphed, move):
                    return f"a CUDA graph's replay differs from eager: {found}"
    except Exception as error:
        # A broken capture raises again as it ends, and the first error names the cause.
        cause = error.__context__ if "due to a previous error" in str(error) else None
        fault = f"capturing a CUDA graph failed: {first_line(cause or error)}"
        _require_eager(eager, fault)
        return fault
    return None


def _require_eager(eager: Trainer, fault: str) -> None:
    """Some failed captures leave the device unusable for the rest of the process."""
    try:
        eager.step()
        learn(eager)
        eager.learner.is_finite()  # It waits for the device.
    except Exception as error:
        raise DistrlError(
            f"{fault}. An eager update then failed too ({first_line(error)}): start with cuda_graphs=false"
        ) from error


def _tensors(state: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: value for name, value in flatten(state).items() if isinstance(value, Tensor)}


def _size(tensor: Tensor) -> float:
    """The root mean square."""
    return float(tensor.float().norm()) / max(tensor.numel(), 1) ** 0.5
