"""Imputing from Huber quantiles: the expectiles' root problem, with each error clipped to ±κ."""

import numpy as np
from scipy.optimize import root

from distrl.maths.scipy_solver import Array


def huber_particles(quantiles: Array, taus: Array, kappa: float) -> Array:
    """Seeks a root z of F_i(z) = (1/K) Σ_n |τ_i − 1[z_n ≤ q_i]| clip(z_n − q_i, ±κ): [K] -> [K]."""
    column = quantiles[:, None]
    above = taus[:, None] / len(taus)
    below = 1 / len(taus) - above

    def asymmetry(particles: Array) -> Array:
        return np.where(particles > column, above, below)

    def residual(particles: Array) -> Array:
        return np.vecdot(asymmetry(particles), np.minimum(np.maximum(particles - column, -kappa), kappa))

    def jacobian(particles: Array) -> Array:
        return asymmetry(particles) * (abs(particles - column) < kappa)

    found = root(residual, quantiles, jac=jacobian).x
    return found if np.isfinite(found).all() else quantiles
