"""Optimism about actions whose predicted returns are spread out. It fades as training goes on."""

from torch import Tensor

from distrl.extensions import Context, Extension


class SpreadBonus(Extension):
    def __init__(self, context: Context, scale: float, half_life_frames: int) -> None:
        super().__init__(context)
        if context.agent.solver is not None:
            raise ValueError("it imputes at every step, which SciPy cannot: use imputation=closed_form")
        self.scale = scale
        self.half_life_frames = half_life_frames

    def action_values(self, values: Tensor, statistics: Tensor, training: bool) -> Tensor:
        if not training:
            return values
        returns, weights = self.context.agent.impute(statistics)
        spread = (weights * (returns - values[..., None]).square()).sum(-1).clamp(min=0).sqrt()
        return values + self.scale * 0.5 ** (self.context.frames / self.half_life_frames) * spread
