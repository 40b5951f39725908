"""Other priorities for the replay buffer than the agent's loss."""

from torch import Tensor

from distrl.agents import C51
from distrl.extensions.base import Extension, Update
from distrl.maths import categorical
from distrl.maths.particles import equally_weighted


class DivergencePriorities(Extension):
    """Ranks by KL divergence, C51's loss less the target's entropy, as SPR does. Other losses stay."""

    def priority(self, update: Update, priority: Tensor) -> Tensor:
        agent = self.context.agent
        if not isinstance(agent, C51) or type(agent).loss is not C51.loss:
            return priority
        masses = categorical.project(update.target, agent.support).clamp(min=0)  # Rounding can go below.
        return (priority + masses.xlogy(masses).sum(-1)).clamp(min=1e-6)


class ErrorPriorities(Extension):
    """Ranks as Beyond the Rainbow does, by E|target − prediction|, which for DQN is the |TD error|."""

    def priority(self, update: Update, priority: Tensor) -> Tensor:
        agent, target = self.context.agent, update.target
        # A solver runs in other processes, so its statistics stand for the particles.
        predicted = (
            agent.impute(update.statistics) if agent.solver is None else equally_weighted(update.statistics)
        )
        errors = (target.values[:, :, None] - predicted.values[:, None]).abs()
        return (target.weights[:, :, None] * errors * predicted.weights[:, None]).sum((1, 2))
