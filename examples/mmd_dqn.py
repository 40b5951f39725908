"""MMD-DQN (Nguyen-Tang et al. 2021): free particles, fitted by maximum mean discrepancy."""

import torch
from torch import Tensor

from distrl.agents import Agent
from distrl.maths import Particles


class MMDDQN(Agent):
    bandwidths: Tensor

    def __init__(self, num_particles: int, bandwidths: list[float]) -> None:
        super().__init__()
        self.num_statistics = num_particles
        self.register_buffer("bandwidths", torch.tensor(bandwidths, dtype=torch.float32))

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics.mean(-1)

    def impute(self, statistics: Tensor) -> Particles:
        return Particles(statistics, torch.full_like(statistics, 1 / self.num_statistics))

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        """MMD² = E k(Z, Z) − 2 E k(Z, T) + E k(T, T)"""
        own = self.impute(statistics)
        return self._kernel(own, own) - 2 * self._kernel(own, target) + self._kernel(target, target)

    def _kernel(self, first: Particles, second: Particles) -> Tensor:
        """The mean over pairs of k(x, y) = Σ_h exp(−(x − y)² / h)."""
        gaps = first.values[..., :, None] - second.values[..., None, :]
        similarity = (-gaps[..., None].square() / self.bandwidths).exp().sum(-1)
        return (first.weights[..., :, None] * similarity * second.weights[..., None, :]).sum((-2, -1))
