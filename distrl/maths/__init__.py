"""Pure tensor functions, for any dtype, device and number of leading axes, and SciPy's solver.

Shapes throughout distrl: B batch, A actions, K statistics, N particles.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distrl.maths import categorical, expectile
    from distrl.maths.particles import Particles

__all__ = ["Particles", "categorical", "expectile"]


def __getattr__(name: str) -> Any:
    """Imports on first use, because SciPy's workers must start without torch."""
    if name not in __all__:
        raise AttributeError(f"module 'distrl.maths' has no attribute {name!r}")
    return (
        import_module("distrl.maths.particles").Particles
        if name == "Particles"
        else import_module(f"distrl.maths.{name}")
    )
