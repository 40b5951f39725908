"""The levels τ at which quantiles or expectiles are learnt."""

import torch
from torch import Tensor


def midpoints(count: int) -> Tensor:
    """τ_k = (2k − 1) / 2K, in float64."""
    return (torch.arange(count, dtype=torch.float64) + 0.5) / count


def evenly_spaced(count: int, lowest: float) -> Tensor:
    """Returns float64 levels from `lowest` to 1 − `lowest`. An odd count has exactly 0.5 in the middle."""
    offsets = torch.arange(count, dtype=torch.float64) - (count - 1) / 2
    return 0.5 + offsets * (1 - 2 * lowest) / max(count - 1, 1)
