"""IQN (Dabney et al. 2018): quantiles at levels drawn afresh for every prediction."""

from collections.abc import Callable

from torch import Tensor, nn

from distrl.agents.base import Agent, Bootstrap, Predictor, require_count
from distrl.errors import require
from distrl.maths import Particles, particles, quantile
from distrl.networks.heads import ImplicitHead
from distrl.replay import Batch


class IQN(Agent):
    """A prediction carries its levels: its statistics are the quantiles, then the levels drawn for them."""

    def __init__(self, num_levels: int, num_acting_levels: int, num_cosines: int, kappa: float) -> None:
        super().__init__()
        require_count("num_levels", num_levels)
        require_count("num_acting_levels", num_acting_levels)
        require_count("num_cosines", num_cosines)
        require(kappa >= 0, f"kappa must be at least 0, not {kappa}")
        self.num_statistics = 2 * num_levels
        self.num_levels = num_levels
        self.num_acting_levels = num_acting_levels
        self.num_cosines = num_cosines
        self.kappa = kappa

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics.chunk(2, -1)[0].mean(-1)

    def impute(self, statistics: Tensor) -> Particles:
        return particles.equally_weighted(statistics.chunk(2, -1)[0])

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        quantiles, taus = statistics.chunk(2, -1)
        return quantile.loss(quantiles, taus.detach(), target, self.kappa)

    def bootstrap(self, batch: Batch, target: Predictor, online: Predictor | None) -> Bootstrap:
        # The action is chosen from levels of its own: reusing the backed-up ones would favour lucky draws.
        return super().bootstrap(batch, target, online or target)

    def build_head(self, features: int, head: Callable[[int], nn.Module]) -> nn.Module:
        return ImplicitHead(features, head(1), self.num_cosines, self.num_levels, self.num_acting_levels)
