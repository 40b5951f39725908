"""Aggregates over games, with the stratified bootstrap of Agarwal et al. 2021. Scores are in percent."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.subsets import MedianEstimate, estimate_median
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column

HUMAN = 100.0
RESAMPLES = 2000
FEWEST_SEEDS = 3  # Of each game, for an interval. With two, it misses up to one time in four.
FEWEST_SEEDS_FOR_MEDIAN = 5  # Noise in the games' means biases their median.
MEASURES = {"iqm": "IQM", "median": "Median", "mean": "Mean", "optimality_gap": "Optimality gap"}
_RESAMPLES_AT_ONCE = 250  # Bounds the memory that thousands of runs take.
_Z = 1.96  # Standard deviations either side of a normal 95% interval.

ScoresByGame = Sequence[np.ndarray]  # For each game, [seeds] scores. The numbers of seeds may differ.


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None = None  # 95%


class Aggregates(NamedTuple):
    games: int
    above_human: int
    estimates: dict[str, Estimate]  # By the names in MEASURES; empty if there are no games.
    median_estimate: MedianEstimate | None = None


def aggregates_of(column: Column, baselines: Baselines) -> Aggregates:
    percents = baselines.percents(column)
    estimate = estimate_median({game: column.means[game] for game in percents})
    return aggregate(list(percents.values()))._replace(median_estimate=estimate)


def aggregate(games: ScoresByGame) -> Aggregates:
    if not games:
        return Aggregates(0, 0, {})
    seeds = np.array([len(scores) for scores in games])

    def measure(runs: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(runs, seeds.cumsum() - seeds, axis=-1) / seeds
        gap = HUMAN - np.minimum(runs, HUMAN).mean(axis=-1)
        return np.stack([interquartile_mean(runs), np.median(means, axis=-1), means.mean(axis=-1), gap], -1)

    found = bootstrap(measure, games)
    found[:, -1] = found[:, -1].clip(0)  # No gap is negative.
    # Resampling shifts the median as noise did, away from the truth, so its longer arm serves for both.
    arm = abs(found[1:, 1] - found[0, 1]).max() if seeds.min() >= FEWEST_SEEDS_FOR_MEDIAN else np.nan
    found[1:, 1] = found[0, 1] - arm, found[0, 1] + arm
    estimates = {
        name: Estimate(value, None if math.isnan(low) else (low, high))
        for name, (value, low, high) in zip(MEASURES, found.T.tolist(), strict=True)
    }
    return Aggregates(len(games), sum(bool(scores.mean() > HUMAN) for scores in games), estimates)


def interquartile_mean(runs: np.ndarray) -> np.ndarray:
    """[..., runs] -> [...]"""
    quarter = runs.shape[-1] // 4
    return np.sort(runs, axis=-1)[..., quarter : runs.shape[-1] - quarter].mean(axis=-1)


def performance_profile(games: ScoresByGame, thresholds: np.ndarray) -> np.ndarray:
    """It bootstraps the share of runs above each threshold, with every game weighing the same."""
    weights = np.concatenate([np.full(len(scores), 1 / (len(scores) * len(games))) for scores in games])
    shares = bootstrap(lambda runs: np.stack([(runs > level) @ weights for level in thresholds], -1), games)
    return shares.clip(0, 1)


def bootstrap(statistic: Callable[[np.ndarray], np.ndarray], games: ScoresByGame) -> np.ndarray:
    """`statistic` maps [..., runs] to [..., S]. It returns [3, S] values and bounds, which may be NaN."""
    runs = np.concatenate([np.sort(scores) for scores in games])  # Sorted, so the seeds' order is immaterial.
    seeds, value = np.array([len(scores) for scores in games]), statistic(runs)
    if seeds.min() < FEWEST_SEEDS:
        return np.stack([value, value + np.nan, value + np.nan])

    from scipy.stats import t  # Slow to import, and one seed does without.

    generator = np.random.default_rng(0)  # The same scores always give the same interval.
    first, size = np.repeat(seeds.cumsum() - seeds, seeds), np.repeat(seeds, seeds)
    resampled = [
        statistic(runs[first + (generator.random((_RESAMPLES_AT_ONCE, len(runs))) * size).astype(int)])
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    ]
    bounds = np.percentile(np.concatenate(resampled), [2.5, 97.5], axis=0)
    # Resamples of n seeds have (n − 1) / n of the true variance, which is itself only estimated.
    freedom = len(runs) - len(seeds)
    widening = math.sqrt(len(runs) / freedom) * t.ppf(0.975, freedom) / _Z
    return np.stack([value, *(value + widening * (bounds - value))])


def probability_of_improvement(ours: ScoresByGame, theirs: ScoresByGame) -> Estimate:
    """It is P(a run of ours beats a run of theirs) on a random game. A tie counts half.

    The interval is Wilson's, for 4 p (1 − p) times the variance that Mann and Whitney give for like agents.
    That variance follows from the numbers of runs alone, so it holds for one seed, where a bootstrap fails.
    """
    p = variance = 0.0
    for x, y in zip(ours, map(np.sort, theirs), strict=True):
        beaten = (np.searchsorted(y, x, "left") + np.searchsorted(y, x, "right")) / 2
        p += float(beaten.mean()) / len(y)
        variance += (len(x) + len(y) + 1) / (12 * len(x) * len(y))
    p, c = p / len(ours), 4 * _Z**2 * variance / len(ours) ** 2
    centre, half = (p + c / 2) / (1 + c), math.sqrt(c * p * (1 - p) + c * c / 4) / (1 + c)
    return Estimate(p, (max(centre - half, 0), min(centre + half, 1)))
