"""Aggregates over games, and their stratified bootstrap (Agarwal et al. 2021). Scores are in percent."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.subsets import MedianEstimate

HUMAN = 100.0
RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 250  # Bounds the memory that thousands of runs take.

ScoresByGame = Sequence[np.ndarray]  # For each game, [seeds] scores. The numbers of seeds may differ.


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None = None  # 95%, where there are several seeds.


class Aggregates(NamedTuple):
    games: int
    above_human: int
    estimates: dict[str, Estimate]  # By the names in MEASURES; empty if there are no games.
    median_estimate: MedianEstimate | None = None


def _mean(runs: np.ndarray, game_means: np.ndarray) -> np.ndarray:
    return game_means.mean(axis=-1)


def _median(runs: np.ndarray, game_means: np.ndarray) -> np.ndarray:
    return np.median(game_means, axis=-1)


def _iqm(runs: np.ndarray, game_means: np.ndarray) -> np.ndarray:
    quarter = runs.shape[-1] // 4
    return np.sort(runs, axis=-1)[..., quarter : runs.shape[-1] - quarter].mean(axis=-1)


def _optimality_gap(runs: np.ndarray, game_means: np.ndarray) -> np.ndarray:
    return HUMAN - np.minimum(runs, HUMAN).mean(axis=-1)


# [..., runs], [..., games] -> [...]
MEASURES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": _mean,
    "median": _median,
    "iqm": _iqm,
    "optimality_gap": _optimality_gap,
}


def aggregate(games: ScoresByGame) -> Aggregates:
    if not games:
        return Aggregates(0, 0, {})
    seeds = _seed_counts(games)

    def measure(runs: np.ndarray) -> np.ndarray:
        game_means = np.add.reduceat(runs, seeds.cumsum() - seeds, axis=-1) / seeds
        return np.stack([function(runs, game_means) for function in MEASURES.values()], axis=-1)

    values, bounds = _with_bounds(measure, games)
    estimates = {
        name: Estimate(
            float(values[i]), None if bounds is None else (float(bounds[0, i]), float(bounds[1, i]))
        )
        for i, name in enumerate(MEASURES)
    }
    return Aggregates(len(games), sum(bool(scores.mean() > HUMAN) for scores in games), estimates)


def interquartile_mean(games: ScoresByGame) -> float:
    return float(_iqm(np.concatenate(games), np.empty(0)))


def iqm_estimate(games: ScoresByGame) -> Estimate:
    value, bounds = _with_bounds(lambda runs: _iqm(runs, np.empty(0))[..., None], games)
    return Estimate(float(value[0]), None if bounds is None else (float(bounds[0, 0]), float(bounds[1, 0])))


def performance_profile(games: ScoresByGame, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The share of runs above each of [T] thresholds, every game weighing the same, and its [2, T] bounds."""
    seeds = _seed_counts(games)
    weights = np.repeat(1 / (seeds * len(games)), seeds)
    return _with_bounds(lambda runs: np.stack([(runs > level) @ weights for level in thresholds], -1), games)


def probability_of_improvement(ours: ScoresByGame, theirs: ScoresByGame) -> Estimate:
    """P(a run of ours beats a run of theirs) on a random game. A tie counts half."""
    generator = np.random.default_rng(0)
    value, resampled = 0.0, np.zeros(RESAMPLES)
    for x, y in zip(map(np.sort, ours), map(np.sort, theirs), strict=True):
        below, not_above = np.searchsorted(y, x, "left"), np.searchsorted(y, x, "right")
        value += (below + not_above).mean() / (2 * len(y) * len(ours))
        # Counting how many of y's first k runs were drawn spares comparing every pair of runs.
        drawn = generator.integers(len(y), size=(RESAMPLES, len(y))) + len(y) * np.arange(RESAMPLES)[:, None]
        times_drawn = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        among_first = np.pad(times_drawn.cumsum(axis=1), ((0, 0), (1, 0)))
        beaten = among_first[:, below] + among_first[:, not_above]
        picks = generator.integers(len(x), size=beaten.shape)
        resampled += np.take_along_axis(beaten, picks, axis=1).mean(axis=1) / (2 * len(y) * len(ours))
    if _seed_counts([*ours, *theirs]).max() == 1:
        return Estimate(float(value))
    low, high = _percentile_bounds(resampled)
    return Estimate(float(value), (float(low), float(high)))


def _with_bounds(
    statistic: Callable[[np.ndarray], np.ndarray], games: ScoresByGame
) -> tuple[np.ndarray, np.ndarray | None]:
    """`statistic` maps [..., runs] to [..., S]. Returns its [S] value and its [2, S] bootstrap bounds."""
    runs = np.concatenate([np.sort(scores) for scores in games])  # Sorted, so the seeds' order is immaterial.
    seeds = _seed_counts(games)
    if seeds.max() == 1:
        return statistic(runs), None
    resampled = np.concatenate([statistic(runs[indices]) for indices in _resample_within_games(seeds)])
    return statistic(runs), _percentile_bounds(resampled)


def _resample_within_games(seeds: np.ndarray) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(0)  # The same scores always give the same interval.
    first, size = np.repeat(seeds.cumsum() - seeds, seeds), np.repeat(seeds, seeds)
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        yield first + (generator.random((_RESAMPLES_AT_ONCE, len(size))) * size).astype(int)


def _percentile_bounds(resampled: np.ndarray) -> np.ndarray:
    return np.percentile(resampled, [2.5, 97.5], axis=0)


def _seed_counts(games: ScoresByGame) -> np.ndarray:
    return np.array([len(scores) for scores in games])
