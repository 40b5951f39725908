"""Faster forms of `Nature`'s convolutions on bytes. Each computes the same function from the same weights."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

from distrl.networks.torsos import flatten

Activations = Sequence[Callable[[Tensor], Tensor]]  # What follows each convolution.


def choose(shape: tuple[int, ...], kernels: list[int], strides: list[int]) -> nn.Module | None:
    if strides[0] == 4 and kernels[0] % 4 == shape[1] % 4 == shape[2] % 4 == 0:
        return Blocks(*shape)
    return Patches(shape, kernels) if kernels == strides else None


class Blocks(nn.Module):
    """A first convolution of stride 4 is one of stride 1 over 4×4 blocks of pixels.

    Their 64 channels fill a processor's matrix units, and a block's row moves as one int32.
    """

    order: Tensor

    def __init__(self, stack: int, height: int, width: int) -> None:
        super().__init__()
        rows = torch.arange(stack * height * width // 4).view(1, stack, height, -1)
        self.register_buffer("order", _blocks(rows, 4, 1)[0], persistent=False)

    def forward(
        self, pixels: Tensor, first_weight: Tensor, layers: list[nn.Conv2d], activations: Activations
    ) -> Tensor:
        rows = pixels.contiguous().view(torch.int32).flatten(1)
        blocks = rows.gather(1, self.order.flatten().expand_as(rows)).unflatten(1, self.order.shape)
        x = blocks.view(torch.uint8).permute(0, 3, 1, 2).to(first_weight.dtype)
        x = activations[0](conv2d(x, _blocks(first_weight, 4, 4).permute(0, 3, 1, 2), layers[0].bias))
        for layer, activate in zip(layers[1:], activations[1:], strict=True):
            x = activate(_convolve(layer, x))
        return flatten(x)


class Patches(nn.Module):
    """Convolutions that do not overlap are matrix products, once each patch's pixels lie together."""

    order: Tensor

    def __init__(self, shape: tuple[int, ...], kernels: list[int]) -> None:
        super().__init__()
        order = torch.arange(math.prod(shape)).view(1, *shape)
        for kernel in kernels:
            height, width = (side // kernel * kernel for side in order.shape[2:])
            order = _patches(order[..., :height, :width], kernel)
        self.register_buffer("order", flatten(order), persistent=False)

    def forward(
        self, pixels: Tensor, first_weight: Tensor, layers: list[nn.Conv2d], activations: Activations
    ) -> Tensor:
        x = pixels.flatten(1).gather(1, self.order.expand(len(pixels), -1)).to(first_weight.dtype)
        for layer, activate in zip(layers, activations, strict=True):
            weight = flatten(first_weight if layer is layers[0] else layer.weight)
            x = activate(linear(x.view(-1, weight.shape[1]), weight, layer.bias))
        return x.view(len(pixels), -1)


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
    # By way of channels-last, so that a weight's gradient is laid out as the weight is. Otherwise a GPU
    # would copy all the gradients one at a time.
    tiled = images.permute(0, 2, 3, 1).unflatten(2, (-1, width)).unflatten(1, (-1, height))
    return tiled.permute(0, 1, 3, 5, 2, 4).contiguous().flatten(3)


def _patches(images: Tensor, side: int) -> Tensor:
    """[B, C, H, W] -> [B, side·side·C, H/side, W/side]"""
    tiled = images.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    return tiled.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)
