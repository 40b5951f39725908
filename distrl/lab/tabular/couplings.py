"""Lyle et al.'s coupled updates: an expected and a distributional learner, fed the same experience.

Each method starts the two with equal means, and yields max |E[Z] − Q| over all pairs after each update.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from distrl.lab.tabular.examples import random_distributions
from distrl.lab.tabular.mdp import MDP, Experience, expected_backup, greedy_policy, trajectories
from distrl.lab.tabular.operators import distributional_backup, projected_backup
from distrl.lab.tabular.sampled import update_tables
from distrl.lab.tabular.updates import Categorical, CdfGradient, PmfGradient, descend, masses_of
from distrl.maths.particles import Particles, back_up, mean

_MOST_PARTICLES = 20_000  # Unprojected distributions grow exponentially, so those couplings stop early.
_FEATURES = 4


@dataclass(frozen=True)
class Coupling:
    mdp: MDP
    policy: Tensor  # [S, A]
    support: Tensor  # [K], evenly spaced
    steps: int
    step_size: float
    generator: Generator

    def exact_operator(self) -> Iterator[float]:
        """Proposition 2."""
        returns = Categorical(self.support).impute(self._random_masses())
        values = mean(returns)
        for _ in range(self.steps):
            returns = distributional_backup(self.mdp, self.policy, returns)
            values = expected_backup(self.mdp, self.policy, values)
            yield _gap(mean(returns), values)
            if returns.values.shape[-1] > _MOST_PARTICLES:
                return

    def projected_operator(self) -> Iterator[float]:
        """Proposition 3."""
        return self._projected(lambda values: self.policy)

    def optimality_operator(self) -> Iterator[float]:
        """Corollary 1: each learner is greedy by its own means."""
        return self._projected(greedy_policy)

    def exact_mixture(self) -> Iterator[float]:
        """Proposition 4."""
        masses = self._random_masses()
        values = masses @ self.support
        returns = [[Particles(self.support, pair) for pair in state] for state in masses]
        for step in self._transitions():
            old = returns[step.state][step.action]
            target = back_up(returns[step.next_state][step.next_action], step.reward, step.discount)
            weights = torch.cat([(1 - self.step_size) * old.weights, self.step_size * target.weights])
            returns[step.state][step.action] = Particles(torch.cat([old.values, target.values]), weights)
            values[step.state, step.action] += self.step_size * _td_error(values, step)
            yield _gap(torch.stack([mean(pair) for state in returns for pair in state]), values.flatten())
            if len(weights) > _MOST_PARTICLES:
                return

    def projected_mixture(self) -> Iterator[float]:
        """Proposition 5."""
        return self._tabular(Categorical(self.support))

    def cdf_gradient(self) -> Iterator[float]:
        """Proposition 6."""
        return self._tabular(CdfGradient(self.support))

    def pmf_gradient(self) -> Iterator[float]:
        """Proposition 7, where the means diverge."""
        return self._tabular(PmfGradient(self.support))

    def linear_cdf(self) -> Iterator[float]:
        """Proposition 8: F = Wφ, and Q = θᵀφ."""
        features, weights = self._random_features(), self._random_weights()
        # Only the constant feature has any total mass, so that every prediction sums to 1.
        weights[:, -1] = 0
        weights[0] = random_distributions(self.support.shape, self.generator).cumsum(-1)
        theta = masses_of(weights) @ self.support
        return self._approximate(lambda w: masses_of(features @ w), weights, lambda t: features @ t, theta)

    def softmax(self) -> Iterator[float]:
        """Proposition 9, where the means diverge: both predict by softmax(Wφ), each with its own loss."""
        features, weights = self._random_features(), self._random_weights()

        def masses(weights: Tensor) -> Tensor:
            return (features @ weights).softmax(-1)

        return self._approximate(masses, weights, lambda theta: masses(theta) @ self.support, weights)

    def _projected(self, choose: Callable[[Tensor], Tensor]) -> Iterator[float]:
        rule, masses = Categorical(self.support), self._random_masses()
        values = rule.mean(masses)
        for _ in range(self.steps):
            masses = projected_backup(rule, self.mdp, choose(rule.mean(masses)), masses)
            values = expected_backup(self.mdp, choose(values), values)
            yield _gap(rule.mean(masses), values)

    def _tabular(self, rule: Categorical) -> Iterator[float]:
        masses = self._random_masses()
        values = rule.mean(masses)
        for step in self._transitions():
            update_tables(rule, masses[None], torch.tensor(0), step, self.step_size)
            values[step.state, step.action] += self.step_size * _td_error(values, step)
            yield _gap(rule.mean(masses), values)

    def _approximate(
        self,
        masses: Callable[[Tensor], Tensor],
        weights: Tensor,
        values: Callable[[Tensor], Tensor],
        theta: Tensor,
    ) -> Iterator[float]:
        """Semi-gradient descent, where `masses(weights)` is [S, A, K] and `values(theta)` is [S, A]."""
        rule = Categorical(self.support)

        def cramer_loss(step: Experience) -> Callable[[Tensor], Tensor]:
            next_returns = rule.impute(masses(weights)[step.next_state, step.next_action])
            target = back_up(next_returns, step.reward, step.discount)
            return lambda weights: rule.cramer_loss(masses(weights)[step.state, step.action], target)

        def squared_loss(step: Experience) -> Callable[[Tensor], Tensor]:
            return lambda theta: _td_error(values(theta), step).square() / 2

        for step in self._transitions():
            weights = descend(cramer_loss(step), weights, self.step_size)
            theta = descend(squared_loss(step), theta, self.step_size)
            yield _gap(rule.mean(masses(weights)), values(theta))

    def _transitions(self) -> Iterator[Experience]:
        played = trajectories(self.mdp, self.policy, 1, self.steps, self.generator)
        return map(Experience, *(column[0] for column in played))

    def _random_masses(self) -> Tensor:
        return random_distributions((*self.mdp.shape, len(self.support)), self.generator)

    def _random_features(self) -> Tensor:
        """Returns features [S, A, features], of which the first is constant and the rest are noise."""
        features = torch.rand(*self.mdp.shape, _FEATURES, dtype=torch.float64, generator=self.generator) - 0.5
        features[..., 0] = 1
        return features

    def _random_weights(self) -> Tensor:
        return 0.1 * torch.randn(_FEATURES, len(self.support), dtype=torch.float64, generator=self.generator)


def _td_error(values: Tensor, step: Experience) -> Tensor:
    """No gradient flows through the bootstrap: that is the "semi" of semi-gradient."""
    target = step.reward + step.discount * values[step.next_state, step.next_action].detach()
    return target - values[step.state, step.action]


def _gap(means: Tensor, values: Tensor) -> float:
    return (means - values).abs().max().item()
