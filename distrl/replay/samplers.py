"""Which slots of the replay buffer may be sampled, and how often."""

import math
from typing import Any

import torch
from torch import Tensor

from distrl.configs.schema import ReplayConfig
from distrl.system.state import TensorState, in_any_order

_UNIT = 2**20  # The integer weight of priority 1.
_MOST_WEIGHT = 2**32  # A billion such weights still sum within int64.


class Sampler(TensorState):
    """Draws slots in proportion to integer weights, from a square table and its row sums.

    A draw is two searches of √slots entries. Integer sums are exact, so they never drift, come out the same
    on every device, and cannot land on a slot of weight 0. Here every open slot weighs the same.
    """

    def __init__(self, slots: int, device: torch.device) -> None:
        self._side = math.isqrt(slots - 1) + 1
        self._weights = torch.zeros(self._side, self._side, dtype=torch.int64, device=device)
        self._row_sums = torch.zeros(self._side, dtype=torch.int64, device=device)
        self._new_weight = torch.tensor(_UNIT, device=device)

    def admit(self, slots: Tensor, usable: Tensor) -> None:
        """Lets each slot be sampled where `usable` is true, and bars the others."""
        self._set(slots, usable * self._new_weight)

    def draw(self, count: int) -> Tensor:
        """Draws `count` slots independently, with replacement."""
        row_ends = self._row_sums.cumsum(0)
        uniform = torch.rand(count, dtype=torch.float64, device=row_ends.device)
        points = (uniform * row_ends[-1]).long()  # A factor below 1 never rounds up to the whole sum.
        rows = torch.searchsorted(row_ends, points, right=True)
        within_row = row_ends[rows] - points  # Uniform from 1 to the row's sum.
        ends = self._weights.index_select(0, rows).cumsum(1)
        return torch.searchsorted(ends, within_row[:, None])[:, 0].add(rows, alpha=self._side)

    def weighted(self, loss_weights: Tensor, slots: Tensor) -> Tensor:
        """Multiplies each example's weight [B] in the loss by its importance weight, which here is 1."""
        return loss_weights

    def report(self, slots: Tensor, losses: Tensor) -> None:
        """Updates the priorities of `slots` from their losses. Uniform sampling has none to update."""

    def anneal(self, frames: int) -> None:
        """Advances the importance weights' schedule. Unlike the other methods, it is never in a graph."""

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self._weights, "row_sums": self._row_sums, "new_weight": self._new_weight}

    @in_any_order()
    def _set(self, slots: Tensor, weights: Tensor) -> None:
        # The maximum settles a slot drawn twice in the same way on every device, and a row has one sum.
        self._weights.view(-1).scatter_reduce_(0, slots, weights, "amax", include_self=False)
        rows = slots // self._side
        self._row_sums.index_copy_(0, rows, self._weights.index_select(0, rows).sum(1))


class PrioritizedSampler(Sampler):
    """Draws in proportion to loss^exponent (Schaul et al. 2016). New transitions get the top priority."""

    def __init__(self, slots: int, device: torch.device, config: ReplayConfig) -> None:
        super().__init__(slots, device)
        self._config = config
        self._importance_exponent = torch.tensor(config.initial_importance, device=device)

    def importance(self, slots: Tensor) -> Tensor:
        weights = self._weights.view(-1)[slots]
        return (weights.min() / weights) ** self._importance_exponent  # (N·P)^−β over the batch's greatest

    def weighted(self, loss_weights: Tensor, slots: Tensor) -> Tensor:
        return loss_weights * self.importance(slots)

    def report(self, slots: Tensor, losses: Tensor) -> None:
        priorities = (losses**self._config.priority_exponent).nan_to_num()
        weights = (priorities * _UNIT).clamp(1, _MOST_WEIGHT).long()
        self._set(slots, weights)
        self._new_weight.clamp_(min=weights.max())

    def anneal(self, frames: int) -> None:
        first, last = self._config.initial_importance, self._config.final_importance
        self._importance_exponent.fill_(
            first + (last - first) * min(frames / self._config.importance_frames, 1)
        )
