"""Distributions on a fixed support (Bellemare et al. 2017; Lyle et al. 2019)."""

from torch import Tensor
from torch.nn.functional import pad

from distrl.maths.particles import Particles


def project(particles: Particles, support: Tensor) -> Tensor:
    """The Cramér projection onto increasing atoms: particles [..., N], support [K] -> masses [..., K].

    Each particle is shared between its two neighbouring atoms in proportion to nearness, which keeps
    the mean of whatever lies within the support. Going through the CDF needs no scatter, and so is
    repeatable on a GPU: the share at or below atom k is clamp((z_{k+1} − value) / (z_{k+1} − z_k), 0, 1).
    """
    values, weights = particles
    share_below = ((support[1:] - values[..., None]) / support.diff()).clamp(0, 1)  # [..., N, K − 1]
    cdf = (weights[..., None] * pad(share_below, (0, 1), value=1.0)).sum(-2)
    return pad(cdf, (1, 0)).diff()


def cross_entropy(logits: Tensor, target_masses: Tensor) -> Tensor:
    """[..., K] -> [...]"""
    return (-target_masses * logits.log_softmax(-1)).sum(-1)


def squared_cramer(masses: Tensor, target_masses: Tensor, support: Tensor) -> Tensor:
    """Σ_k Δz (F_k − G_k)² over all K evenly spaced atoms: [..., K] -> [...].

    The last term is zero between distributions. For unnormalised masses it pulls the total to the target's.
    """
    spacing = support[1] - support[0]
    return spacing * (masses - target_masses).cumsum(-1).square().sum(-1)
