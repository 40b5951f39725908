"""A target network that is a moving average of the online one."""

from distrl.errors import require
from distrl.extensions.base import Context, Extension


class MovingTarget(Extension):
    """target ← target + rate × (online − target), in fp32: bf16 would round so small a step away."""

    moves_target = True

    def __init__(self, context: Context, rate: float) -> None:
        super().__init__(context)
        require(0 < rate <= 1, f"rate must be above 0 and at most 1, not {rate}")
        self.rate = rate

    def after_update(self) -> None:
        self.context.weights.move_target(self.rate)
