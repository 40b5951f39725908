"""The residual network of Espeholt et al. 2018, with the additions of Clark et al.'s Beyond the Rainbow."""

from itertools import pairwise

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import adaptive_max_pool2d, conv2d, max_pool2d, normalize

from distrl.errors import BadArgument
from distrl.networks.torsos import flatten, require_images, require_sizes

_FIRST_POWER_ITERATIONS = 15


class Impala(nn.Module):
    """Each stage is a convolution, a pool and two blocks. `pooled_size` pools the last map to that side."""

    def __init__(
        self, space: Box, channels: list[int], spectral_norm: bool = False, pooled_size: int | None = None
    ) -> None:
        super().__init__()
        require_images(space)
        require_sizes(channels=channels)
        stack, *sides = space.shape
        height, width = (-(-side // 2 ** len(channels)) for side in sides)
        if pooled_size is not None and not 1 <= pooled_size <= min(height, width):
            raise BadArgument(f"pooled_size must be from 1 to {min(height, width)}, not {pooled_size}")
        self.map_shape = (pooled_size or height, pooled_size or width, channels[-1])
        self.pooled_size = pooled_size
        self.stages = nn.ModuleList(_Stage(*sizes, spectral_norm) for sizes in pairwise([stack, *channels]))

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.contiguous(memory_format=torch.channels_last)
        for stage in self.stages:
            x = stage(x)
        return flatten(_pooled(x.relu(), self.pooled_size) if self.pooled_size else x.relu())


def _pooled(x: Tensor, side: int) -> Tensor:
    if x.shape[2] == x.shape[3] == 2 * side - 1:  # As in the paper, 11 to 6.
        # The same windows. On a GPU, the adaptive pool's gradient has no repeatable kernel.
        return max_pool2d(x, 3, stride=2, padding=1)
    return adaptive_max_pool2d(x, side)


class _Stage(nn.Module):
    def __init__(self, inputs: int, width: int, spectral_norm: bool) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, width, 3, padding=1)

        def convolution() -> nn.Module:
            return SpectralConvolution(width) if spectral_norm else nn.Conv2d(width, width, 3, padding=1)

        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), convolution(), nn.ReLU(), convolution()) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = max_pool2d(self.entry(x), 3, stride=2, padding=1)
        for block in self.blocks:
            x = x + block(x)
        return x


class SpectralConvolution(nn.Conv2d):
    """Divides its weights by their greatest singular value (Miyato et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)
        self.norm = _SpectralNorm(width)
        for _ in range(_FIRST_POWER_ITERATIONS):
            self.norm(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return conv2d(x, self.weight / self.norm(self.weight), self.bias, padding=1)


class _SpectralNorm(nn.Module):
    """σ = ‖Wᵀu‖, where each update takes the left singular vector u one power iteration further."""

    stays_fp32 = True
    direction: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("direction", normalize(torch.randn(outputs), dim=0))

    def forward(self, weight: Tensor) -> Tensor:
        matrix, direction = flatten(weight).to(self.direction.dtype), self.direction
        if self.training:
            with torch.no_grad():
                direction = normalize(matrix @ (direction @ matrix), dim=0)
                self.direction.copy_(direction)
        return (direction @ matrix).norm()
