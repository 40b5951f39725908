"""Running means kept on the device, so that logging waits for it only when they are read."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from distrl.state import TensorState


class Averages(TensorState):
    def __init__(self, names: Iterable[str], device: torch.device) -> None:
        self._totals = {name: torch.zeros(2, dtype=torch.float64, device=device) for name in names}

    def add(self, name: str, values: Tensor) -> None:
        total, count = self._totals[name]
        total += values.detach().mean()
        count += 1

    def peek(self) -> dict[str, float]:
        """The mean of everything added since the last `take`, for the names that have any."""
        pairs = {name: totals.tolist() for name, totals in self._totals.items()}
        return {name: total / count for name, (total, count) in pairs.items() if count}

    def take(self) -> dict[str, float]:
        means = self.peek()
        for totals in self._totals.values():
            totals.zero_()
        return means

    def state_dict(self) -> dict[str, Any]:
        return dict(self._totals)
