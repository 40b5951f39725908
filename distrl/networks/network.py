"""A torso and a head, and their copy in a lower precision."""

import copy

import torch
from torch import Tensor, nn

from distrl.networks.heads import Stream


class Network(nn.Module):
    def __init__(self, torso: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.torso = torso
        self.head = head
        self.dtype = torch.float32

    def forward(self, observation: Tensor, acting: bool = False) -> Tensor:
        """[B, stack, ...] -> [B, A, K], always in fp32. `acting` says that each row chooses an action."""
        return self.head(features(self.torso, observation, self.dtype), acting)

    def in_precision(self, dtype: torch.dtype) -> "Network":
        """A copy whose weights are kept in `dtype`, which is faster than casting them at every call."""
        network = copy.deepcopy(self)
        network.dtype = dtype
        nn.Module.to(network, dtype)
        # Action values differ by less than bf16 resolves, so the output layers stay in fp32.
        for original, lowered in zip(self.modules(), network.modules(), strict=True):
            if isinstance(original, Stream):
                lowered.output = copy.deepcopy(original.output)
        return network


def features(torso: nn.Module, observation: Tensor, dtype: torch.dtype) -> Tensor:
    """A torso gets floats, with pixels in [0, 1], unless it asks to scale the bytes itself."""
    if observation.dtype != torch.uint8:
        return torso(observation.to(dtype))
    return torso(observation if getattr(torso, "takes_bytes", False) else observation.to(dtype) / 255)
