"""Expectile regression, and imputing a distribution from expectiles (Rowland et al. 2019)."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from distrl.maths.particles import Moments, Particles, ascending, mean, squared_error

_LEAST_WIDTH = 1e-12  # Keeps a slope finite between equal expectiles.
_LEAST_OUTER_WEIGHT = 0.001  # Bounds how far out the two outer particles can lie.
_MOST_PAIRS = 1024  # Up to here, comparing every expectile with every particle is less work than sorting.


def loss(expectiles: Tensor, taus: Tensor, target: Particles) -> Tensor:
    """Σ_k E[|τ_k − 1[u < 0]| u²] with u = Z − expectile_k: [..., K] -> [...]."""
    if expectiles.shape[-1] * target.values.shape[-1] > _MOST_PAIRS:
        return loss_by_sorting(expectiles, taus, target)
    error, weight = _pairs(expectiles, taus.to(expectiles.dtype), target)
    return (weight * error * error).sum((-2, -1))


def loss_by_sorting(expectiles: Tensor, taus: Tensor, target: Particles) -> Tensor:
    moments = Moments(target)
    point = expectiles - moments.centre
    below = moments.below(point)
    # (1 − τ) × below + τ × above. It works in place, so that levels in float64 need no cast.
    weighted = below.addcmul_(taus, moments.total.sub(below, alpha=2))
    return squared_error(weighted, point).sum(-1)


def residual(expectiles: Tensor, taus: Tensor, particles: Particles) -> Tensor:
    """E[|τ_k − 1[u < 0]| u] with u = Z − expectile_k, zero at Z's own expectiles: [..., K] -> [..., K]."""
    error, weight = _pairs(expectiles, taus, particles)
    return (weight * error).sum(-1)


def expectiles_of(particles: Particles, taus: Tensor) -> Tensor:
    """Returns the exact expectiles of a distribution: particles [..., N], taus [K] -> [..., K].

    Each split of the sorted particles into a lower part, weighted 1 − τ, and an upper part, weighted τ,
    has a weighted mean. The expectile is the greatest of these for τ > 0.5, and the least for τ < 0.5.
    """
    values, weights = ascending(particles)
    lower = pad(torch.stack([weights * values, weights]).cumsum(-1), (1, 0))[..., None, :]
    weighted_sum, weight = taus[:, None] * (lower[..., -1:] - lower) + (1 - taus[:, None]) * lower
    means = weighted_sum / weight
    return torch.where(taus > 0.5, means.amax(-1), means.amin(-1))


def impute(expectiles: Tensor, taus: Tensor) -> Particles:
    """Returns particles with these expectiles, in closed form: [..., K] -> [..., max(K − 1, 1)].

    `taus` [K] increase, and the middle one is 0.5. With m its expectile and x = expectile − m, the
    integral of the CDF is L(x) = τx / (2τ − 1). Joining those points by straight lines gives a step CDF,
    whose steps are the particles. Any other input still gives a distribution, with mean exactly m.
    """
    count = expectiles.shape[-1]
    if count % 2 == 0:
        raise ValueError(f"the closed form needs an odd number of expectiles, not {count}")
    if count == 1:
        return Particles(expectiles, torch.ones_like(expectiles))
    middle = count // 2
    centre = expectiles[..., middle, None].double()
    offsets = expectiles.double() - centre
    x = torch.cat([offsets[..., :middle].clamp(max=0), offsets[..., middle + 1 :].clamp(min=0)], -1)
    x = x.sort(-1).values
    levels = torch.cat([taus[:middle], taus[middle + 1 :]]).to(x)
    integral = levels * x / (2 * levels - 1)

    widths = x.diff() + _LEAST_WIDTH
    cdf = _isotonic((integral.diff() / widths).clamp(0, 1), widths)
    cdf = cdf.clamp(_LEAST_OUTER_WEIGHT, 1 - _LEAST_OUTER_WEIGHT)
    weights = pad(pad(cdf, (1, 0)), (0, 1), value=1.0).diff()

    # The outer particles sit where the end segments meet the asymptotes L = 0 and L = x.
    lowest = x[..., :1] - integral[..., :1] / cdf[..., :1]
    highest = x[..., -1:] + (integral[..., -1:] - x[..., -1:]) / (1 - cdf[..., -1:])
    values = torch.cat([lowest, x[..., 1:-1], highest], -1)
    values = values - mean(Particles(values, weights))[..., None] + centre
    return Particles(values.to(expectiles.dtype), weights.to(expectiles.dtype))


def _pairs(expectiles: Tensor, taus: Tensor, particles: Particles) -> tuple[Tensor, Tensor]:
    """Returns each u = particle − expectile, and its weight times |τ − 1[u < 0]|: both [..., K, N]."""
    error = particles.values[..., None, :] - expectiles[..., None]
    asymmetry = torch.where(error > 0, taus[..., None], 1 - taus[..., None])
    return error, particles.weights[..., None, :] * asymmetry


def _isotonic(slopes: Tensor, widths: Tensor) -> Tensor:
    """Returns the nearest non-decreasing slopes: max over i ≤ j of min over k ≥ j of the mean of i…k."""
    size = slopes.shape[-1]
    ordered = torch.ones(size, size, dtype=torch.bool, device=slopes.device).triu()
    # Each row sums from its own start: a difference of prefix sums would lose the narrowest intervals.
    spans = widths[..., None, :] * ordered
    means = (slopes[..., None, :] * spans).cumsum(-1) / spans.cumsum(-1).clamp(min=_LEAST_WIDTH)
    least_onwards = means.flip(-1).cummin(-1).values.flip(-1)
    return least_onwards.masked_fill(~ordered, 0).amax(-2)
