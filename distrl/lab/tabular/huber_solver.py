"""Imputing from Huber quantiles: the expectiles' root problem, with each error clipped to ±κ."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import root

from distrl.imputation.solver import Array


class HuberConditions:
    """F_i(z) = (1/K) Σ_n |τ_i − 1[z_n ≤ q_i]| clip(z_n − q_i, ±κ), and its Jacobian."""

    def __init__(self, quantiles: Array, taus: Array, kappa: float) -> None:
        self._above = taus[:, None] / len(taus)
        self._below = 1 / len(taus) - self._above
        self._quantiles = quantiles[:, None]
        self._kappa = kappa

    def residual(self, particles: Array) -> Array:
        errors = np.minimum(np.maximum(particles - self._quantiles, -self._kappa), self._kappa)
        return np.vecdot(self._asymmetry(particles), errors)

    def jacobian(self, particles: Array) -> Array:
        return self._asymmetry(particles) * (abs(particles - self._quantiles) < self._kappa)

    def _asymmetry(self, particles: Array) -> Array:
        return np.where(particles > self._quantiles, self._above, self._below)


@dataclass(frozen=True)
class HuberSolver:
    taus: Array
    kappa: float

    def __call__(self, quantiles: Array) -> Array:
        """[rows, K] -> [rows, K]"""
        particles = quantiles.copy()
        for index, row in enumerate(quantiles):
            conditions = HuberConditions(row, self.taus, self.kappa)
            found = root(conditions.residual, row, jac=conditions.jacobian).x
            if np.isfinite(found).all():
                particles[index] = found
        return particles
