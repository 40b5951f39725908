"""The Hadamax encoder (Kooi et al. 2025): products of two branches, and max-pooling in place of strides."""

import math

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import pad

from distrl.errors import require
from distrl.networks.torsos import activation, flatten, require_images, require_sizes

_KERNELS = (8, 4, 3)


class Hadamax(nn.Module):
    def __init__(self, space: Box, channels: list[int]) -> None:
        super().__init__()
        require_images(space)
        require_sizes(channels=channels)
        require(len(channels) == len(_KERNELS), f"channels must be three numbers, not {channels}")
        stack, *sides = space.shape
        pools = (
            nn.MaxPool2d(4, ceil_mode=True),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.MaxPool2d(3, 1, padding=1),
        )
        self.blocks = nn.Sequential(*map(_Block, [stack, *channels], channels, _KERNELS, pools))
        self.map_shape = (*(math.ceil(side / 8) for side in sides), channels[-1])

    def forward(self, pixels: Tensor) -> Tensor:
        return flatten(self.blocks(pixels.contiguous(memory_format=torch.channels_last)))


class _Block(nn.Module):
    """pool(GELU(LN(conv_a x)) ⊙ GELU(LN(conv_b x))), where the convolutions keep the size."""

    def __init__(self, inputs: int, width: int, kernel: int, pool: nn.Module) -> None:
        super().__init__()
        self.padding = ((kernel - 1) // 2, kernel // 2) * 2
        self.branches = nn.ModuleList()
        for _ in range(2):
            convolution = nn.Conv2d(inputs, width, kernel)
            nn.init.xavier_normal_(convolution.weight)
            nn.init.zeros_(convolution.get_parameter("bias"))
            self.branches.append(nn.Sequential(convolution, activation(width, True, gelu=True, axis=1)))
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        x = pad(x, self.padding)
        return self.pool(self.branches[0](x) * self.branches[1](x))
