"""Finite MDPs: sampling them, and their true values and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Generator, Tensor

START = 0  # Every episode begins in this state.


class Branch(NamedTuple):
    probability: float
    reward: float
    next_state: int | None  # None ends the episode.


class Experience(NamedTuple):
    """Its tensors have one shape. A discount of 0 ends an episode, and the next state is then the start."""

    state: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_state: Tensor
    next_action: Tensor


@dataclass(frozen=True)
class MDP:
    """Four tensors [S, A, O] say what can follow each action in each state."""

    probability: Tensor
    reward: Tensor
    discount: Tensor
    next_state: Tensor

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[Sequence[Sequence[Branch]]], discount: float) -> "MDP":
        """Builds an MDP from `outcomes[state][action]`, lists that need not be equally long."""
        most = max(len(action) for state in outcomes for action in state)
        table = torch.zeros(len(outcomes), len(outcomes[0]), most, 4, dtype=torch.float64)
        for state, actions in enumerate(outcomes):
            for action, listed in enumerate(actions):
                rows = [(p, r, 0, START) if to is None else (p, r, discount, to) for p, r, to in listed]
                table[state, action, : len(rows)] = torch.tensor(rows, dtype=torch.float64)
        return cls(table[..., 0], table[..., 1], table[..., 2], table[..., 3].long())

    @property
    def shape(self) -> tuple[int, int]:
        """(S, A)"""
        return self.probability.shape[0], self.probability.shape[1]

    def step(self, state: Tensor, action: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Returns a sampled reward, discount and next state for each state and action [...]."""
        draw = torch.rand(state.shape, dtype=torch.float64, generator=generator)
        index = torch.searchsorted(self._stacked_cdfs, state * self.shape[1] + action + draw, right=True)
        return self.reward.take(index), self.discount.take(index), self.next_state.take(index)

    @cached_property
    def _stacked_cdfs(self) -> Tensor:
        """Pair i's CDF runs from i to i + 1, so that one search serves any mixture of pairs."""
        cdfs = self.probability.cumsum(-1).flatten(0, 1)
        return (cdfs / cdfs[:, -1:] + torch.arange(len(cdfs))[:, None]).flatten()


def uniform_policy(mdp: MDP) -> Tensor:
    """[S, A]"""
    return torch.full(mdp.shape, 1 / mdp.shape[1], dtype=torch.float64)


def greedy_policy(values: Tensor) -> Tensor:
    """[S, A] -> [S, A]"""
    return torch.zeros_like(values).scatter(-1, values.argmax(-1, keepdim=True), 1.0)


def trajectories(mdp: MDP, policy: Tensor, runs: int, steps: int, generator: Generator) -> Experience:
    """Returns independent streams of episodes under the policy [S, A]: [R, T]."""
    state = torch.full((runs,), START)
    action = _act(policy, state, generator)
    played = []
    for _ in range(steps):
        reward, discount, next_state = mdp.step(state, action, generator)
        next_action = _act(policy, next_state, generator)
        played.append((state, action, reward, discount, next_state, next_action))
        state, action = next_state, next_action
    return Experience(*(torch.stack(column, -1) for column in zip(*played, strict=True)))


def sampled_returns(mdp: MDP, policy: Tensor, rollouts: int, generator: Generator) -> Tensor:
    """Returns Monte Carlo returns from every state: [S, rollouts]."""
    state = torch.arange(mdp.shape[0]).repeat_interleave(rollouts)
    returns = torch.zeros(len(state), dtype=torch.float64)
    running, scale = torch.arange(len(state)), torch.ones_like(returns)
    while len(running):
        reward, discount, state = mdp.step(state, _act(policy, state, generator), generator)
        returns[running] += scale * reward
        scale = scale * discount
        matters = scale > 1e-9
        running, scale, state = running[matters], scale[matters], state[matters]
    return returns.view(-1, rollouts)


def expected_backup(mdp: MDP, policy: Tensor, values: Tensor) -> Tensor:
    """Applies the Bellman operator: [S, A] -> [S, A]."""
    next_values = (policy * values).sum(-1)[mdp.next_state]
    return (mdp.probability * (mdp.reward + mdp.discount * next_values)).sum(-1)


def true_values(mdp: MDP, policy: Tensor) -> Tensor:
    """Returns Q^π [S, A], from the linear system Q = r + γPQ."""
    states, actions = mdp.shape
    reaches = torch.zeros(states, actions, states, dtype=torch.float64)
    reaches.scatter_add_(-1, mdp.next_state, mdp.probability * mdp.discount)
    system = torch.eye(states * actions) - (reaches[..., None] * policy).view(states * actions, -1)
    return torch.linalg.solve(system, (mdp.probability * mdp.reward).sum(-1).flatten()).view(mdp.shape)


def _act(policy: Tensor, state: Tensor, generator: Generator) -> Tensor:
    draw = torch.rand(len(state), 1, dtype=torch.float64, generator=generator)
    return (draw >= policy.cumsum(-1)[state, :-1]).sum(-1)
