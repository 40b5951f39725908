"""HL-Gauss (Farebrother et al. 2024): DQN's target, blurred into a histogram and fitted by cross-entropy."""

import torch
from torch import Tensor

from distrl.agents.base import Agent, require_count
from distrl.errors import require
from distrl.maths import Particles, categorical, particles


class HLGauss(Agent):
    """The histogram is no distribution of returns: only its mean is backed up.

    It has C51's loss without C51's distribution, so it tests which of the two helps.
    """

    edges: Tensor
    centres: Tensor

    def __init__(self, num_bins: int, min_return: float, max_return: float, sigma_bins: float) -> None:
        super().__init__()
        require_count("num_bins", num_bins, least=2)
        require(min_return < max_return, f"min_return must be below max_return ({max_return})")
        require(sigma_bins > 0, f"sigma_bins must be above 0, not {sigma_bins}")
        self.num_statistics = num_bins
        self.bounds = (min_return, max_return)
        self.sigma = sigma_bins * (max_return - min_return) / num_bins
        self.register_buffer("edges", torch.linspace(min_return, max_return, num_bins + 1))
        self.register_buffer("centres", (self.edges[1:] + self.edges[:-1]) / 2)

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics.softmax(-1) @ self.centres

    def impute(self, statistics: Tensor) -> Particles:
        return particles.equally_weighted(self.mean(statistics)[..., None])

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        value = particles.mean(target).clamp(*self.bounds)  # Far outside, no bin would have any mass.
        masses = ((self.edges - value[..., None]) / (self.sigma * 2**0.5)).erf().diff()
        return categorical.cross_entropy(statistics, masses / masses.sum(-1, keepdim=True))
