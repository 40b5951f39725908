"""The convolutions of Mnih et al. 2015, and their relatives with other sizes."""

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import conv2d

from distrl.errors import BadArgument
from distrl.networks import rearranged
from distrl.networks.torsos import flatten, require_images, require_sizes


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
        self.pixel_scale = pixel_scale
        self.centre_filters = centre_filters
        layers = zip([stack, *channels], channels, kernels, strides, paddings, strict=False)
        self.convolutions = nn.ModuleList(nn.Conv2d(*layer) for layer in layers)
        self.faster = None if any(paddings) else rearranged.choose(space.shape, kernels, strides)

    def forward(self, pixels: Tensor) -> Tensor:
        """Takes bytes, or floats in [0, 1]."""
        layers = [layer for layer in self.convolutions if isinstance(layer, nn.Conv2d)]
        are_bytes = pixels.dtype == torch.uint8
        # Bytes are exact in bf16, and scaling the weights is far less work than scaling the pixels.
        weight = layers[0].weight / (self.pixel_scale if are_bytes else self.pixel_scale / 255)
        if self.centre_filters:
            weight = weight - weight.mean((2, 3), keepdim=True)
        # An exported program cannot read bytes as int32.
        if self.faster is not None and are_bytes and not torch.compiler.is_exporting():
            return self.faster(pixels, weight, layers)

        x = pixels.contiguous(memory_format=torch.channels_last).to(weight.dtype)
        x = conv2d(x, weight, layers[0].bias, layers[0].stride, layers[0].padding).relu_()
        for layer in layers[1:]:
            x = layer(x).relu_()
        return flatten(x)
