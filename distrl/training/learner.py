"""The learner, which owns the agent, its networks, the optimisers and the extensions."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from distrl.configs.checks import check_schedules
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import Emulators
from distrl.errors import DistrlError
from distrl.extensions import Choice, Extension
from distrl.extensions.base import needs
from distrl.networks.linear import without_noise
from distrl.networks.weights import Weights
from distrl.replay import Source
from distrl.stored.settings import flatten
from distrl.system.seeding import derive_seed
from distrl.system.state import copy_into
from distrl.training import update
from distrl.training.averages import Averages
from distrl.training.blocks import Blocks
from distrl.training.build import (
    DTYPES,
    build_agent,
    build_extension,
    build_network,
    feature_count,
    stacked_space,
)
from distrl.training.compiling import compiled
from distrl.training.graphs import Graphed
from distrl.training.groups import ParameterGroups

T = TypeVar("T")

_SCHEDULABLE = ("optimizer.lr", "learning.discount", "replay.n_step")
_ZERO_AVERAGES_EVERY = 100  # Updates. Too few for a decay of 0.9 to carry what was kept down to a subnormal.


class Learner:
    """It can act once it is built, and learn after `learn_from`. Extensions know it as their `Context`."""

    def __init__(
        self, config: Config, emulators: Emulators, model: Mapping[str, Tensor] | None = None
    ) -> None:
        """`config` has no `auto` left in its device and precision. `model` replaces the first weights."""
        self.config, self._emulators = config, emulators
        self.device = device = torch.device(config.device)
        self.space, self.num_actions = stacked_space(config, emulators), emulators.num_actions
        self.agent = build_agent(config).to(device)
        network = build_network(config, self.agent, emulators)
        if model is not None:
            copy_into(network.state_dict(), model)
        self.num_features = feature_count(network.torso, self.space)
        self.weights = Weights(network, device)
        self.gradient_steps = 0
        self._learns = False
        self.frames, self.updates = torch.zeros((), device=device), torch.zeros((), device=device)
        self.schedules: dict[str, Tensor] = {}
        self.averages = Averages(device, "train/loss")
        self._unlogged: list[tuple[str, Tensor]] = []
        self._compiled: dict[object, Callable[..., Any]] = {}
        self.extensions: dict[str, Extension] = {}
        for name in config.extensions:
            self.extensions[name] = build_extension(self, name)
        self._users_own = {key.removeprefix("extensions.") for key in foreign_classes(config)}
        check_schedules(config, self.later_steps, self.target_moves)

    @property
    def later_steps(self) -> int:
        return max((extension.later_steps for extension in self.extensions.values()), default=0)

    @property
    def target_moves(self) -> bool:
        return any(extension.moves_target for extension in self.extensions.values())

    def log(self, name: str, values: Tensor) -> None:
        if not self._learns:  # A policy that only acts keeps no state, so that it can be exported.
            return
        # A name's first use adds a tensor, which would compile it all again.
        if torch.compiler.is_compiling():
            self._unlogged.append((name, values.detach()))
        else:
            self.averages.add(name, values)

    def compiled(self, function: Callable[..., T]) -> Callable[..., T]:
        """Returns `function`, compiled if the run compiles. What it logs is added once it has returned."""
        if function in self._compiled:
            return self._compiled[function]
        fast = compiled(function, self.config)

        def call(*arguments: Any) -> T:
            result = fast(*arguments)
            while self._unlogged:
                self.averages.add(*self._unlogged.pop(0))
            return result

        return self._compiled.setdefault(function, call)

    def scheduled(self, key: str) -> Tensor:
        needs(key in _SCHEDULABLE, f"only {', '.join(_SCHEDULABLE)} can follow a schedule, not {key}")
        needs(key not in self.schedules, f"{key} follows another schedule already")
        self.schedules[key] = torch.tensor(float(flatten(asdict(self.config))[key]), device=self.device)
        return self.schedules[key]

    def clear_optimizer_state(self, weight: Tensor | None = None, where: Tensor | None = None) -> None:
        self.groups.clear(weight, where)

    def drawn_afresh(self, seed: int) -> "Learner":
        return Learner(replace(self.config, seed=seed, device="cpu"), self._emulators)

    def twin(self) -> "Learner":
        """Returns a learner that only acts, and does so as this one would once it has its `policy_state`."""
        twin = Learner(self.config, self._emulators)
        twin.weights.compute_in(DTYPES[self.config.precision])
        return twin

    def statistics(self, observation: Tensor, training: bool) -> Tensor:
        """[B, A, K], from the network that acts."""
        network = self.weights.target if self.config.learning.act_with_target else self.weights.online
        with nullcontext() if training or self.config.eval.noise else without_noise(network):
            return network(observation, acting=True)

    def action_values(self, statistics: Tensor, training: bool) -> Tensor:
        values = self.agent.mean(statistics)
        for extension in self.extensions.values():
            values = extension.action_values(values, statistics, training)
        return values

    def start_episodes(self, starts: Tensor) -> None:
        for extension in self.extensions.values():
            extension.start_episodes(starts)

    def to_store(self, choice: Choice) -> dict[str, Tensor]:
        """Returns what the extensions keep with each action."""
        stored: dict[str, Tensor] = {}
        for extension in self.extensions.values():
            own = extension.to_store(choice)
            for name in own.keys() & stored:
                raise DistrlError(f"two extensions store {name!r}: give one of them another name")
            stored |= own
        return stored

    def learn_from(self, source: Source) -> None:
        self.source, self._learns = source, True
        self.groups = ParameterGroups(self, self.schedules.get("optimizer.lr"))
        self.weights.compute_in(DTYPES[self.config.precision], self.groups.rounded)
        self.blocks = Blocks(self)
        self._graphed_fit = Graphed(self.fit, self.device, self.config.cuda_graphs)

    def update(self) -> None:
        if self.extensions:
            self._before_update()
        self.blocks.prepare(self.gradient_steps)
        self._graphed_fit(derive_seed(self.config.seed, "fit", self.gradient_steps))
        self.gradient_steps += 1
        if self.gradient_steps % _ZERO_AVERAGES_EVERY == 0:
            self.groups.zero_negligible_averages()
        if self.blocks.is_sync_due(self.gradient_steps):
            self.weights.sync_target()

    def fit(self) -> None:
        """Takes one gradient step on the next batch."""
        update.fit(self, *self.blocks.next_batch())

    def is_finite(self) -> bool:
        return math.isfinite(self.averages.peek().get("train/loss", 0)) and self.groups.are_finite()

    def acting_state(self) -> dict[str, Any]:
        """The live tensors on which an action may depend, other than the networks'."""
        modules: dict[str, nn.Module] = {f"extensions.{name}": one for name, one in self.extensions.items()}
        return {"frames": self.frames, "updates": self.updates, "schedules": dict(self.schedules)} | {
            name: {key: tensor.detach() for key, tensor in (*one.named_parameters(), *one.named_buffers())}
            for name, one in ({"agent": self.agent} | modules).items()
        }

    def policy_state(self) -> dict[str, Any]:
        """The live tensors on which an action may depend."""
        return {"context": self.acting_state(), "weights": self.weights.state_dict()}

    def load_policy_state(self, state: Mapping[str, Any]) -> None:
        if state["context"] is not None:
            copy_into(self.acting_state(), state["context"])
        self.weights.load_state_dict(state["weights"])

    def state_dict(self) -> dict[str, Any]:
        learning = {
            "updates": self.gradient_steps,
            "targets": self.blocks.state_dict(self.gradient_steps),
            "optimizers": self.groups.state_dict(),
            "averages": self.averages.state_dict(),
        }
        return self.policy_state() | {"learner": learning}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.load_policy_state(state)
        learning = state["learner"]
        self.gradient_steps = learning["updates"]
        self.blocks.load_state_dict(learning["targets"])
        self.groups.load_state_dict(learning["optimizers"])
        self.averages.load_state_dict(learning["averages"])

    @torch.no_grad()
    def _before_update(self) -> None:
        self.updates.fill_(self.gradient_steps)
        self._graphed_fit.generator.manual_seed(derive_seed(self.config.seed, "begin", self.gradient_steps))
        for name, extension in self.extensions.items():
            with self.editing(name, "before_update"):
                extension.before_update(self.gradient_steps)

    def editing(self, name: str, point: str) -> AbstractContextManager[None]:
        """A user's extension may edit any weight at this point. Ours ask when they do, which is faster."""
        may_edit = name in self._users_own and self.extensions[name].overrides(point)
        return self.weights.editable() if may_edit else nullcontext()
