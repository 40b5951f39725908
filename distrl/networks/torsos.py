"""Torsos for vectors, and what all torsos share.

A torso maps observations [B, stack, ...] to features [B, F], and is given the stacked observation space.
A convolutional one has a `map_shape`: the (height, width, channels) that its features are flattened from.
"""

import itertools
import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from distrl.errors import BadArgument

_MOST_FOURIER_FEATURES = 1_000_000


class MLP(nn.Sequential):
    def __init__(self, space: Box, widths: list[int], layer_norm: bool = False) -> None:
        require_sizes(widths=widths)
        sizes = itertools.pairwise([math.prod(space.shape), *widths])
        pairs = [(nn.Linear(inputs, width), activation(width, layer_norm)) for inputs, width in sizes]
        super().__init__(nn.Flatten(), *itertools.chain(*pairs))


class Fourier(nn.Module):
    """cos(π c·x) for every non-zero c in {0…order}^d, with x scaled to [0, 1] (Konidaris et al. 2011)."""

    stays_fp32 = True  # In bf16, an angle of 40 would be rounded to a multiple of 0.25.
    low: Tensor
    span: Tensor
    frequencies: Tensor

    def __init__(self, space: Box, order: int, unbounded_limit: float) -> None:
        super().__init__()
        dimensions = math.prod(space.shape)
        if order < 1 or dimensions * math.log(order + 1) > math.log(_MOST_FOURIER_FEATURES):
            raise BadArgument(
                f"order must be at least 1 and give at most {_MOST_FOURIER_FEATURES:,} features, "
                f"not {order + 1}^{dimensions}"
            )
        if unbounded_limit <= 0:
            raise BadArgument(f"unbounded_limit must be above 0, not {unbounded_limit}")
        bounds = np.stack([space.low.ravel(), space.high.ravel()])
        bounds = np.where(np.abs(bounds) < 1e30, bounds, np.sign(bounds) * unbounded_limit)
        low, high = torch.tensor(bounds, dtype=torch.float32)
        coefficients = torch.tensor(list(itertools.product(range(order + 1), repeat=dimensions)))
        # Each c is the sum of one that is zero in the later dimensions and one that is zero in the earlier.
        self.later = (order + 1) ** (dimensions // 2)
        halves = torch.cat([coefficients[:: self.later], coefficients[: self.later]])
        self.register_buffer("low", low, persistent=False)
        self.register_buffer("span", (high - low).clamp(min=1e-12), persistent=False)
        self.register_buffer("frequencies", torch.pi * halves.T.contiguous(), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        scaled = ((observation.flatten(1) - self.low) / self.span).clamp(0, 1)
        angles = scaled @ self.frequencies
        a, b = angles[:, : -self.later], angles[:, -self.later :]
        # cos(a + b) = cos a cos b − sin a sin b, which costs far less than a cosine for every feature.
        cosines = torch.stack([a.cos(), -a.sin()], 2) @ torch.stack([b.cos(), b.sin()], 1)
        return cosines.flatten(1)[:, 1:].to(observation.dtype)


def activation(width: int, layer_norm: bool, gelu: bool = False, axis: int = -1) -> nn.Module:
    """What follows a layer with `width` outputs along `axis`. An image is normalised pixel by pixel."""
    function = nn.GELU("tanh") if gelu else nn.ReLU()
    return nn.Sequential(_LayerNorm(width, axis), function) if layer_norm else function


class _LayerNorm(nn.LayerNorm):
    def __init__(self, width: int, axis: int) -> None:
        super().__init__(width, eps=1e-6)
        self.axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(self.axis, -1)).movedim(-1, self.axis)


def flatten(images: Tensor) -> Tensor:
    """In channels-last order, which needs no copy."""
    return images.permute(0, 2, 3, 1).flatten(1)


def require_images(space: Box) -> None:
    if len(space.shape) != 3 or space.dtype != np.uint8:
        raise BadArgument("_target_ is a network for images; for vectors use network=mlp or fourier")


def require_sizes(**lists: list[int]) -> None:
    for name, sizes in lists.items():
        if not sizes or not all(type(size) is int and 1 <= size <= 65_536 for size in sizes):
            raise BadArgument(f"{name} must be a list of whole numbers from 1 to 65,536, not {sizes}")
