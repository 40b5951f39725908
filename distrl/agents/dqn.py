"""DQN (Mnih et al. 2015): one statistic, the mean."""

from torch import Tensor
from torch.nn.functional import huber_loss

from distrl.agents.base import Agent
from distrl.errors import require
from distrl.maths import Particles, particles


class DQN(Agent):
    num_statistics = 1

    def __init__(self, huber_threshold: float) -> None:
        super().__init__()
        require(huber_threshold > 0, f"huber_threshold must be above 0, not {huber_threshold}")
        self.huber_threshold = huber_threshold

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics[..., :1].squeeze(-1)  # Unlike an index, it costs the gradient nothing.

    def impute(self, statistics: Tensor) -> Particles:
        return particles.equally_weighted(statistics)

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        value = self.mean(statistics)
        return huber_loss(value, particles.mean(target), reduction="none", delta=self.huber_threshold)
