"""Return distributions as weighted particles, and the Bellman backup that every agent shares."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad


class Particles(NamedTuple):
    """A weighted set of returns."""

    values: Tensor  # [..., N]
    weights: Tensor  # [..., N]; negative only for S51


def equally_weighted(values: Tensor) -> Particles:
    return Particles(values, torch.full_like(values, 1 / values.shape[-1]))


def mean(particles: Particles) -> Tensor:
    """[..., N] -> [...]"""
    return (particles.values * particles.weights).sum(-1)


def back_up(particles: Particles, reward: Tensor, discount: Tensor) -> Particles:
    """Returns the distribution of reward + discount × Z, for rewards and discounts [...]."""
    return Particles(reward[..., None].addcmul(discount[..., None], particles.values), particles.weights)


def ascending(particles: Particles) -> Particles:
    values, weights = torch.broadcast_tensors(*particles)
    values, order = values.sort(-1)
    return Particles(values, weights.gather(-1, order))


class Moments:
    """Σ w, Σ w·z and Σ w·z² over the particles below any threshold, from one sort.

    A loss that is piecewise quadratic in z − prediction follows from these in O((K + N) log N), where
    comparing every pair takes O(K·N). Values are measured from `centre`, so that squares do not cancel.
    """

    def __init__(self, particles: Particles) -> None:
        values, weights = ascending(particles)
        self.centre = values[..., values.shape[-1] // 2, None]
        self._values = values - self.centre
        powers = torch.stack([weights, self._values, self._values]).cumprod(0)
        self._sums = pad(powers.cumsum(-1), (1, 0))
        self.total = self._sums[..., -1:]  # [3, ..., 1]

    def below(self, thresholds: Tensor) -> Tensor:
        """Centred thresholds [..., K] -> [3, ..., K]"""
        counts = torch.searchsorted(self._values.contiguous(), thresholds.detach().contiguous())
        return self._sums.gather(-1, counts.expand(3, *counts.shape))


def linear_error(moments: Tensor, point: Tensor) -> Tensor:
    """Σ w (z − point) over the particles that `moments` cover."""
    return moments[1] - point * moments[0]


def squared_error(moments: Tensor, point: Tensor) -> Tensor:
    """Σ w (z − point)² over the particles that `moments` cover."""
    return moments[2] + point * (point * moments[0]).sub(moments[1], alpha=2)
