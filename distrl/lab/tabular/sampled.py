"""Learning from transitions, one at a time, in many runs at once."""

from collections import defaultdict

import torch
from torch import Tensor

from distrl.lab.tabular.mdp import Experience
from distrl.lab.tabular.operators import bootstrap
from distrl.lab.tabular.updates import Rule


def update_tables(rule: Rule, tables: Tensor, run: Tensor, batch: Experience, step_size: float) -> Tensor:
    """Learns in place from transitions [B], each in its run's table [R, S, A, K]. Returns the new rows."""
    next_returns = rule.impute(tables[run, batch.next_state, batch.next_action])
    target = bootstrap(next_returns, batch.reward, batch.discount)
    updated = rule.update(tables[run, batch.state, batch.action], target, step_size)
    tables[run, batch.state, batch.action] = updated
    return updated


def sarsa(rule: Rule, experience: Experience, step_size: float) -> Tensor:
    """Runs SARSA from zero on transitions [R, T]. Returns each pair's statistics once updated: [R, T, K]."""
    runs, steps = experience.state.shape
    states = int(torch.maximum(experience.state, experience.next_state).max()) + 1
    actions = int(torch.maximum(experience.action, experience.next_action).max()) + 1
    tables = rule.zero_table(runs, states, actions)
    history = tables.new_empty(runs * steps, tables.shape[-1])
    columns = [column.flatten() for column in experience]
    by_run = zip(experience.state.tolist(), experience.next_state.tolist(), strict=True)
    wave = torch.tensor([_waves(*path) for path in by_run]).flatten()
    for index in wave.argsort(stable=True).split(wave.bincount().tolist()):
        batch = Experience(*(column[index] for column in columns))
        history[index] = update_tables(rule, tables, index // steps, batch, step_size)
    return history.view(runs, steps, -1)


def _waves(states: list[int], next_states: list[int]) -> list[int]:
    """Numbers the transitions so that updating in batches, by number, equals updating one at a time.

    A batch reads before it writes. So a transition must follow the last write to either of its states,
    and may not precede the last read of the state that it writes. A chain needs about a fifth as many calls.
    """
    readable: dict[int, int] = defaultdict(int)
    writable: dict[int, int] = defaultdict(int)
    waves = []
    for state, next_state in zip(states, next_states, strict=True):
        wave = max(readable[state], readable[next_state], writable[state])
        readable[state] = wave + 1
        writable[next_state] = max(writable[next_state], wave)
        waves.append(wave)
    return waves
