"""Replay priorities from the error, as Beyond the Rainbow has them, and not from the loss."""

from torch import Tensor

from distrl.extensions.base import Extension, Update
from distrl.maths.particles import equally_weighted


class ErrorPriorities(Extension):
    """E|target − prediction| over pairs of particles, which for DQN is the absolute TD error."""

    def priority(self, update: Update, priority: Tensor) -> Tensor:
        agent, target = self.context.agent, update.target
        # A solver runs in other processes, so its statistics stand for the particles.
        predicted = (
            agent.impute(update.statistics) if agent.solver is None else equally_weighted(update.statistics)
        )
        errors = (target.values[:, :, None] - predicted.values[:, None]).abs()
        return (target.weights[:, :, None] * errors * predicted.weights[:, None]).sum((1, 2))
