"""Retrace(λ) (Munos et al. 2016): multi-step returns that are corrected for what the behaviour policy did."""

import torch
from torch import Tensor

from distrl.agents import DQN
from distrl.extensions import Batch, Bootstrap, Choice, Context, Extension


class Retrace(Extension):
    """G_k = r_k + γ (V(s_k+1) + c_k+1 (G_k+1 − Q(s_k+1, a_k+1))), with c = λ min(1, π/μ) and π ε-greedy."""

    def __init__(self, context: Context, steps: int, trace_decay: float, epsilon: float) -> None:
        super().__init__(context)
        if type(context.agent) is not DQN or context.config.replay.n_step != 1:
            raise ValueError("it needs agent=dqn and replay.n_step=1")
        self.later_steps, self.trace_decay, self.epsilon = steps, trace_decay, epsilon

    def to_store(self, choice: Choice) -> dict[str, Tensor]:
        return {"probability": choice.probability}

    def bootstrap(self, batch: Batch) -> Bootstrap:
        later = batch.later_observations
        q = self.context.weights.target(later.flatten(0, 1)).view(*later.shape[:2], -1)  # [B, L, A]
        is_greedy = torch.arange(q.shape[-1], device=q.device) == q.argmax(-1, keepdim=True)
        policy = self.epsilon / q.shape[-1] + (1 - self.epsilon) * is_greedy
        values = (policy * q).sum(-1)

        taken = batch.later_actions[:, 1:, None]  # Action k + 1 was taken at later observation k.
        q_taken, pi = (one[:, :-1].gather(-1, taken)[..., 0] for one in (q, policy))
        ratios = (pi / batch.later_stored["probability"][:, 1:]).clamp(max=1)
        was_played = batch.later_valid[:, 1:] | ~batch.later_continues[:, 1:]  # No time limit came first.
        traces = self.trace_decay * ratios * was_played

        rewards, discounts = (
            batch.later_rewards,
            self.context.config.learning.discount * batch.later_continues,
        )
        returns = rewards[:, -1] + discounts[:, -1] * values[:, -1]
        for k in reversed(range(self.later_steps - 1)):
            returns = rewards[:, k] + discounts[:, k] * (
                values[:, k] + traces[:, k] * (returns - q_taken[:, k])
            )
        return Bootstrap(returns, torch.zeros_like(returns)[:, None])  # Nothing is left to bootstrap from.
