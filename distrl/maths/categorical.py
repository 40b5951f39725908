"""Distributions on a fixed support (Bellemare et al. 2017; Lyle et al. 2019)."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from distrl.maths.particles import Particles


def project(particles: Particles, support: Tensor) -> Tensor:
    """Projects onto increasing atoms (Cramér): particles [..., N], support [K] -> masses [..., K].

    Each particle is shared between its two neighbouring atoms in proportion to nearness, which keeps
    the mean of whatever lies within the support. Going through the CDF needs no scatter, and so is
    repeatable on a GPU: the share at or below atom k is clamp((z_{k+1} − value) / (z_{k+1} − z_k), 0, 1).
    """
    values, weights = torch.broadcast_tensors(*particles)
    atoms = pad(support, (0, 1), value=1e30)  # The extra atom is so far off that the last share is 1.
    # This works in place, since on a CPU each new [..., N, K] costs more than its arithmetic.
    share_below = (atoms[1:] - values[..., None]).div_(atoms.diff()).clamp_(0, 1)
    cdf = share_below.mul_(weights[..., None]).sum(-2)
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
