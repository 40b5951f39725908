"""The training loop's one step: act, learn, play. Every schedule is a function of the step counter."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from distrl.build import build_agent, build_network
from distrl.configs.schema import Config
from distrl.envs import Emulators, Games, Timestep
from distrl.hardware.settings import DTYPES
from distrl.learning.learner import Learner
from distrl.learning.weights import Weights
from distrl.playing.actor import Actor
from distrl.replay import Replay
from distrl.seeding import derive_seed
from distrl.state import Stateful


class Trainer:
    def __init__(self, config: Config, emulators: Emulators) -> None:
        """`config` has no `auto` left in it."""
        device = torch.device(config.device)
        self.config = config
        self.rounds = 0  # A round is one step of every emulator.
        self.frames_per_round = config.frames_per_round
        self.agent = build_agent(config).to(device)
        network = build_network(config, self.agent, emulators)
        self.weights = Weights(network, config.optimizer, DTYPES[config.precision], device)
        self.replay = Replay(config, emulators.frame_space, device)
        self.learner = Learner(config, self.agent, self.weights, self.replay)
        self.actor = Actor(
            self.action_values, emulators, config.env.frame_stack, device, self.replay, config.cuda_graphs
        )
        self.games = Games(emulators, config.env, derive_seed(config.seed, "games"))

    @property
    def frames(self) -> int:
        return self.rounds * self.frames_per_round

    @property
    def epsilon(self) -> float:
        exploration = self.config.exploration
        progress = (self.frames - self.config.learning.start_frames) / exploration.decay_frames
        fall = exploration.initial_epsilon - exploration.final_epsilon
        return exploration.initial_epsilon - fall * min(max(progress, 0), 1)

    def step(self) -> Timestep:
        learning = self.config.learning
        self.actor.begin(self.games.timestep, self.epsilon, derive_seed(self.config.seed, "act", self.rounds))
        self.rounds += 1
        self.replay.sampler.anneal(self.frames)
        while self.learner.updates < (self.frames - learning.start_frames) // learning.update_every_frames:
            self.learner.update()
        return self.games.step(self.actor.actions())

    def action_values(self, observation: Tensor) -> Tensor:
        return self.agent.mean(self.weights.online(observation, acting=True))

    def state_dict(self) -> dict[str, Any]:
        return {"rounds": self.rounds} | {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.rounds = state["rounds"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def close(self) -> None:
        self.learner.targets.close()

    def _parts(self) -> dict[str, Stateful]:
        return {
            "weights": self.weights,
            "replay": self.replay,
            "learner": self.learner,
            "actor": self.actor,
            "games": self.games,
        }
