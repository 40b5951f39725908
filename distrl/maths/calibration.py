"""How well predicted distributions describe the outcomes that followed."""

import torch
from torch import Tensor

from distrl.maths.particles import Particles, mean


def variance(particles: Particles) -> Tensor:
    """[..., N] -> [...]"""
    return (particles.weights * (particles.values - mean(particles)[..., None]).square()).sum(-1)


def coverage(particles: Particles, outcome: Tensor, levels: Tensor) -> Tensor:
    """Tells if the outcome [...] lies in the central interval of each probability in `levels`: [..., L].

    Its rank is F(outcome). On a particle, F jumps, and the rank is spread evenly over the jump, so that a
    true distribution covers exactly `levels` on average even if it is discrete.
    """
    values, weights = particles
    low = (weights * (values < outcome[..., None])).sum(-1, keepdim=True)
    jump = (weights * (values == outcome[..., None])).sum(-1, keepdim=True)

    def share_of_rank_below(bound: Tensor) -> Tensor:
        return torch.where(jump > 0, ((bound - low) / jump).clamp(0, 1), low < bound)

    return share_of_rank_below((1 + levels) / 2) - share_of_rank_below((1 - levels) / 2)
