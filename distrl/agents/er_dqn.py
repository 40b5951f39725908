"""ER-DQN (Rowland et al. 2019): expectiles at fixed levels."""

import torch
from torch import Tensor

from distrl.agents.base import Agent, require_count
from distrl.errors import require
from distrl.maths import Particles, expectile, levels, particles
from distrl.maths.scipy_solver import ExpectileSolver


class NaiveERDQN(Agent):
    """Backs expectiles up as if they were samples, which shrinks the spread and biases the mean."""

    taus: Tensor  # They are in float64, as imputation needs them.

    def __init__(self, num_expectiles: int, spacing: str, lowest_level: float) -> None:
        super().__init__()
        require_count("num_expectiles", num_expectiles)
        require(num_expectiles % 2 == 1, "num_expectiles must be odd, so that the middle one is the mean")
        require(spacing in ("even", "midpoints"), f"spacing must be even or midpoints, not {spacing}")
        require(0 < lowest_level < 0.5, f"lowest_level must be between 0 and 0.5, not {lowest_level}")
        self.num_statistics = num_expectiles
        if spacing == "even":
            self.register_buffer("taus", levels.evenly_spaced(num_expectiles, lowest_level))
        else:
            self.register_buffer("taus", levels.midpoints(num_expectiles))

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics[..., self.num_statistics // 2]

    def impute(self, statistics: Tensor) -> Particles:
        return particles.equally_weighted(statistics)

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        return expectile.loss(statistics, self.taus, target)


class ERDQN(NaiveERDQN):
    """Backs up particles that have the predicted expectiles."""

    def __init__(
        self, num_expectiles: int, spacing: str, lowest_level: float, strategy: str, jacobian: bool
    ) -> None:
        super().__init__(num_expectiles, spacing, lowest_level)
        if strategy == "scipy":
            self.solver = ExpectileSolver(self.taus.numpy(), jacobian)

    def impute(self, statistics: Tensor) -> Particles:
        if self.solver is None:
            return expectile.impute(statistics, self.taus)
        rows = statistics.detach().reshape(-1, self.num_statistics).cpu().double().numpy()
        return particles.equally_weighted(
            torch.from_numpy(self.solver(rows)).to(statistics).view_as(statistics)
        )

    def diagnose(self, statistics: Tensor, imputed: Particles) -> dict[str, Tensor]:
        residual = expectile.residual(statistics, self.taus.to(statistics.dtype), imputed)
        return {
            "imputation/residual": residual.abs().amax(-1),
            "imputation/mean_error": (particles.mean(imputed) - self.mean(statistics)).abs(),
        }
