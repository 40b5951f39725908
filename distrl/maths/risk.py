"""Values of a return distribution that weigh its bad outcomes more, or less, than the mean does."""

import torch
from torch import Tensor

from distrl.maths.expectile import expectiles_of
from distrl.maths.particles import Particles, ascending


def cvar(particles: Particles, level: float) -> Tensor:
    """Returns the mean of the worst `level` share of outcomes: [..., N] -> [...]. Level 1 is the mean."""
    values, weights = ascending(as_distribution(particles))
    cumulative = weights.cumsum(-1)
    in_tail = cumulative.clamp(max=level) - (cumulative - weights).clamp(max=level)
    return (values * in_tail).sum(-1) / level


def expectile(particles: Particles, level: float) -> Tensor:
    """Returns the expectile: [..., N] -> [...]. Level 0.5 is the mean, lower is cautious, higher is bold."""
    tau = torch.full((1,), level, dtype=particles.values.dtype, device=particles.values.device)
    return expectiles_of(as_distribution(particles), tau)[..., 0]


def as_distribution(particles: Particles) -> Particles:
    """Drops S51's negative weights, with which tails have no meaning."""
    weights = particles.weights.clamp(min=0)
    return Particles(particles.values, weights / weights.sum(-1, keepdim=True))
