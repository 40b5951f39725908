"""The paper's imputation: K equally weighted particles whose expectiles are the given ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Solver = Callable[[Array], Array]  # Statistics [rows, K] -> equally weighted particles [rows, K].


@dataclass(frozen=True)
class ExpectileSolver:
    taus: Array
    jacobian: bool = True

    def __call__(self, expectiles: Array) -> Array:
        """[rows, K] -> [rows, K]"""
        # These imports take a second, and a trainer that has workers never needs them.
        from scipy.optimize import root

        from distrl.maths.expectile_conditions import expectile_conditions

        conditions = expectile_conditions(self.taus)
        jacobian = conditions.jacobian_columns if self.jacobian else None
        found = np.array(expectiles, np.float64)
        for row in found:
            conditions.expectiles[:] = row
            row[:] = root(conditions.residual, row, jac=jacobian, options={"col_deriv": True}).x
        # K equal weights can seldom match K expectiles, so "no convergence" is routine and kept.
        return np.where(np.isfinite(found).all(-1, keepdims=True), found, expectiles)
