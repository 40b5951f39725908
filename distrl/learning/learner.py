"""One update, from a batch and its targets to new weights."""

import math
import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

import torch

from distrl.agents.base import of_action
from distrl.extensions import Context, Update
from distrl.hardware.graphs import Graphed
from distrl.learning.averages import Averages
from distrl.learning.groups import ParameterGroups
from distrl.learning.targets import Targets
from distrl.replay import Replay
from distrl.seeding import derive_seed

_ZERO_AVERAGES_EVERY = 100  # Updates. Too few for a decay of 0.9 to carry what was kept down to a subnormal.


class Learner:
    def __init__(self, context: Context, replay: Replay) -> None:
        self.updates = 0
        self.groups = ParameterGroups(context)
        self.targets = Targets(context, replay)
        self._context = context
        self._sampler = replay.sampler
        batch_size = context.config.learning.batch_size
        self._equal_shares = torch.full((batch_size,), 1 / batch_size, device=context.device)
        self._averages = Averages(context.device, "train/loss")
        self._graphed_fit = Graphed(self.fit, context.device, context.config.cuda_graphs)
        context.log, context.restart_optimizers = self._averages.add, self.groups.restart

    def update(self) -> None:
        context = self._context
        if context.extensions:
            self._begin_extensions()
        self.targets.prepare(self.updates)
        self._graphed_fit(derive_seed(context.config.seed, "fit", self.updates))
        self.updates += 1
        if self.updates % _ZERO_AVERAGES_EVERY == 0:
            self.groups.zero_negligible_averages()
        if self.targets.follows_a_copy(self.updates):
            context.weights.copy_to_target()

    def fit(self) -> None:
        context, network = self._context, self._context.weights.fitted
        batch, target = self.targets.next_batch()

        features = network.features(batch.observation)
        statistics = of_action(network.head(features, False), batch.action)
        update = Update(batch, network, features, statistics, target, context.agent.loss(statistics, target))
        losses = {"train/loss": update.loss}
        for name, extension in context.extensions.items():
            losses |= {f"{name}/{tag}": loss for tag, loss in extension.train().losses(update).items()}
            extension.eval()

        shares = self._sampler.weighted(self._equal_shares, batch.slot)
        self.groups.descend(reduce(operator.add, losses.values()), shares)

        with torch.no_grad():
            priority = update.loss
            for extension in context.extensions.values():
                priority = extension.priority(update, priority)
                extension.after_update()
            self._sampler.report(batch.slot, priority)
            for tag, loss in losses.items():
                context.log(tag, loss)

    def is_finite(self) -> bool:
        return math.isfinite(self._averages.peek().get("train/loss", 0)) and self.groups.are_finite()

    def take_metrics(self) -> dict[str, float]:
        return self._averages.take()

    def state_dict(self) -> dict[str, Any]:
        return {
            "updates": self.updates,
            "targets": self.targets.state_dict(),
            "optimizers": self.groups.state_dict(),
            "averages": self._averages.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.updates = state["updates"]
        self.targets.load_state_dict(state["targets"])
        self.groups.load_state_dict(state["optimizers"])
        self._averages.load_state_dict(state["averages"])

    @torch.no_grad()
    def _begin_extensions(self) -> None:
        self._context.updates.fill_(self.updates)
        self._graphed_fit.generator.manual_seed(derive_seed(self._context.config.seed, "begin", self.updates))
        for extension in self._context.extensions.values():
            extension.before_update(self.updates)
