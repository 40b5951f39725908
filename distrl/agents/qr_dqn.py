"""QR-DQN (Dabney et al. 2017): quantiles at fixed levels."""

from torch import Tensor

from distrl.agents.base import Agent, require_count
from distrl.errors import require
from distrl.maths import Particles, levels, particles, quantile


class QRDQN(Agent):
    taus: Tensor

    def __init__(self, num_quantiles: int, kappa: float) -> None:
        super().__init__()
        require_count("num_quantiles", num_quantiles)
        require(kappa >= 0, f"kappa must be at least 0, not {kappa}")
        self.num_statistics = num_quantiles
        self.kappa = kappa
        self.register_buffer("taus", levels.midpoints(num_quantiles).float())

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics.mean(-1)

    def impute(self, statistics: Tensor) -> Particles:
        return particles.equally_weighted(statistics)

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        return quantile.loss(statistics, self.taus, target, self.kappa)
