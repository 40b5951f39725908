"""Quantile regression (Dabney et al. 2017)."""

import torch
from torch import Tensor

from distrl.maths.particles import Moments, Particles, linear_error, squared_error


def loss(quantiles: Tensor, taus: Tensor, target: Particles, kappa: float) -> Tensor:
    """Σ_k E[|τ_k − 1[u < 0]| ρ(u)] with u = Z − quantile_k: [..., K] -> [...].

    ρ(u) is |u| for κ = 0, and otherwise Huber's: u²/2 within ±κ and κ(|u| − κ/2) beyond.
    """
    moments = Moments(target)
    point = quantiles - moments.centre
    # x.lerp(y, τ) weights the particles below by 1 − τ, and those above by τ.
    taus = taus.to(moments.total.dtype)
    if kappa == 0:
        below = moments.below(point)
        return linear_error((-below).lerp(moments.total - below, taus), point).sum(-1)
    edges = point.detach()[..., None] + torch.linspace(
        -kappa, kappa, 3, dtype=point.dtype, device=point.device
    )
    far_below, below, not_far_above = moments.below(edges.flatten(-2)).unflatten(-1, (-1, 3)).unbind(-1)
    far_above = moments.total - not_far_above
    near = (below - far_below).lerp(not_far_above - below, taus)
    far = linear_error((-far_below).lerp(far_above, taus), point)
    far = far.sub(far_below[0].lerp(far_above[0], taus), alpha=kappa / 2)
    return (squared_error(near, point) / 2).add(far, alpha=kappa).sum(-1)
