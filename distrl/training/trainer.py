"""The training loop's one step: act, then learn while the environments play."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Emulators, EpisodeStreams, Timestep
from distrl.replay import source_class
from distrl.system.seeding import derive_seed
from distrl.system.state import Stateful
from distrl.training.actor import Actor
from distrl.training.graphs import Graphed
from distrl.training.learner import Learner


class Trainer:
    def __init__(
        self, config: Config, emulators: Emulators, model: Mapping[str, Tensor] | None = None
    ) -> None:
        """`config` has no `auto` left in it. `model` replaces the network's first weights."""
        device = torch.device(config.device)
        self.config = config
        self.rounds = 0  # A round is one step of every environment.
        self.frames_per_round = config.frames_per_round
        self.learner = learner = Learner(config, emulators, model)
        self.agent, self.weights = learner.agent, learner.weights
        source = source_class(config)
        self.replay = source(config, emulators.frame_space, device, learner.later_steps, learner.schedules)
        learner.learn_from(self.replay)
        self.acting_statistics = learner.compiled(learner.statistics)
        exploring = partial(self.action_values, training=True)
        self.actor = Actor(exploring, emulators, config, learner)
        self._graphed_add = Graphed(self.add, device, config.cuda_graphs)
        self.games = EpisodeStreams(emulators, config.env, derive_seed(config.seed, "games"))

    @property
    def frames(self) -> int:
        return self.rounds * self.frames_per_round

    @property
    def epsilon(self) -> float:
        exploration = self.config.exploration
        if exploration.stop_frames is not None and self.frames >= exploration.stop_frames:
            return 0
        time = max(self.frames - self.config.learning.start_frames, 0) / exploration.decay_frames
        fall = exploration.initial_epsilon - exploration.final_epsilon
        return exploration.initial_epsilon - fall * (
            1 - math.exp(-time) if exploration.exponential else min(time, 1)
        )

    def step(self, meanwhile: Callable[[], object] = lambda: None) -> Timestep:
        """The environments get their actions first, and play while the rest is done, `meanwhile` last."""
        timestep = self.games.timestep
        self.replay.frames.make_room()  # Before anything changes, so that a run that lacks it can be saved.
        seed = derive_seed(self.config.seed, "act", self.rounds)
        self.games.send(self.actor.choose(timestep, self.epsilon, seed))
        self._store(timestep, seed)
        self.rounds += 1
        self.replay.advance(self.frames)
        if self.learner.extensions:
            self.learner.frames.fill_(self.frames)
        while self.learner.gradient_steps < self.config.schedule.updates_by(self.frames):
            self.learner.update()
        meanwhile()
        return self.games.receive()

    def _store(self, timestep: Timestep, seed: int) -> None:
        """Stores a round. The device has all of it but the frames, which the host cuts into tiles."""
        self._graphed_add(seed)
        self.replay.frames.write(self.rounds, timestep.frame[None])

    @torch.no_grad()
    def add(self) -> None:
        self.replay.add(*self.actor.played())

    def action_values(self, observation: Tensor, training: bool = False) -> Tensor:
        statistics = self.acting_statistics if training else self.learner.statistics
        return self.learner.action_values(statistics(observation, training), training)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return {"rounds": self.rounds} | self.learner.state_dict() | parts

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.learner.load_state_dict(state)
        self.rounds = state["rounds"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def copy_from(self, other: "Trainer") -> None:
        """Takes on all of its state, frames included."""
        self.load_state_dict(other.state_dict())
        oldest = max(other.rounds - other.replay.frames.rounds, 0)
        self.replay.frames.write(oldest, other.replay.frames.played(oldest, other.rounds))

    def close(self) -> None:
        self.learner.blocks.close()

    def _parts(self) -> dict[str, Stateful]:
        return {"replay": self.replay, "actor": self.actor, "games": self.games}
