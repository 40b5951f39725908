"""Quantile regression (Dabney et al. 2017)."""

from torch import Tensor

from distrl.maths.particles import Moments, Particles, linear_error, squared_error


def loss(quantiles: Tensor, taus: Tensor, target: Particles, kappa: float) -> Tensor:
    """Σ_k E[|τ_k − 1[u < 0]| ρ(u)] with u = Z − quantile_k: [..., K] -> [...].

    ρ(u) is |u| for κ = 0, and otherwise Huber's: u²/2 within ±κ and κ(|u| − κ/2) beyond.
    """
    moments = Moments(target)
    point = quantiles - moments.centre
    below = moments.below(point)
    if kappa == 0:
        under = -linear_error(below, point)
        over = linear_error(moments.total - below, point)
    else:
        far_below, not_far_above = moments.below(point - kappa), moments.below(point + kappa)
        under = squared_error(below - far_below, point) / 2
        under = under - kappa * linear_error(far_below, point - kappa / 2)
        over = squared_error(not_far_above - below, point) / 2
        over = over + kappa * linear_error(moments.total - not_far_above, point + kappa / 2)
    return (taus * over + (1 - taus) * under).sum(-1)
