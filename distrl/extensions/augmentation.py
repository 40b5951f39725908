"""DrQ's augmentation (Kostrikov et al. 2021): a random shift, and a random change of intensity."""

import numpy as np
import torch
from torch import Tensor

from distrl.errors import require
from distrl.extensions.base import Context, Extension, needs
from distrl.replay import Batch


class Augmentation(Extension):
    """Each observation has its own draw, which its frames share. The results are floats in about [0, 1]."""

    def __init__(self, context: Context, shift: int, intensity: float) -> None:
        super().__init__(context)
        is_image = len(context.space.shape) == 3 and context.space.dtype == np.uint8
        needs(is_image, f"shifting needs images, and {context.config.game} has none")
        require(0 <= shift <= 100, f"shift must be from 0 to 100, not {shift}")
        require(0 <= intensity < 0.5, f"intensity must be at least 0 and below 0.5, not {intensity}")
        self.shift = shift
        self.intensity = intensity

    def prepare(self, batch: Batch) -> Batch:
        later = batch.later_observations
        if len(later):
            later = self.augment(later.flatten(0, 1)).unflatten(0, later.shape[:2])
        return batch._replace(
            observation=self.augment(batch.observation),
            next_observation=self.augment(batch.next_observation),
            later_observations=later,
        )

    def augment(self, pixels: Tensor) -> Tensor:
        pixels = pixels.flatten(1, -3)  # A frame's own channels join its stack.
        count, stack, height, width = pixels.shape
        device = pixels.device
        down, across = torch.randint(-self.shift, self.shift + 1, (2, count, 1), device=device)
        # Clamping an index repeats the edge, as padding and then cropping would.
        rows = (torch.arange(height, device=device) + down).clamp_(0, height - 1)
        columns = (torch.arange(width, device=device) + across).clamp_(0, width - 1)
        sources = (rows[:, :, None] * width + columns[:, None]).view(count, 1, -1).expand(-1, stack, -1)
        shifted = pixels.flatten(2).gather(2, sources)
        gain = 1 + self.intensity * torch.randn(count, 1, 1, device=device).clamp_(-2, 2)
        # Channels last, as the convolutions want them. Moving bytes is cheaper than moving floats.
        scaled = torch.stack(shifted.unbind(1), -1).float()
        scaled *= gain / 255 if pixels.dtype == torch.uint8 else gain
        return scaled.view(count, height, width, stack).permute(0, 3, 1, 2)
