"""Pure tensor functions, for any dtype, device and number of leading axes.

Shapes throughout distrl: B batch, A actions, K statistics, N particles.
"""

from distrl.maths import categorical, expectile
from distrl.maths.particles import Particles

__all__ = ["Particles", "categorical", "expectile"]
