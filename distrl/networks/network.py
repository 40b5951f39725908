"""A torso and a head, and their copy in a lower precision."""

import copy
from collections.abc import Iterator
from typing import Self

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

    def in_precision(self, dtype: torch.dtype) -> Self:
        """A copy whose weights are kept in `dtype`, which is faster than casting them at every call.

        A module with `stays_fp32` keeps its tensors, which the copy shares.
        """
        exact = [module for module in self.modules() if getattr(module, "stays_fp32", False)]
        shared = {id(tensor): tensor for module in exact for tensor in tensors_of(module)}
        network = copy.deepcopy(self, dict(shared))
        network.dtype = dtype
        for tensor in tensors_of(network):
            if id(tensor) not in shared and tensor.is_floating_point():
                tensor.data = tensor.data.to(dtype)
        return network

    def in_training_mode(self) -> Self:
        """The same tensors in other modules, so that no call has to switch modes."""
        return copy.deepcopy(self, {id(tensor): tensor for tensor in tensors_of(self)}).train()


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


def tensors_of(module: nn.Module) -> Iterator[Tensor]:
    yield from module.parameters()
    yield from module.buffers()
