"""A trained agent, loaded from its run folder."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from distrl.agents.base import of_action
from distrl.configs.schema import Config
from distrl.configs.stored import refuse_unnamed_code, run_config
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.extensions import Anneal
from distrl.maths import Particles, risk
from distrl.networks.linear import without_noise
from distrl.stored import RunFolder
from distrl.stored.code import use_kept_code
from distrl.stored.kept import find_network
from distrl.stored.older_formats import had_extras_file
from distrl.stored.run_folder import extras_file
from distrl.system.state import copy_into
from distrl.system.tensor_files import deserialise, readable
from distrl.training.auto import resolve_auto
from distrl.training.build import acts_on_own_state
from distrl.training.learner import Learner
from distrl.training.torch_settings import full_fp32


class Policy:
    """Observations are batches of stacks, oldest frame first: uint8 [B, 4, 84, 84] for Atari."""

    def __init__(
        self, folder: RunFolder, device: str, trust_code: bool, checkpoint: str | int = "last"
    ) -> None:
        folder.check_readable()
        stored = run_config(folder)
        automatic = replace(stored, threads="auto", env=replace(stored.env, threads="auto"))
        self.config = resolve_auto(replace(automatic, device=device, precision="fp32"))
        # PyTorch's threads spin while they wait for each other, so several crawl beside a training run.
        self.config.threads = 1
        if trust_code:
            self.config.import_dirs = use_kept_code(folder, stored.import_dirs)
        else:
            refuse_unnamed_code(self.config, folder.path)
            self.config.import_dirs = []
        file, self.frames = find_network(folder, checkpoint)
        emulators = make_emulators(self.config, 1)
        self.action_names = emulators.action_names
        self._shape = (self.config.env.frame_stack, *emulators.frame_space.shape)
        self._dtype = torch.from_numpy(emulators.frame_space.low).dtype
        self._learner = Learner(self.config, emulators)
        self._agent = self._learner.agent
        with readable(file):
            model = deserialise(file.read_bytes())
            self._learner.weights.load_state_dict({"online": model, "target": model})
        for extension in self._learner.extensions.values():
            if isinstance(extension, Anneal):  # A schedule is a function of the updates made.
                extension.before_update(max(self.config.schedule.updates_by(self.frames) - 1, 0))
        if lacks_extras(folder, self.config, file):
            raise DistrlError(
                f"{extras_file(file)} is missing, and holds the state of your agent or extensions. "
                "For the last network, the run's `distrl train` command restores it"
            )
        if (extras := extras_file(file)).exists():
            with readable(extras):
                copy_into(self._learner.acting_state(), deserialise(extras.read_bytes()))
        for module in (self._learner.weights.online, *self._learner.extensions.values()):
            module.requires_grad_(False)

    @property
    def discount(self) -> float:
        """The discount with which the network last learnt."""
        return float(self._learner.schedules.get("learning.discount", self.config.learning.discount))

    def actions(self, observations: ArrayLike | Tensor, risk: str = "mean") -> Tensor:
        """Returns the greedy action [B]."""
        return self.action_values(observations, risk).argmax(-1)

    @full_fp32()
    def action_values(self, observations: ArrayLike | Tensor, risk: str = "mean") -> Tensor:
        """Returns the values [B, A] under `risk`, which is "mean", "cvar:LEVEL" or "expectile:LEVEL"."""
        measure, statistics = risk_measure(risk), self._statistics(observations)
        if measure is None:
            return self._learner.action_values(statistics, training=False)
        return measure(self._agent.impute(statistics))

    @full_fp32()
    def distributions(self, observations: ArrayLike | Tensor) -> Particles:
        """Returns each action's distribution of the discounted, clipped return: [B, A, N]."""
        return self._agent.impute(self._statistics(observations))

    @full_fp32()
    def predict(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Particles]:
        """Returns the mean [B] and distribution [B, N] of the given actions, and imputes no others."""
        statistics = of_action(self._statistics(observations), actions.to(self.config.device))
        return self._agent.mean(statistics), self._agent.impute(statistics)

    def as_module(self, distribution: bool = True) -> "PolicyModule":
        """Returns a module for `torch.export`. It shares the policy's weights, and turns noise off."""
        shape = self._shape[1:] if self._shape[0] == 1 else self._shape
        return PolicyModule(self._learner, shape, self._dtype, distribution and self._agent.solver is None)

    def _statistics(self, observations: ArrayLike | Tensor) -> Tensor:
        if isinstance(observations, np.ndarray):  # PyTorch cannot take a reversed view.
            observations = observations.copy()
        try:
            batch = torch.as_tensor(observations)
        except (TypeError, ValueError, RuntimeError) as error:
            raise DistrlError(f"observations must be one array or tensor: {error}") from None
        if batch.shape[1:] == self._shape[1:] and self._shape[0] == 1:
            batch = batch[:, None]  # A stack of one needs no axis of its own.
        if batch.shape[1:] != self._shape or (self._dtype == torch.uint8 and batch.dtype != torch.uint8):
            shape = ", ".join(map(str, self._shape[1:] if self._shape[0] == 1 else self._shape))
            raise DistrlError(
                f"observations must be {self._dtype} of shape [B, {shape}], "
                f"not {batch.dtype} of shape {list(batch.shape)}"
            )
        return self._learner.statistics(batch.to(self.config.device, self._dtype), training=False)


class PolicyModule(nn.Module):
    """Maps observations to action values and, if it `has_distribution`, to particles' values and weights."""

    def __init__(
        self, learner: Learner, shape: tuple[int, ...], dtype: torch.dtype, has_distribution: bool
    ) -> None:
        super().__init__()
        self.has_distribution = has_distribution
        self._learner, self._shape, self._dtype = learner, shape, dtype
        weights = learner.weights
        self.network = weights.target if learner.config.learning.act_with_target else weights.online
        self.agent, self.extensions = learner.agent, nn.ModuleDict(learner.extensions)
        self.training = False

    def forward(self, observations: Tensor) -> tuple[Tensor, ...]:
        stacks = observations[:, None] if self._learner.config.env.frame_stack == 1 else observations
        with without_noise(self.network):
            statistics = self._learner.statistics(stacks, training=False)
        values = self._learner.action_values(statistics, training=False)
        if not self.has_distribution:
            return (values,)
        return values, *torch.broadcast_tensors(*self.agent.impute(statistics))

    def example(self, batch: int) -> Tensor:
        """Returns made-up observations of the right shape and type."""
        fractions = torch.rand(batch, *self._shape, generator=torch.Generator().manual_seed(0))
        most = 256 if self._dtype == torch.uint8 else 1
        return (most * fractions).to(self._learner.device, self._dtype)


def lacks_extras(folder: RunFolder, config: Config, model_file: Path) -> bool:
    is_missing = acts_on_own_state(config) and not extras_file(model_file).exists()
    return is_missing and folder.holds_run() and had_extras_file(folder)


def risk_measure(text: str) -> Callable[[Particles], Tensor] | None:
    """Parses a risk measure. It returns None for "mean", which needs no imputation."""
    if text == "mean":
        return None
    name, _, number = text.lower().partition(":")
    try:
        level = float(number)
    except ValueError:
        level = math.nan
    if name == "cvar" and 0 < level <= 1:
        return partial(risk.cvar, level=level)
    if name == "expectile" and 0 < level < 1:
        return partial(risk.expectile, level=level)
    raise DistrlError(
        f"risk must be mean, cvar:LEVEL or expectile:LEVEL with a level in (0, 1), not {text!r}"
    )
