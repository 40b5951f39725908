"""ε-greedy control with any tabular rule. Equal seeds give rules the same random numbers at every step."""

from typing import NamedTuple

import torch
from torch import Generator, Tensor

from distrl.lab.experiments.keys import EpisodeSettings
from distrl.lab.tabular.mdp import MDP, START, Experience
from distrl.lab.tabular.sampled import update_tables
from distrl.lab.tabular.updates import Rule

_TIE = 1e-9  # Values this close are equal: else rounding alone would send equivalent rules different ways.


class Played(NamedTuple):
    episode_steps: list[list[int]]  # [R][episodes]
    tables: Tensor  # [R, S, A, K], as each run's last episode left it


def q_learning(rule: Rule, mdp: MDP, settings: EpisodeSettings) -> Played:
    generator = Generator().manual_seed(settings.seed)
    tables = rule.zero_table(settings.seeds, *mdp.shape)
    played = Played([[] for _ in tables], tables.clone())
    run = torch.arange(settings.seeds)
    state, steps = torch.full_like(run, START), torch.zeros_like(run)
    while min(map(len, played.episode_steps)) < settings.episodes:
        action = _epsilon_greedy(rule.mean(tables[run, state]), settings.epsilon, generator)
        reward, discount, next_state = mdp.step(state, action, generator)
        next_action = rule.mean(tables[run, next_state]).argmax(-1)
        batch = Experience(state, action, reward, discount, next_state, next_action)
        update_tables(rule, tables, run, batch, settings.step_size)

        steps += 1
        ended = (discount == 0) | (steps == settings.max_episode_steps)
        for index in run[ended].tolist():
            if len(played.episode_steps[index]) < settings.episodes:
                played.episode_steps[index].append(int(steps[index]))
                played.tables[index] = tables[index]
        state, steps = next_state.masked_fill(ended, START), steps.masked_fill(ended, 0)
    return played


def _epsilon_greedy(values: Tensor, epsilon: float, generator: Generator) -> Tensor:
    """[R, A] -> [R], with ties broken at random."""
    explores = torch.rand(len(values), 1, generator=generator) < epsilon
    allowed = explores | (values >= values.amax(-1, keepdim=True) - _TIE)
    return (torch.rand(values.shape, generator=generator) + allowed).argmax(-1)
