"""Munchausen's backup (Vieillard et al. 2020), which is soft and has a log-policy bonus, and DQN with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from distrl.agents.base import Agent, Bootstrap, Predictor, of_action
from distrl.agents.dqn import DQN
from distrl.errors import require
from distrl.replay import Batch

NO_DOUBLE_Q = "its target averages over next actions, so there is no argmax to decouple"
NO_ROLLOUTS = "its soft backup is defined for one step, and not along a λ-return"


@dataclass(frozen=True)
class SoftBackup:
    """The target is r + scale × t·log π(a|s) + γ Σ_b π(b|s′) (Z(s′, b) − t·log π(b|s′)); π = softmax(Q/t)."""

    temperature: float
    scale: float
    least_bonus: float

    def __post_init__(self) -> None:
        require(self.temperature > 0, f"temperature must be above 0, not {self.temperature}")
        require(0 <= self.scale <= 1, f"scale must be from 0 to 1, not {self.scale}")
        require(self.least_bonus <= 0, f"least_bonus must be at most 0, not {self.least_bonus}")

    def bonus(self, agent: Agent, statistics: Tensor, action: Tensor) -> Tensor:
        """scale × t·log π(a|s), clipped from below: [B, A, K], [B] -> [B]."""
        values = agent.mean(statistics)[..., None]
        log_policy = of_action(values, action) - self._soft_value(values)
        return self.scale * log_policy[:, 0].clamp(min=self.least_bonus)

    def bootstrap(self, agent: Agent, reward: Tensor, discount: Tensor, following: Tensor) -> Bootstrap:
        """Returns the sum over next actions, from the next state's statistics [B, A, K]."""
        values = agent.mean(following)[..., None]
        soft_value = self._soft_value(values)
        if agent.num_statistics == 1:
            return Bootstrap(reward, soft_value)
        policy = (values / self.temperature).softmax(1)
        entropy_term = (soft_value - (policy * values).sum(1))[:, 0]  # Not all statistics can be shifted.
        return Bootstrap(reward.addcmul(discount, entropy_term), (policy * following).sum(1))

    def _soft_value(self, values: Tensor) -> Tensor:
        """Σ_b π(b)(Q(b) − t·log π(b)) = t·log Σ_b exp(Q(b)/t): [B, A, 1] -> [B, 1]."""
        return self.temperature * (values / self.temperature).logsumexp(1)


class MunchausenDQN(DQN):
    refuses: ClassVar[Mapping[str, str]] = {"learning.double_q": NO_DOUBLE_Q, "rollout.steps": NO_ROLLOUTS}

    def __init__(self, huber_threshold: float, temperature: float, scale: float, least_bonus: float) -> None:
        super().__init__(huber_threshold)
        self.backup = SoftBackup(temperature, scale, least_bonus)

    def bootstrap(self, batch: Batch, target: Predictor, online: Predictor | None) -> Bootstrap:
        reward = batch.reward + self.backup.bonus(self, target(batch.observation), batch.action)
        return self.backup.bootstrap(self, reward, batch.discount, target(batch.next_observation))
