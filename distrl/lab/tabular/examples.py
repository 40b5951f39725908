"""The papers' MDPs. A continuous reward is stood in for by 10,000 equally likely quantiles."""

import torch
from torch import Generator, Tensor

from distrl.lab.tabular.mdp import MDP, START, Branch
from distrl.maths.levels import midpoints

_LEVELS = midpoints(10_000)
GOAL_REWARDS = {
    "one": torch.ones(1, dtype=torch.float64),
    "uniform": 2 * _LEVELS - 1,
    "gaussian": torch.special.ndtri(_LEVELS),
}


def ending_with(rewards: Tensor, probability: float = 1.0) -> list[Branch]:
    """Returns outcomes that end the episode with one of these equally likely rewards."""
    return [Branch(probability / len(rewards), reward, None) for reward in rewards.tolist()]


def n_chain(length: int, goal_reward: str = "one") -> MDP:
    """Rowland et al., Appendix E. The actions are forward and backward; the goal needs no state."""

    def outcomes(state: int, advance: float) -> list[Branch]:
        fall = Branch(1 - advance, -1, START)
        if state == length - 2:
            return [fall, *ending_with(GOAL_REWARDS[goal_reward], advance)]
        return [fall, Branch(advance, 0, state + 1)]

    return MDP.from_outcomes([[outcomes(x, 0.95), outcomes(x, 0.05)] for x in range(length - 1)], 0.99)


def forward_policy(chain: MDP) -> Tensor:
    """Returns the N-chain's optimal policy: [S, A]."""
    return torch.tensor([1.0, 0.0], dtype=torch.float64).expand(chain.shape)


def five_state() -> MDP:
    """Rowland et al., Section 5.2: one choice, between Exp(1) and 1.85 − Exp(1). Two states are terminal."""
    exponential = -torch.log1p(-_LEVELS)
    choice = [[Branch(1, 0, 1)], [Branch(1, 0, 2)]]
    return MDP.from_outcomes(
        [choice, [ending_with(exponential)] * 2, [ending_with(1.85 - exponential)] * 2], 1
    )


def gridworld(size: int, discount: float) -> MDP:
    """Lyle et al., Section 5.1: from one corner to the opposite one, which pays 1. Walls stop a move."""

    def outcomes(row: int, column: int) -> list[Branch]:
        cell = min(max(row, 0), size - 1) * size + min(max(column, 0), size - 1)
        return [Branch(1, 1, None) if cell == size * size - 1 else Branch(1, 0, cell)]

    moves = [(0, -1), (0, 1), (-1, 0), (1, 0)]
    cells = [divmod(cell, size) for cell in range(size * size - 1)]
    return MDP.from_outcomes(
        [[outcomes(row + down, column + right) for down, right in moves] for row, column in cells], discount
    )


def three_state(discount: float) -> MDP:
    """Lyle et al., Section 8: the middle, left and right states. Stepping off either end pays 1."""
    to_middle, off_the_end = [Branch(1, 0, START)], [Branch(1, 1, None)]
    middle = [[Branch(1, 0, 1)], [Branch(1, 0, 2)]]
    return MDP.from_outcomes([middle, [off_the_end, to_middle], [to_middle, off_the_end]], discount)


def random_mdp(states: int, actions: int, discount: float, generator: Generator) -> MDP:
    """Draws an endless MDP with three outcomes an action and rewards in [−1, 1]."""
    shape = (states, actions, 3)
    probability = random_distributions(shape, generator)
    reward = 2 * torch.rand(shape, dtype=torch.float64, generator=generator) - 1
    next_state = torch.randint(states, shape, generator=generator)
    return MDP(probability, reward, torch.full_like(reward, discount), next_state)


def random_distributions(shape: tuple[int, ...], generator: Generator) -> Tensor:
    """Draws distributions along the last axis, uniformly from the simplex."""
    masses = torch.empty(shape, dtype=torch.float64).exponential_(generator=generator)
    return masses / masses.sum(-1, keepdim=True)
