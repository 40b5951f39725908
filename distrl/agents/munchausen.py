"""Munchausen DQN (Vieillard et al. 2020): DQN with a soft backup and a log-policy bonus."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from distrl.agents.base import Bootstrap, Predictor, of_action
from distrl.agents.dqn import DQN
from distrl.errors import require
from distrl.replay import Transitions

NO_DOUBLE_Q = "its target averages over next actions, so there is no argmax to decouple"


class MunchausenDQN(DQN):
    refuses: ClassVar[Mapping[str, str]] = {"learning.double_q": NO_DOUBLE_Q}

    def __init__(self, huber_threshold: float, temperature: float, scale: float, least_bonus: float) -> None:
        super().__init__(huber_threshold)
        require_munchausen_settings(temperature, scale, least_bonus)
        self.temperature = temperature
        self.scale = scale
        self.least_bonus = least_bonus

    def bootstrap(self, batch: Transitions, target: Predictor, online: Predictor | None) -> Bootstrap:
        values = target(batch.observation)
        bonus = of_action(values, batch.action) - self._soft_value(values)  # t·log π(a|s)
        reward = batch.reward + self.scale * bonus[:, 0].clamp(min=self.least_bonus)
        return Bootstrap(reward, self._soft_value(target(batch.next_observation)))

    def _soft_value(self, values: Tensor) -> Tensor:
        """Σ_b π(b)(Q(b) − t·log π(b)) = t·log Σ_b exp(Q(b)/t): [B, A, 1] -> [B, 1]."""
        return self.temperature * (values / self.temperature).logsumexp(1)


def require_munchausen_settings(temperature: float, scale: float, least_bonus: float) -> None:
    require(temperature > 0, f"temperature must be above 0, not {temperature}")
    require(0 <= scale <= 1, f"scale must be from 0 to 1, not {scale}")
    require(least_bonus <= 0, f"least_bonus must be at most 0, not {least_bonus}")
