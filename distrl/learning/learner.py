"""One update: fit the online network's statistics to a batch of targets."""

import math
from collections.abc import Mapping
from typing import Any

from distrl.agents.base import Agent, of_action
from distrl.configs.schema import Config
from distrl.hardware.graphs import Graphed
from distrl.learning.averages import Averages
from distrl.learning.targets import Targets
from distrl.learning.weights import Weights
from distrl.maths import Particles
from distrl.replay import Replay
from distrl.seeding import derive_seed

_ZERO_AVERAGES_EVERY = 100  # Updates. Too few for a decay of 0.9 to carry what was kept down to a subnormal.


class Learner:
    def __init__(self, config: Config, agent: Agent, weights: Weights, replay: Replay) -> None:
        self.updates = 0
        self.targets = Targets(config, agent, weights, replay)
        self._seed = config.seed
        self._agent = agent
        self._weights = weights
        self._sampler = replay.sampler
        self._averages = Averages(["train/loss"], replay.frames.device)
        self._graphed_fit = Graphed(self.fit, replay.frames.device, config.cuda_graphs)

    def update(self) -> None:
        self.targets.prepare(self.updates)
        self._graphed_fit(derive_seed(self._seed, "fit", self.updates))
        self.updates += 1
        if self.updates % _ZERO_AVERAGES_EVERY == 0:
            self._weights.optimizer.zero_negligible_averages()
        if self.updates % self.targets.updates_per_copy == 0:
            self._weights.copy_to_target()

    def fit(self) -> None:
        batch = self.targets.next_batch()
        statistics = of_action(self._weights.online(batch.observation), batch.action)
        losses = self._agent.loss(statistics, Particles(batch.target_values, batch.target_weights))
        self._weights.descend((losses * self._sampler.importance(batch.slot)).mean())
        self._sampler.report(batch.slot, losses.detach())
        self._averages.add("train/loss", losses)

    def is_finite(self) -> bool:
        return math.isfinite(self._averages.peek().get("train/loss", 0)) and self._weights.are_finite()

    def take_metrics(self) -> dict[str, float]:
        return self._averages.take() | self.targets.averages.take()

    def state_dict(self) -> dict[str, Any]:
        return {
            "updates": self.updates,
            "targets": self.targets.state_dict(),
            "averages": self._averages.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.updates = state["updates"]
        self.targets.load_state_dict(state["targets"])
        self._averages.load_state_dict(state["averages"])
