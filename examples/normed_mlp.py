"""A torso for vector observations, with layer normalisation."""

import math

from gymnasium.spaces import Box
from torch import nn


class NormedMLP(nn.Sequential):
    def __init__(self, space: Box, width: int) -> None:
        super().__init__(
            nn.Flatten(), nn.Linear(math.prod(space.shape), width), nn.LayerNorm(width), nn.ReLU()
        )
