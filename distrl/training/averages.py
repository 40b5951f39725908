"""Running means kept on the device, so that logging waits for it only when they are read."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


class Averages:
    def __init__(self, device: torch.device, *first_names: str) -> None:
        self._device = device
        self._mean_and_one = torch.ones(2, device=device)  # Added to a total and its count in one operation.
        self._totals: dict[str, Tensor] = {}
        for name in first_names:
            self._total(name)

    def add(self, name: str, values: Tensor) -> None:
        torch.mean(values.detach().float().flatten(), 0, out=self._mean_and_one[0])
        self._total(name).add_(self._mean_and_one)

    def peek(self) -> dict[str, float]:
        """The mean of everything added since the last `take`, for the names that have any."""
        pairs = {name: totals.tolist() for name, totals in self._totals.items()}
        return {name: total / count for name, (total, count) in pairs.items() if count}

    def take(self) -> dict[str, float]:
        means = self.peek()
        torch._foreach_zero_(list(self._totals.values()))
        return means

    def state_dict(self) -> dict[str, Any]:
        return dict(self._totals)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        torch._foreach_zero_(list(self._totals.values()))
        for name, total in state.items():
            self._total(name).copy_(total)

    def _total(self, name: str) -> Tensor:
        """The sum and the count of the means under this name."""
        if name not in self._totals:
            self._totals[name] = torch.zeros(2, dtype=torch.float64, device=self._device)
        return self._totals[name]
