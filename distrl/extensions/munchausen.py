"""Munchausen's backup (Vieillard et al. 2020), for any statistics that can be averaged over actions."""

import torch
from torch import Tensor

from distrl.agents import FQF, IQN, Agent
from distrl.agents.base import Bootstrap, of_action
from distrl.agents.munchausen import NO_DOUBLE_Q, require_munchausen_settings
from distrl.extensions.base import Batch, Context, Extension, needs


class Munchausen(Extension):
    """With π = softmax(Q / t): r + scale × t·log π(a|s) + γ Σ_b π(b|s′) (Z(s′, b) − t·log π(b|s′))."""

    def __init__(
        self, context: Context, temperature: float, scale: float, least_bonus: float, online_bonus: bool
    ) -> None:
        super().__init__(context)
        require_munchausen_settings(temperature, scale, least_bonus)
        agent, name = context.agent, context.config.agent["name"]
        needs(not context.config.learning.double_q, f"learning.double_q makes no sense: {NO_DOUBLE_Q}")
        is_greedy = type(agent).bootstrap in (Agent.bootstrap, IQN.bootstrap, FQF.bootstrap)
        needs(is_greedy, f"{name} has a backup of its own, which this would replace")
        needs(
            context.device.type == "meta" or _can_be_averaged(agent, context.device),
            f"it averages statistics over next actions, and an average of {name}'s has another mean",
        )
        self.temperature, self.scale, self.least_bonus = temperature, scale, least_bonus
        self.online_bonus = online_bonus

    def bootstrap(self, batch: Batch) -> Bootstrap:
        weights = self.context.weights
        now = (weights.online if self.online_bonus else weights.target)(batch.observation)
        bonus = self.temperature * of_action(self._log_policy(now)[..., None], batch.action)[:, 0]
        statistics = weights.target(batch.next_observation)
        log_policy = self._log_policy(statistics)
        policy = log_policy.exp()
        entropy = -(policy * log_policy).sum(-1)
        reward = batch.reward + self.scale * bonus.clamp(min=self.least_bonus)
        return Bootstrap(
            reward + batch.discount * self.temperature * entropy, (policy[..., None] * statistics).sum(1)
        )

    def _log_policy(self, statistics: Tensor) -> Tensor:
        return (self.context.agent.mean(statistics) / self.temperature).log_softmax(-1)


def _can_be_averaged(agent: Agent, device: torch.device) -> bool:
    """Whether the mean is linear in the statistics. The second half stays put, since it may be levels."""
    statistics = torch.ones(3, agent.num_statistics, device=device)
    statistics[:, : (agent.num_statistics + 1) // 2] = torch.tensor([[-8.0], [0], [3]], device=device)
    low, middle, high = agent.mean(statistics)
    return bool(torch.isclose((3 * low + 8 * high) / 11, middle, atol=1e-3))
