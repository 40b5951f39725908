"""Observations [B, stack, ...] -> features [B, F]. Each constructor gets the stacked observation space."""

import itertools
import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

_MOST_FOURIER_FEATURES = 1_000_000


class Nature(nn.Module):
    """The unpadded convolutions of Mnih et al. 2015, which has `pixel_scale` 255 and no `centre_filters`.

    Centred first filters sum to 0, so that a plain background gives no signal and small objects stand out.
    """

    takes_bytes = True
    block_order: Tensor | None

    def __init__(
        self,
        space: Box,
        channels: list[int],
        kernels: list[int],
        strides: list[int],
        pixel_scale: float,
        centre_filters: bool,
    ) -> None:
        super().__init__()
        _require_images(space)
        if pixel_scale <= 0:
            raise ValueError(f"pixel_scale must be above 0, not {pixel_scale}")
        self.pixel_scale = pixel_scale
        self.centre_filters = centre_filters
        _require_sizes(channels=channels, kernels=kernels, strides=strides)
        if not len(channels) == len(kernels) == len(strides):
            raise ValueError("channels, kernels and strides must be equally long")
        side = space.shape[-1]
        for kernel, stride in zip(kernels, strides, strict=True):
            side = (side - kernel) // stride + 1
            if side < 1:
                raise ValueError(f"kernels do not fit in a frame of env.frame_size={space.shape[-1]}")
        layers = zip([space.shape[0], *channels], channels, kernels, strides, strict=False)
        self.convolutions = nn.ModuleList(nn.Conv2d(*layer) for layer in layers)
        # With stride 4, the first convolution is the same function as one with stride 1 over 4×4 blocks of
        # pixels, whose 64 channels fill a processor's matrix units. A block's row moves as one int32.
        stack, size, _ = space.shape
        order = None
        if strides[0] == 4 and kernels[0] % 4 == 0 and size % 4 == 0:
            order = _blocks(torch.arange(stack * size * size // 4).view(1, stack, size, -1), 4, 1)[0]
        self.register_buffer("block_order", order, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        first, *rest = self.convolutions
        assert isinstance(first, nn.Conv2d)
        # Bytes are exact in bf16, and scaling the weights is far less work than scaling the pixels.
        weight, stride = first.weight / self.pixel_scale, first.stride[0]
        if self.centre_filters:
            weight = weight - weight.mean((2, 3), keepdim=True)
        if self.block_order is not None:
            rows = pixels.contiguous().view(torch.int32).flatten(1)
            blocks = rows.gather(1, self.block_order.flatten().expand_as(rows))
            pixels = blocks.unflatten(1, self.block_order.shape).view(torch.uint8).permute(0, 3, 1, 2)
            weight, stride = _blocks(weight, 4, 4).permute(0, 3, 1, 2), 1
        x = conv2d(pixels.to(weight.dtype, memory_format=torch.channels_last), weight, first.bias, stride)
        for convolution in rest:
            assert isinstance(convolution, nn.Conv2d)
            x = _convolve(convolution, x.relu_())
        return _flatten(x.relu_())


class Impala(nn.Module):
    """The residual network of Espeholt et al. 2018: each stage is a convolution, a pool and two blocks."""

    def __init__(self, space: Box, channels: list[int]) -> None:
        super().__init__()
        _require_images(space)
        _require_sizes(channels=channels)
        self.stages = nn.ModuleList(
            itertools.starmap(_ImpalaStage, itertools.pairwise([space.shape[0], *channels]))
        )

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.contiguous(memory_format=torch.channels_last)
        for stage in self.stages:
            x = stage(x)
        return _flatten(x.relu())


class _ImpalaStage(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = max_pool2d(self.entry(x), 3, stride=2, padding=1)
        for block in self.blocks:
            x = x + block(x)
        return x


class MLP(nn.Sequential):
    def __init__(self, space: Box, widths: list[int]) -> None:
        _require_sizes(widths=widths)
        sizes = itertools.pairwise([math.prod(space.shape), *widths])
        super().__init__(nn.Flatten(), *(layer for size in sizes for layer in (nn.Linear(*size), nn.ReLU())))


class Fourier(nn.Module):
    """cos(π c·x) for every non-zero c in {0…order}^d, with x scaled to [0, 1] (Konidaris et al. 2011)."""

    low: Tensor
    span: Tensor
    frequencies: Tensor

    def __init__(self, space: Box, order: int, unbounded_limit: float) -> None:
        super().__init__()
        dimensions = math.prod(space.shape)
        if order < 1 or dimensions * math.log(order + 1) > math.log(_MOST_FOURIER_FEATURES):
            raise ValueError(
                f"order must be at least 1 and give at most {_MOST_FOURIER_FEATURES:,} features, "
                f"not {order + 1}^{dimensions}"
            )
        if unbounded_limit <= 0:
            raise ValueError(f"unbounded_limit must be above 0, not {unbounded_limit}")
        bounds = np.stack([space.low.ravel(), space.high.ravel()])
        bounds = np.where(np.abs(bounds) < 1e30, bounds, np.sign(bounds) * unbounded_limit)
        low, high = torch.tensor(bounds, dtype=torch.float32)
        coefficients = torch.tensor(list(itertools.product(range(order + 1), repeat=dimensions))[1:])
        self.register_buffer("low", low, persistent=False)
        self.register_buffer("span", (high - low).clamp(min=1e-12), persistent=False)
        self.register_buffer("frequencies", torch.pi * coefficients.T.contiguous(), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        scaled = ((observation.flatten(1) - self.low) / self.span).clamp(0, 1)
        return (scaled @ self.frequencies).cos()


def _convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """`layer(x)`, with each stride's worth of columns taken as channels, which makes the gradients faster."""
    stride = layer.stride[0]
    if x.shape[-1] % stride or layer.kernel_size[0] % stride:
        return layer(x)
    return conv2d(_fold_columns(x, stride), _fold_columns(layer.weight, stride), layer.bias, (stride, 1))


def _fold_columns(images: Tensor, count: int) -> Tensor:
    """[B, C, H, W] -> [B, count·C, H, W/count], which in channels-last order needs no copy."""
    return images.permute(0, 2, 3, 1).unflatten(2, (-1, count)).flatten(3).permute(0, 3, 1, 2)


def _blocks(images: Tensor, height: int, width: int) -> Tensor:
    """[B, C, H, W] -> [B, H/height, W/width, C·height·width]"""
    tiled = images.unflatten(3, (-1, width)).unflatten(2, (-1, height))
    return tiled.permute(0, 2, 4, 1, 3, 5).contiguous().flatten(3)


def _flatten(images: Tensor) -> Tensor:
    """In channels-last order, which needs no copy."""
    return images.permute(0, 2, 3, 1).flatten(1)


def _require_images(space: Box) -> None:
    if len(space.shape) != 3 or space.dtype != np.uint8:
        raise ValueError("_target_ is a network for Atari frames; for vectors use network=mlp or fourier")


def _require_sizes(**lists: list[int]) -> None:
    for name, sizes in lists.items():
        if not sizes or not all(type(size) is int and 1 <= size <= 65_536 for size in sizes):
            raise ValueError(f"{name} must be a list of whole numbers from 1 to 65,536, not {sizes}")
