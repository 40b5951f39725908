"""What an agent is: impute a distribution from statistics, and fit statistics to its backup."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from distrl.errors import require
from distrl.maths import Particles
from distrl.maths.scipy_solver import Solver
from distrl.replay import Batch

Predictor = Callable[..., Tensor]  # A network: observations [B, ...] -> statistics [B, A, K].


class Bootstrap(NamedTuple):
    """The target is reward + discount × the distribution imputed from these statistics."""

    reward: Tensor  # [B]
    statistics: Tensor  # [B, K]


class Agent(nn.Module, ABC):
    """An agent owns no loop, optimiser or counter. It is a module so that its buffers follow the device."""

    num_statistics: int

    # If set, worker processes run this in training instead of `impute`.
    solver: Solver | None = None

    # The config keys that must be off for this agent, each with the reason.
    refuses: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def mean(self, statistics: Tensor) -> Tensor:
        """Returns the value by which actions are ranked: [..., K] -> [...]."""

    @abstractmethod
    def impute(self, statistics: Tensor) -> Particles:
        """Returns a distribution with these statistics: [..., K] -> [..., N]."""

    @abstractmethod
    def loss(self, statistics: Tensor, target: Particles) -> Tensor:
        """Returns one loss for each example: [..., K] -> [...]."""

    def bootstrap(self, batch: Batch, target: Predictor, online: Predictor | None) -> Bootstrap:
        """Returns the target network's statistics of the greedy next action. Double Q passes `online`."""
        statistics = target(batch.next_observation)
        choosing = statistics if online is None else online(batch.next_observation, acting=True)
        return Bootstrap(batch.reward, of_action(statistics, self.mean(choosing).argmax(-1)))

    def build_head(self, features: int, head: Callable[[int], nn.Module]) -> nn.Module:
        """Builds the layers after the encoder. `head(n)` is the configured head, with n outputs an action."""
        return head(self.num_statistics)

    def diagnose(self, statistics: Tensor, imputed: Particles) -> dict[str, Tensor]:
        """Returns named measures [...] of how well `imputed` fits `statistics`. Their means are logged."""
        return {}


def of_action(statistics: Tensor, action: Tensor) -> Tensor:
    """[B, A, K], [B] -> [B, K]"""
    if not statistics.requires_grad:
        return statistics.gather(1, action.long()[:, None, None].expand_as(statistics[:, :1]))[:, 0]
    # A mask, because a gather's gradient is a scatter, slow on a GPU.
    chosen = action[:, None] == torch.arange(statistics.shape[1], device=action.device)
    return (statistics * chosen[..., None]).sum(1)


def require_count(name: str, count: int, least: int = 1) -> None:
    require(least <= count <= 10_000, f"{name} must be from {least} to 10,000, not {count}")
