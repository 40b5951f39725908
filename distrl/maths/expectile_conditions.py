"""The equations that SciPy solves, compiled: it evaluates them about sixty times a row."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _compiled(signature: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compiles a function and skips Numba's argument checks, which at this size cost as much as the work.

    Compiling takes a third of a second, so nothing is cached, and a read-only install needs no care.
    """
    return lambda function: numba.njit(signature)(function).get_overload(signature)


@_compiled("void(f8[::1], f8[:, ::1], f8[::1])")
def _fill_residual(particles: Array, terms: Array, out: Array) -> None:
    for i in range(len(out)):
        expectile, above, below = terms[0, i], terms[1, i], terms[2, i]
        total = 0.0
        for particle in particles:
            total += (above if particle > expectile else below) * (particle - expectile)
        out[i] = total


@_compiled("void(f8[::1], f8[:, ::1], f8[:, ::1])")
def _fill_jacobian(particles: Array, terms: Array, out: Array) -> None:
    for i in range(len(out)):
        expectile, above, below = terms[0, i], terms[1, i], terms[2, i]
        for n in range(len(out)):
            out[n, i] = above if particles[n] > expectile else below


class Conditions(NamedTuple):
    """These are the equations of imputation, as functions of contiguous float64 particles z [K]."""

    expectiles: Array  # The caller writes each row's expectiles e [K] here.
    residual: Callable[[Array], Array]  # F_i(z) = (1/K) Σ_n |τ_i − 1[z_n ≤ e_i]| (z_n − e_i)
    jacobian_columns: Callable[[Array], Array]  # ∂F_i/∂z_n at [n, i], as MINPACK stores it.


def expectile_conditions(taus: Array) -> Conditions:
    """Builds the equations. NumPy allocates their results, as Numba's arrays cost more than the sums."""
    count = len(taus)
    terms = np.array([np.zeros(count), taus / count, 1 / count - taus / count], np.float64)
    columns = np.empty((count, count))

    def residual(particles: Array) -> Array:
        out = np.empty(count)  # SciPy keeps a residual, and copies a Jacobian.
        _fill_residual(particles, terms, out)
        return out

    def jacobian_columns(particles: Array) -> Array:
        _fill_jacobian(particles, terms, columns)
        return columns

    return Conditions(terms[0], residual, jacobian_columns)
