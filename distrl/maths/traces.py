"""The distributional λ-return: a mixture of the distributions of n-step returns.

Its mean is Peng's G_t = r_t + γ_t ((1 − λ) V_{t+1} + λ G_{t+1}), which PQN (Gallici et al. 2024) learns.
The particles are mixed, and never averaged or projected on the way, which would narrow or blur them.
"""

import torch
from torch import Tensor

from distrl.maths.particles import Particles, back_up


def lambda_return(
    one_step: Particles, reward: Tensor, discount: Tensor, trace: Tensor, draws: int | None
) -> Particles:
    """From the one-step targets [T, E, N] of T steps in E environments, the mixture [T, E, M·N].

    The other tensors are [T, E]. `trace` is λ where the return may go on to the next step, and 0 where it
    may not, as in the last row. The mixture has all M = T terms, or `draws` of them, drawn without bias.
    """
    steps, envs = reward.shape
    ahead = torch.arange(steps, device=reward.device)
    # [T, E, T]: for each transition and each n, the transition n steps later, as a flat index.
    rows = (ahead[:, None] + ahead).clamp_(max=steps - 1)
    later = rows[:, None] * envs + torch.arange(envs, device=reward.device)[:, None]
    reward, discount, trace = (one.flatten()[later] for one in (reward, discount, trace))

    scale = _before(discount.cumprod(-1), first=1)
    earned = _before((scale * reward).cumsum(-1), first=0)
    goes_on = trace.cumprod(-1)  # The chance that the return is longer than n + 1 steps.
    if draws is None:
        weights = _before(goes_on, first=1) - goes_on
    else:
        strata = torch.arange(draws, device=reward.device) + torch.rand_like(reward[..., :1])
        chosen = (goes_on[..., None, :] > strata[..., None] / draws).sum(-1)
        later, scale, earned = (one.gather(-1, chosen) for one in (later, scale, earned))
        weights = torch.full_like(scale, 1 / draws)

    values, masses = back_up(Particles(*(one.flatten(0, 1)[later] for one in one_step)), earned, scale)
    return Particles(values.flatten(2), (weights[..., None] * masses).flatten(2))


def _before(totals: Tensor, first: float) -> Tensor:
    """Running totals [..., T] that leave out their own step."""
    return torch.nn.functional.pad(totals[..., :-1], (1, 0), value=first)
