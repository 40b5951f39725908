"""Tabular learning rules. Like an agent, each says what its K statistics mean and how they move."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from distrl.lab.tabular.distributions import huber_quantiles_of, quantiles_of
from distrl.lab.tabular.huber_solver import huber_particles
from distrl.maths import categorical, expectile, quantile
from distrl.maths.levels import midpoints
from distrl.maths.particles import Particles, equally_weighted, mean
from distrl.maths.scipy_solver import ExpectileSolver


class Rule(ABC):
    @abstractmethod
    def statistics_of(self, particles: Particles) -> Tensor:
        """Returns what the rule would learn from a fixed distribution: [..., N] -> [..., K]."""

    @abstractmethod
    def impute(self, statistics: Tensor) -> Particles:
        """[..., K] -> [..., N]"""

    def update(self, statistics: Tensor, target: Particles, step_size: float) -> Tensor:
        """Takes a step towards the target, by default a mixture with its statistics: [..., K] -> [..., K]."""
        return statistics.lerp(self.statistics_of(target), step_size)

    def mean(self, statistics: Tensor) -> Tensor:
        """Returns the value by which actions are chosen: [..., K] -> [...]."""
        return mean(self.impute(statistics))

    def zero_table(self, *shape: int) -> Tensor:
        """Returns the statistics of a return that is certainly 0: [*shape, K]."""
        return self.statistics_of(equally_weighted(torch.zeros(*shape, 1, dtype=torch.float64)))


def descend(loss: Callable[[Tensor], Tensor], point: Tensor, step_size: float) -> Tensor:
    """Takes one step of gradient descent on the sum of the losses."""
    variable = point.detach().requires_grad_()
    return point - step_size * torch.autograd.grad(loss(variable).sum(), variable)[0]


class Expected(Rule):
    """SARSA and Q-learning: the one statistic is the mean."""

    def statistics_of(self, particles: Particles) -> Tensor:
        return mean(particles)[..., None]

    def impute(self, statistics: Tensor) -> Particles:
        return equally_weighted(statistics)


@dataclass(frozen=True)
class Categorical(Rule):
    """CDRL: masses on a fixed support, mixed with the projected target's."""

    support: Tensor

    def statistics_of(self, particles: Particles) -> Tensor:
        return categorical.project(particles, self.support)

    def impute(self, statistics: Tensor) -> Particles:
        return Particles(self.support.expand_as(statistics), statistics)

    def cramer_loss(self, masses: Tensor, target: Particles) -> Tensor:
        """ℓ₂² / 2c for atoms c apart, the scale of Lyle et al.'s Proposition 6: [..., K] -> [...]."""
        spacing = self.support[1] - self.support[0]
        return categorical.squared_cramer(masses, self.statistics_of(target), self.support) / (2 * spacing)


def masses_of(cdf: Tensor) -> Tensor:
    return pad(cdf, (1, 0)).diff()


class CdfGradient(Categorical):
    """Descends the Cramér loss with respect to the CDF."""

    def update(self, statistics: Tensor, target: Particles, step_size: float) -> Tensor:
        cdf = statistics.cumsum(-1)
        return masses_of(descend(lambda cdf: self.cramer_loss(masses_of(cdf), target), cdf, step_size))


class PmfGradient(Categorical):
    """Descends the Cramér loss with respect to the masses, which may then be negative or not sum to 1."""

    def update(self, statistics: Tensor, target: Particles, step_size: float) -> Tensor:
        # The loss has curvature 1 in the CDF. In the masses it has up to ‖C‖², C being the cumulative sum,
        # so the step is divided by that: the CDF's own step would diverge.
        curvature = (2 * math.sin(math.pi / (4 * len(self.support) + 2))) ** -2
        return descend(lambda masses: self.cramer_loss(masses, target), statistics, step_size / curvature)


@dataclass(frozen=True)
class Quantiles(Rule):
    """QDRL, or with κ > 0 Huber quantiles. The statistics are backed up as if they were samples."""

    taus: Tensor
    kappa: float = 0.0

    def statistics_of(self, particles: Particles) -> Tensor:
        if self.kappa == 0:
            return quantiles_of(particles, self.taus)
        return huber_quantiles_of(particles, self.taus, self.kappa)

    def impute(self, statistics: Tensor) -> Particles:
        return equally_weighted(statistics)

    def update(self, statistics: Tensor, target: Particles, step_size: float) -> Tensor:
        return descend(
            lambda point: quantile.loss(point, self.taus, target, self.kappa), statistics, step_size
        )


class ImputedHuberQuantiles(Quantiles):
    def impute(self, statistics: Tensor) -> Particles:
        found = np.apply_along_axis(huber_particles, -1, statistics.numpy(), self.taus.numpy(), self.kappa)
        return equally_weighted(torch.from_numpy(found))


@dataclass(frozen=True)
class NaiveExpectiles(Rule):
    """EDRL-Naive: the expectiles are backed up as if they were samples. The middle level is 0.5."""

    taus: Tensor

    def statistics_of(self, particles: Particles) -> Tensor:
        return expectile.expectiles_of(particles, self.taus)

    def impute(self, statistics: Tensor) -> Particles:
        return equally_weighted(statistics)

    def update(self, statistics: Tensor, target: Particles, step_size: float) -> Tensor:
        return descend(lambda point: expectile.loss(point, self.taus, target), statistics, step_size)

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics[..., len(self.taus) // 2]


class ScipyExpectiles(NaiveExpectiles):
    """EDRL as in the paper."""

    def impute(self, statistics: Tensor) -> Particles:
        rows = statistics.reshape(-1, statistics.shape[-1]).numpy()
        particles = ExpectileSolver(self.taus.numpy())(rows)
        return equally_weighted(torch.from_numpy(particles).view(statistics.shape))


class ClosedFormExpectiles(NaiveExpectiles):
    """EDRL with the closed-form imputation."""

    def impute(self, statistics: Tensor) -> Particles:
        return expectile.impute(statistics, self.taus)


def compared(support: Tensor) -> dict[str, Rule]:
    """Returns the rules that Rowland et al. compare, each with one statistic for each of the atoms."""
    taus = midpoints(len(support))
    return {
        "CDRL": Categorical(support),
        "QDRL": Quantiles(taus),
        "EDRL (SciPy)": ScipyExpectiles(taus),
        "EDRL (closed form)": ClosedFormExpectiles(taus),
    }
