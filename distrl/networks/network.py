"""A network is a torso, which encodes observations as features, and a head."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Network(nn.Module):
    def __init__(self, torso: nn.Module, head: nn.Module, rescales: bool = False) -> None:
        super().__init__()
        self.torso = torso
        self.head = head
        self.rescales = rescales
        self.dtype = torch.float32

    def forward(self, observation: Tensor, acting: bool = False) -> Tensor:
        """[B, stack, ...] -> [B, A, K], always in fp32. `acting` says that each row chooses an action."""
        return self.head(self.features(observation), acting)

    def features(self, observation: Tensor) -> Tensor:
        """[B, stack, ...] -> [B, F], in the network's precision."""
        features = encode(self.torso, observation, self.dtype)
        return rescaled(features) if self.rescales else features


def encode(torso: nn.Module, observation: Tensor, dtype: torch.dtype) -> Tensor:
    """A torso gets floats, with pixels in [0, 1], unless it asks to scale the bytes itself."""
    if observation.dim() == 5:  # Frames with channels: [B, stack, C, H, W] -> [B, stack × C, H, W]
        observation = observation.flatten(1, 2)
    if observation.dtype != torch.uint8:
        return torso(observation.to(dtype))
    return torso(observation if getattr(torso, "takes_bytes", False) else observation.to(dtype) / 255)


def rescaled(features: Tensor) -> Tensor:
    """Each row of [B, F] stretched to [0, 1]."""
    least, most = features.amin(1, keepdim=True), features.amax(1, keepdim=True)
    return (features - least) / (most - least + 1e-5)


def with_scaled_gradient(features: Tensor, scale: float) -> Tensor:
    """The same values, through which only `scale` times the gradient flows back."""
    if scale != 1 and features.requires_grad:
        features = features.view_as(features)
        features.register_hook(lambda gradient: scale * gradient)
    return features


def tensors_of(module: nn.Module) -> Iterator[Tensor]:
    yield from module.parameters()
    yield from module.buffers()
