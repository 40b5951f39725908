"""Exact statistics of particles, and distances between them: the truth that learners are held to."""

import torch
from torch import Tensor

from distrl.maths.particles import Particles, ascending


def quantiles_of(particles: Particles, taus: Tensor) -> Tensor:
    """Returns the least z with F(z) ≥ τ: particles [..., N], taus [K] -> [..., K]."""
    values, weights = ascending(particles)
    # Without the slack, rounding would decide between two particles wherever F(z) equals τ.
    levels = (taus - 1e-12).expand(*values.shape[:-1], -1)
    return values.gather(-1, torch.searchsorted(weights.cumsum(-1), levels.contiguous()))


def huber_quantiles_of(particles: Particles, taus: Tensor, kappa: float) -> Tensor:
    """Minimises the quantile Huber loss by bisection: particles [..., N], taus [K] -> [..., K]."""
    values, weights = particles
    low, high = values.amin(-1, keepdim=True), values.amax(-1, keepdim=True)
    for _ in range(50):
        middle = (low + high) / 2
        error = (values[..., None, :] - middle[..., None]).clamp(-kappa, kappa)
        above, below = ((weights[..., None, :] * side.relu()).sum(-1) for side in (error, -error))
        too_low = taus * above > (1 - taus) * below
        low, high = torch.where(too_low, middle, low), torch.where(too_low, high, middle)
    return high


def wasserstein(first: Particles, second: Particles) -> Tensor:
    """W₁ = ∫ |F − G|, for particles with the same leading axes: -> [...]."""
    first_values, first_weights = torch.broadcast_tensors(*first)
    second_values, second_weights = torch.broadcast_tensors(*second)
    difference = Particles(
        torch.cat([first_values, second_values], -1), torch.cat([first_weights, -second_weights], -1)
    )
    values, weights = ascending(difference)
    return (weights.cumsum(-1)[..., :-1].abs() * values.diff()).sum(-1)
