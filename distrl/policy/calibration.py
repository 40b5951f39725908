"""Setting the return distributions that a policy predicts beside the returns that follow."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Timestep
from distrl.errors import DistrlError
from distrl.maths import Particles, calibration
from distrl.maths.risk import as_distribution
from distrl.policy.evaluation import Evaluator, Scores
from distrl.stored import Calibration

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
_TAIL = 0.01  # The greatest discount at which a return may be cut short.

# Observations [B, ...] and actions [B] -> the agent's means [B] and distributions [B, N].
Predict = Callable[[Tensor, Tensor], tuple[Tensor, Particles]]


class _Waiting(NamedTuple):
    """Holds the prediction for a visited state until its return is known."""

    step: Tensor  # It counts from the episode's start.
    mean: Tensor
    values: Tensor
    weights: Tensor


class Measures(NamedTuple):
    errors: Tensor  # [states] predicted mean − return
    variances: Tensor  # [states]
    covered: Tensor  # [states, levels]
    cut_off: int


class Tally:
    """Computes returns by the rules of training: clipped, discounted, and ended by a lost life."""

    def __init__(self, config: Config, envs: int) -> None:
        self._first_cut = math.inf
        self._steps = torch.zeros(envs, dtype=torch.long)
        self._clip = config.env.reward_clip or math.inf
        self._scale, self._discount = config.learning.reward_scale, config.learning.discount
        self._waiting: list[list[_Waiting]] = [[] for _ in range(envs)]
        self._rewards: list[list[float]] = [[] for _ in range(envs)]
        self._settled: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []

    def add(self, timestep: Timestep, counted: np.ndarray, means: Tensor, predicted: Particles) -> None:
        for env in np.flatnonzero(counted):
            waiting, rewards = self._waiting[env], self._rewards[env]
            if waiting:
                rewards.append(self._scale * min(max(float(timestep.reward[env]), -self._clip), self._clip))
                if timestep.last[env] and timestep.continues[env]:
                    self._first_cut = min(self._first_cut, int(self._steps[env]))
                if timestep.last[env] or not timestep.continues[env]:
                    self._settle(waiting, rewards)
                    waiting.clear()
                    rewards.clear()
            if not timestep.last[env]:
                waiting.append(_Waiting(*(field[env] for field in (self._steps, means, *predicted))))
        self._steps = torch.where(torch.from_numpy(timestep.last), 0, self._steps + 1)

    def measures(self) -> Measures:
        """Drops every episode's states near a truncation: keeping those that ended would favour losses."""
        steps, *measures = (torch.cat(parts).double() for parts in zip(*self._settled, strict=True))
        kept = (self._discount ** (self._first_cut - steps) <= _TAIL) | math.isinf(self._first_cut)
        errors, variances, covered = (measure[kept] for measure in measures)
        return Measures(errors, variances, covered, cut_off=int((~kept).sum()))

    def _settle(self, waiting: list[_Waiting], rewards: list[float]) -> None:
        following = [0.0]
        for reward in reversed(rewards):
            following.append(reward + self._discount * following[-1])
        steps, means, values, weights = map(torch.stack, zip(*waiting, strict=True))
        returns, predicted = torch.tensor(following[:0:-1]), as_distribution(Particles(values, weights))
        covered = calibration.coverage(predicted, returns, torch.tensor(LEVELS))
        self._settled.append((steps, means - returns, calibration.variance(predicted), covered))


def calibrate(
    config: Config, evaluator: Evaluator, predict: Predict, seed: int, frames: int
) -> tuple[Scores, Calibration]:
    """Plays the episodes that `evaluator.evaluate(seed)` would. `frames` is how far the run had trained."""
    scores, tally, actor = Scores(), Tally(config, evaluator.emulators.count), evaluator.actor
    for timestep, counted in evaluator.play(seed):
        scores.add(timestep, counted)
        means, (values, weights) = predict(actor.observation, torch.from_numpy(actor.actions()))
        tally.add(timestep, counted, means.cpu(), Particles(values.cpu(), weights.cpu()))
    errors, variances, covered, cut_off = tally.measures()
    if not len(errors):
        raise DistrlError(
            "no return can be judged: an episode was cut short by its time limit before the discount "
            f"fell to {_TAIL:.0%}"
        )
    return scores, Calibration(
        frames=frames,
        seed=seed,
        epsilon=config.eval.epsilon,
        games=len(scores.returns),
        states=len(errors),
        states_cut_off=cut_off,
        levels=LEVELS,
        coverage=covered.mean(0).tolist(),
        predicted_spread=float(variances.mean().sqrt()),
        observed_spread=float(errors.std(correction=0)),
        bias=float(errors.mean()),
    )
