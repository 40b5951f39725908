"""Learning from the model: the distributional Bellman operator, and a rule's fixed point under it."""

import torch
from torch import Tensor

from distrl.lab.tabular.mdp import MDP
from distrl.lab.tabular.updates import Rule
from distrl.maths.particles import Particles, back_up


def distributional_backup(mdp: MDP, policy: Tensor, returns: Particles) -> Particles:
    """Applies the exact operator, which mixes over outcomes and next actions: [S, A, N] -> [S, A, O·A·N]."""
    by_state = Particles(returns.values.flatten(1), (policy[..., None] * returns.weights).flatten(1))
    values, weights = bootstrap(
        Particles(*(part[mdp.next_state] for part in by_state)), mdp.reward, mdp.discount
    )
    return Particles(values.flatten(2), (mdp.probability[..., None] * weights).flatten(2))


def bootstrap(next_returns: Particles, reward: Tensor, discount: Tensor) -> Particles:
    """Does `back_up`, but gives an episode's end mass 1 even if the next state's masses do not sum to 1."""
    values, weights = back_up(next_returns, reward, discount)
    return Particles(values, torch.where(discount[..., None] == 0, 1 / values.shape[-1], weights))


def projected_backup(rule: Rule, mdp: MDP, policy: Tensor, table: Tensor) -> Tensor:
    """Imputes, backs up and fits: [S, A, K] -> [S, A, K]."""
    return rule.statistics_of(distributional_backup(mdp, policy, rule.impute(table)))


def iterate(rule: Rule, mdp: MDP, policy: Tensor, backups: int) -> Tensor:
    """Returns the table [S, A, K] after this many projected backups from zero."""
    table = rule.zero_table(*mdp.shape)
    for _ in range(backups):
        table = projected_backup(rule, mdp, policy, table)
    return table
