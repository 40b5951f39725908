"""C51 (Bellemare et al. 2017): the logits of a distribution on fixed atoms."""

import torch
from torch import Tensor

from distrl.agents.base import Agent, require_count
from distrl.errors import require
from distrl.maths import Particles, categorical


class C51(Agent):
    support: Tensor

    def __init__(self, num_atoms: int, min_return: float, max_return: float) -> None:
        super().__init__()
        require_count("num_atoms", num_atoms, least=2)
        require(min_return < max_return, f"min_return must be below max_return ({max_return})")
        self.num_statistics = num_atoms
        self.register_buffer("support", torch.linspace(min_return, max_return, num_atoms))

    def masses(self, statistics: Tensor) -> Tensor:
        return statistics.softmax(-1)

    def mean(self, statistics: Tensor) -> Tensor:
        return self.masses(statistics) @ self.support

    def impute(self, statistics: Tensor) -> Particles:
        return Particles(self.support.expand_as(statistics), self.masses(statistics))

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        return categorical.cross_entropy(statistics, categorical.project(target, self.support))
