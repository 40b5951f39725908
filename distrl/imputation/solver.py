"""The paper's imputation: K equally weighted particles whose expectiles are the given ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Solver = Callable[[Array], Array]  # Statistics [rows, K] -> equally weighted particles [rows, K].


class ExpectileConditions:
    """F_i(z) = (1/K) Σ_n |τ_i − 1[z_n ≤ e_i]| (z_n − e_i), and its Jacobian.

    SciPy evaluates F about fifty times a row, and at this size NumPy's cost is per call. So F is written
    in few calls: it is the Jacobian times the differences, row by row.
    """

    def __init__(self, expectiles: Array, taus: Array) -> None:
        count = len(taus)
        self._expectiles = expectiles.repeat(count).reshape(count, count)
        self._above = (taus / count).repeat(count).reshape(count, count)
        self._below = 1 / count - self._above
        self._columns = np.arange(count * count).reshape(count, count) % count

    def residual(self, particles: Array) -> Array:
        tiled = particles[self._columns]  # Copying once is quicker than broadcasting twice.
        return np.vecdot(self.jacobian(tiled), tiled - self._expectiles)

    def jacobian(self, particles: Array) -> Array:
        return np.where(particles > self._expectiles, self._above, self._below)


@dataclass(frozen=True)
class ExpectileSolver:
    taus: Array
    jacobian: bool = True

    def __call__(self, expectiles: Array) -> Array:
        """[rows, K] -> [rows, K]"""
        from scipy.optimize import root  # Half a second that a trainer with workers never needs.

        particles = expectiles.copy()
        with np.errstate(all="ignore"):
            for index, row in enumerate(expectiles):
                conditions = ExpectileConditions(row, self.taus)
                found = root(conditions.residual, row, jac=conditions.jacobian if self.jacobian else None).x
                # K equal weights can seldom match K expectiles, so "no convergence" is routine and kept.
                if np.isfinite(found).all():
                    particles[index] = found
        return particles
