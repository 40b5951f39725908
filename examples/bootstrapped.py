"""Bootstrapped DQN (Osband et al. 2016): an ensemble of heads, each trained on its own share of the data."""

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from distrl.agents import Agent
from distrl.extensions import Batch, Bootstrap, Choice, Context, Extension
from distrl.maths import Particles


class Ensemble(Agent):
    """Statistic k is head k's value, and it is fitted to particle k alone."""

    def __init__(self, num_heads: int) -> None:
        super().__init__()
        self.num_statistics = num_heads

    def mean(self, statistics: Tensor) -> Tensor:
        return statistics.mean(-1)

    def impute(self, statistics: Tensor) -> Particles:
        return Particles(statistics, torch.full_like(statistics, 1 / self.num_statistics))

    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        return (target.weights * huber_loss(statistics, target.values, reduction="none")).sum(-1)

    def bootstrap(self, batch: Batch, target: torch.nn.Module, online: torch.nn.Module | None) -> Bootstrap:
        values = target(batch.next_observation)
        greedy = (values if online is None else online(batch.next_observation)).argmax(1, keepdim=True)
        return Bootstrap(batch.reward, values.gather(1, greedy)[:, 0])


class HeadPerEpisode(Extension):
    def __init__(self, context: Context, share: float) -> None:
        super().__init__(context)
        self.share, self.num_heads = share, context.agent.num_statistics
        self.register_buffer("head", torch.zeros(context.config.num_envs, dtype=torch.int64))

    def start_episodes(self, starts: Tensor) -> None:
        self.head.copy_(torch.where(starts, torch.randint_like(self.head, self.num_heads), self.head))

    def action_values(self, values: Tensor, statistics: Tensor, training: bool) -> Tensor:
        return statistics.take_along_dim(self.head[:, None, None], -1)[..., 0] if training else values

    def to_store(self, choice: Choice) -> dict[str, Tensor]:
        draws = torch.rand(len(choice.action), self.num_heads, device=choice.action.device)
        return {"mask": draws < self.share}

    def adjust_target(self, batch: Batch, target: Particles, predicted: Tensor) -> Particles:
        return Particles(target.values, target.weights * batch.stored["mask"])
