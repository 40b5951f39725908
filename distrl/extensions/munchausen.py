"""Munchausen's backup (Vieillard et al. 2020), for any statistics that can be averaged over actions."""

import torch
from torch import Tensor

from distrl.agents import FQF, IQN, Agent
from distrl.agents.base import Bootstrap
from distrl.agents.munchausen import NO_DOUBLE_Q, NO_ROLLOUTS, SoftBackup
from distrl.extensions.base import Context, Extension, needs
from distrl.maths import Particles
from distrl.replay import Batch


class Munchausen(Extension):
    """`online_bonus` takes the bonus from the online network, and not from the target network."""

    def __init__(
        self, context: Context, temperature: float, scale: float, least_bonus: float, online_bonus: bool
    ) -> None:
        super().__init__(context)
        self.backup = SoftBackup(temperature, scale, least_bonus)
        agent, name = context.agent, context.config.agent["name"]
        needs(not context.config.learning.double_q, f"learning.double_q makes no sense: {NO_DOUBLE_Q}")
        needs(context.config.rollout.steps is None, f"rollout.steps makes no sense: {NO_ROLLOUTS}")
        is_greedy = type(agent).bootstrap in (Agent.bootstrap, IQN.bootstrap, FQF.bootstrap)
        needs(is_greedy, f"{name} has a backup of its own, which this would replace")
        needs(
            context.device.type == "meta" or _can_be_averaged(agent, context.device),
            f"it averages statistics over next actions, and an average of {name}'s has another mean",
        )
        self.online_bonus = online_bonus

    def bootstrap(self, batch: Batch) -> Bootstrap:
        following, reward = self.context.weights.target, self._with_bonus(batch)
        return self.backup.bootstrap(
            self.context.agent, reward, batch.discount, following(batch.next_observation)
        )

    def _with_bonus(self, batch: Batch) -> Tensor:
        network = self.context.weights.online if self.online_bonus else self.context.weights.target
        return batch.reward + self.backup.bonus(self.context.agent, network(batch.observation), batch.action)


class SharedNoiseMunchausen(Munchausen):
    """Its online bonus comes from the loss's own pass, so the noise partly cancels in the error."""

    def adjust_target(self, batch: Batch, target: Particles, predicted: Tensor) -> Particles:
        if not self.online_bonus:
            return target
        bonus = self.backup.bonus(self.context.agent, predicted, batch.action)
        return Particles(target.values + bonus[:, None], target.weights)

    def _with_bonus(self, batch: Batch) -> Tensor:
        return batch.reward if self.online_bonus else super()._with_bonus(batch)


def _can_be_averaged(agent: Agent, device: torch.device) -> bool:
    """Tells if the mean is linear in the statistics. Their second half may be levels, so it is fixed."""
    statistics = torch.ones(3, agent.num_statistics, device=device)
    statistics[:, : (agent.num_statistics + 1) // 2] = torch.tensor([[-8.0], [0], [3]], device=device)
    low, middle, high = agent.mean(statistics)
    return bool(torch.isclose((3 * low + 8 * high) / 11, middle, atol=1e-3))
