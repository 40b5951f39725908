"""The convolutions of Mnih et al. 2015, and their relatives with other sizes."""

from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import conv2d
from torch.nn.modules.module import _has_any_global_hook

from distrl.errors import BadArgument
from distrl.networks import rearranged
from distrl.networks.torsos import activation, flatten, require_images, require_sizes


class Nature(nn.Module):
    """The paper has `pixel_scale` 255, and neither `centre_filters` nor `paddings`.

    Centred first filters sum to 0, so that a plain background gives no signal and small objects stand out.
    """

    takes_bytes = True

    def __init__(
        self,
        space: Box,
        channels: list[int],
        kernels: list[int],
        strides: list[int],
        pixel_scale: float,
        centre_filters: bool,
        paddings: list[int] | None = None,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        require_images(space)
        require_sizes(channels=channels, kernels=kernels, strides=strides)
        paddings = paddings or [0] * len(kernels)
        if pixel_scale <= 0:
            raise BadArgument(f"pixel_scale must be above 0, not {pixel_scale}")
        if not len(channels) == len(kernels) == len(strides) == len(paddings):
            raise BadArgument("channels, kernels and strides must be equally long, and so must any paddings")
        if not all(type(size) is int and 0 <= size < k for size, k in zip(paddings, kernels, strict=True)):
            raise BadArgument(f"paddings must be whole numbers below the kernels' sizes, not {paddings}")
        stack, height, width = space.shape
        for kernel, stride, padding in zip(kernels, strides, paddings, strict=True):
            height, width = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
            if min(height, width) < 1:
                raise BadArgument(f"kernels do not fit in a frame of env.frame_size={space.shape[-1]}")
        self.map_shape = (height, width, channels[-1])
        first, *others = zip([stack, *channels], channels, kernels, strides, paddings, strict=False)
        self.convolutions = nn.ModuleList([_PixelConvolution(first, pixel_scale, centre_filters)])
        self.convolutions.extend(nn.Conv2d(*layer) for layer in others)
        self.norms = nn.ModuleList(activation(width, True, axis=1) for width in channels if layer_norm)
        self.faster = None if any(paddings) else rearranged.choose(space.shape, kernels, strides)

    def forward(self, pixels: Tensor) -> Tensor:
        """Takes bytes, or floats in [0, 1]."""
        layers: list[Any] = list(self.convolutions)
        activations: list[Any] = list(self.norms)
        # The faster forms do not call the layers, and an exported program cannot read bytes as int32.
        # In PyTorch 2.11, `is_exporting()` is also true under `torch.compile`, while its flag is not.
        must_call_layers = _have_hooks(layers) or torch.compiler._is_exporting_flag
        if self.faster is not None and pixels.dtype == torch.uint8 and not must_call_layers:
            return self.faster(
                pixels, layers[0].weight_for(pixels), layers, activations or [torch.relu_] * len(layers)
            )
        for layer, activate in zip(layers, activations or [torch.relu] * len(layers), strict=True):
            pixels = activate(layer(pixels))
        return flatten(pixels)


class _PixelConvolution(nn.Conv2d):
    """Bytes are exact in bf16, and scaling the weights is far less work than scaling the pixels."""

    def __init__(self, sizes: tuple[Any, ...], pixel_scale: float, centre_filters: bool) -> None:
        super().__init__(*sizes)
        self.pixel_scale = pixel_scale
        self.centre_filters = centre_filters

    def weight_for(self, pixels: Tensor) -> Tensor:
        weight = self.weight / (self.pixel_scale if pixels.dtype == torch.uint8 else self.pixel_scale / 255)
        return weight - weight.mean((2, 3), keepdim=True) if self.centre_filters else weight

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.contiguous(memory_format=torch.channels_last).to(self.weight.dtype)
        return conv2d(x, self.weight_for(pixels), self.bias, self.stride, self.padding)


def _have_hooks(layers: list[nn.Module]) -> bool:
    return bool(_has_any_global_hook()) or any(
        one._forward_hooks or one._forward_pre_hooks or one._backward_hooks or one._backward_pre_hooks
        for one in layers
    )
