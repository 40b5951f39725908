"""Running means kept on the device, so that logging waits for it only when they are read."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from distrl.state import Held


class Averages:
    def __init__(self, device: torch.device, *first_names: str) -> None:
        self._zeros = torch.zeros(2, dtype=torch.float64, device=device)
        self._mean_and_one = torch.ones(2, device=device)  # Added to a total and its count in one operation.
        self._totals = Held(device)
        self._totals.write(dict.fromkeys(first_names, self._zeros))

    def add(self, name: str, values: Tensor) -> None:
        if name not in self._totals:
            self._totals.write({name: self._zeros})
        torch.mean(values.detach().float().flatten(), 0, out=self._mean_and_one[0])
        self._totals[name].add_(self._mean_and_one)

    def peek(self) -> dict[str, float]:
        """The mean of everything added since the last `take`, for the names that have any."""
        pairs = {name: totals.tolist() for name, totals in self._totals.items()}
        return {name: total / count for name, (total, count) in pairs.items() if count}

    def take(self) -> dict[str, float]:
        means = self.peek()
        self._totals.write(dict.fromkeys(self._totals, self._zeros))
        return means

    def state_dict(self) -> dict[str, Any]:
        return dict(self._totals)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._totals.write(dict.fromkeys(self._totals, self._zeros) | dict(state))
