"""FQF (Yang et al. 2019): quantiles in the middles of intervals whose widths the network proposes."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from distrl.agents.base import Agent, Bootstrap, Predictor, require_count
from distrl.errors import require
from distrl.maths import Particles, particles, quantile
from distrl.networks.heads import FractionHead
from distrl.replay import Batch


class FQF(Agent):
    """Its statistics are the quantiles, then the widths. `extensions.FractionLoss` learns the widths."""

    def __init__(self, num_fractions: int, num_cosines: int, kappa: float) -> None:
        super().__init__()
        require_count("num_fractions", num_fractions, least=2)
        require_count("num_cosines", num_cosines)
        require(kappa >= 0, f"kappa must be at least 0, not {kappa}")
        self.num_statistics = 2 * num_fractions
        self.num_cosines = num_cosines
        self.kappa = kappa

    def mean(self, statistics: Tensor) -> Tensor:
        return particles.mean(self.impute(statistics))

    def impute(self, statistics: Tensor) -> Particles:
        return Particles(*statistics.chunk(2, -1))

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        quantiles, widths = statistics.chunk(2, -1)
        return quantile.loss(quantiles, (widths.cumsum(-1) - widths / 2).detach(), target, self.kappa)

    def bootstrap(self, batch: Batch, target: Predictor, online: Predictor | None) -> Bootstrap:
        # The authors' code weights the target's quantiles equally, however wide their intervals are.
        reward, statistics = super().bootstrap(batch, target, online)
        return Bootstrap(reward, torch.cat(particles.equally_weighted(statistics.chunk(2, -1)[0]), -1))

    def build_head(self, features: int, head: Callable[[int], nn.Module]) -> nn.Module:
        return FractionHead(features, head(1), self.num_cosines, self.num_statistics // 2)
