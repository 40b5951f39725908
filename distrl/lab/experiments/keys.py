"""Each experiment's keys, with their meanings, ranges and defaults."""

# ruff: noqa: RUF009 (`key` returns a field, which copies its list)

from dataclasses import dataclass

from distrl.configs.schema import key

GAMES = ["CartPole-v1", "Acrobot-v1"]


@dataclass
class Settings:
    seed: int = key(0, "decides all of the experiment's randomness", least=0, most=2**31 - 1)
    workers: int | str = key("auto", "processes; changes no result", least=1, most=1024, auto=True)


@dataclass
class ChainSettings(Settings):
    lengths: list[int] = key([5, 10, 15], "N, the states of each chain with its goal", least=2, most=100)
    statistics: list[int] = key(
        [1, 3, 5, 7, 9, 11], "each K, odd; the levels are midpoints", least=1, most=201, odd=True
    )
    shown: int = key(9, "the K that is drawn along the longest chain", least=1, most=201, odd=True)
    goal_rewards: list[str] = key(["one"], "what the goal pays", choices=("one", "uniform", "gaussian"))
    kappa: float | None = key(None, "learn Huber quantiles with this κ in place of expectiles", above=0)
    steps: int | None = key(None, "transitions a run; by default 2,000 × N", least=1, most=10**7)
    step_size: float = key(0.05, "α", above=0, most=0.5)
    seeds: int = key(1, "runs of each setting", least=1, most=1000)
    rollouts: int = key(50_000, "Monte Carlo returns that stand for the truth", least=1, most=10**6)


@dataclass
class FiveStateSettings(Settings):
    statistics: int = key(
        3, "K, odd: the quantiles, expectiles, or atoms on [0, 1]", least=3, most=201, odd=True
    )
    steps: int = key(8_000, "transitions a run, under random actions", least=400, most=10**7)
    step_size: float = key(0.05, "α", above=0, most=0.5)
    seeds: int = key(8, "runs of each method", least=1, most=1000)


@dataclass
class BackupSettings:
    statistics: int = key(5, "K, odd: the quantiles, expectiles or atoms", least=3, most=201, odd=True)


@dataclass
class CoupledSettings(Settings):
    states: int = key(5, "states of each random MDP", least=1, most=100)
    actions: int = key(2, "actions in each state", least=1, most=10)
    discount: float = key(0.9, "γ; the support is the integers out to 1 / (1 − γ)", above=0, most=0.99)
    steps: int = key(500, "updates; the unprojected rules stop sooner", least=1, most=10**6)
    step_size: float = key(0.1, "α", above=0, most=1)
    seeds: int = key(5, "random MDPs", least=1, most=1000)


@dataclass
class EpisodeSettings(Settings):
    episodes: int = key(150, "episodes a run", least=4, most=10**6)
    max_episode_steps: int = key(1_000, "cut an episode here", least=1, most=10**6)
    epsilon: float = key(0.1, "chance of a random action", least=0, most=1)
    discount: float = key(0.95, "γ", above=0, below=1)
    step_size: float = key(0.1, "α", above=0, most=1)
    atoms: int = key(11, "K, on [−1, 1]", least=2, most=201)
    seeds: int = key(20, "runs of each method", least=1, most=1000)


@dataclass
class GridworldSettings(EpisodeSettings):
    size: int = key(12, "cells on a side", least=2, most=100)


@dataclass
class ControlSettings(Settings):
    games: list[str] = key(GAMES, "environments", choices=GAMES)
    updates: int = key(3_000, "updates a run, one every 4 steps", least=8, most=10**8)
    seeds: int = key(3, "runs of each method", least=1, most=1000)
    # With more, two evaluations of the shortest run would fall in one step of its 16 environments.
    evaluations: int = key(8, "points on a curve, each the mean of 4 episodes", least=1, most=64)


@dataclass
class NetworkSettings(ControlSettings):
    step_sizes: str | None = key(None, "the search.csv of your own `step_sizes`, in place of the stored one")


@dataclass
class FourierSettings(NetworkSettings):
    cartpole_orders: list[int] = key([1, 2, 3, 4], "orders of CartPole's basis", least=1, most=10)
    acrobot_orders: list[int] = key([2], "orders of Acrobot's basis; the paper's is 4", least=1, most=5)


@dataclass
class SearchSettings(ControlSettings):
    networks: list[str] = key(["fourier", "mlp"], "what to search for", choices=("fourier", "mlp"))
    cartpole_order: int = key(4, "order of CartPole's basis", least=1, most=10)
    acrobot_order: int = key(2, "order of Acrobot's basis; the paper's is 4", least=1, most=5)
