"""S51 (Lyle et al. 2019, 5.2): C51 with no softmax, fitted by the squared Cramér distance."""

from torch import Tensor
from torch.nn.functional import pad

from distrl.agents.c51 import C51
from distrl.errors import require
from distrl.maths import Particles, categorical


class S51(C51):
    """The outputs are masses (`gradient="pmf"`) or their running sums (`gradient="cdf"`)."""

    def __init__(self, num_atoms: int, min_return: float, max_return: float, gradient: str) -> None:
        super().__init__(num_atoms, min_return, max_return)
        require(gradient in ("cdf", "pmf"), f"gradient must be cdf or pmf, not {gradient}")
        self.gradient = gradient

    def masses(self, statistics: Tensor) -> Tensor:
        # Outputs start near 0. Unless targets have mass 1, a target of mass 0 would be a fixed point.
        masses = self._unnormalised(statistics)
        return masses + (1 - masses.sum(-1, keepdim=True)) / self.num_statistics

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        target_masses = categorical.project(target, self.support)
        return categorical.squared_cramer(self._unnormalised(statistics), target_masses, self.support)

    def _unnormalised(self, statistics: Tensor) -> Tensor:
        return statistics if self.gradient == "pmf" else pad(statistics, (1, 0)).diff()
