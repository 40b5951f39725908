"""Aggregates over games, with the stratified bootstrap of Agarwal et al. 2021. Scores are in percent."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from distrl.scores.analysis.subsets import MedianEstimate, estimate_median
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column

HUMAN = 100.0
RESAMPLES = 1000  # Of each kind.
FEWEST_SEEDS = 3  # Of each game, for an interval. With two, it misses up to one time in four.
FEWEST_RUNS = 5  # In all. The interval of three runs of a lone game misses one time in ten.
NO_INTERVAL = f"There is no interval without {FEWEST_SEEDS} runs a game, or {FEWEST_RUNS} of a lone game."
SEED_CORRELATION = 0.02  # Of a seed's ranks on two games. It is SPR's, the highest in Atari 100k.
MEASURES = {"iqm": "IQM", "median": "Median", "mean": "Mean", "optimality_gap": "Optimality gap"}
_AT_ONCE = 250  # Resamples. It bounds the memory that thousands of runs take.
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

    values, margins = bootstrap(measure, games)
    lows, highs = values - margins, values + margins
    lows[-1] = lows[-1].clip(0)  # No gap is negative.
    if has_interval(games):
        # Noise in the games' means biases their median, which resampling cannot see. Their own bounds can.
        means, errors = np.array([(each.mean(), each.std(ddof=1) / len(each) ** 0.5) for each in games]).T
        lows[1], highs[1] = (np.median(means + sign * _standard_errors(games) * errors) for sign in (-1, 1))
    found = zip(MEASURES, values.tolist(), zip(lows.tolist(), highs.tolist(), strict=True), strict=True)
    estimates = {name: Estimate(value, ends if has_interval(games) else None) for name, value, ends in found}
    return Aggregates(len(games), sum(bool(scores.mean() > HUMAN) for scores in games), estimates)


def interquartile_mean(runs: np.ndarray) -> np.ndarray:
    """[..., runs] -> [...]"""
    quarter = runs.shape[-1] // 4
    return np.sort(runs, axis=-1)[..., quarter : runs.shape[-1] - quarter].mean(axis=-1)


def performance_profile(games: ScoresByGame, thresholds: np.ndarray) -> np.ndarray:
    """It bootstraps the share of runs above each threshold, with every game weighing the same."""
    weights = np.concatenate([np.full(len(scores), 1 / (len(scores) * len(games))) for scores in games])
    shares, margins = bootstrap(lambda runs: np.stack([(runs > t) @ weights for t in thresholds], -1), games)
    margins = np.hypot(margins, 2 / len(weights))  # Where no run has crossed a threshold, the next still may.
    return np.stack([shares, shares - margins, shares + margins]).clip(0, 1)


def has_interval(games: ScoresByGame) -> bool:
    return min(map(len, games)) >= FEWEST_SEEDS and sum(map(len, games)) >= FEWEST_RUNS


def bootstrap(statistic: Callable[[np.ndarray], np.ndarray], games: ScoresByGame) -> tuple[Any, Any]:
    """`statistic` maps [..., runs] to [...]. It returns the value and its 95% margin, which may be NaN."""
    runs, seeds = np.concatenate(games), np.array([len(scores) for scores in games])
    value = statistic(runs)
    if not has_interval(games):
        return value, value + np.nan
    generator = np.random.default_rng(0)  # The same scores always give the same interval.
    first, size = np.repeat(seeds.cumsum() - seeds, seeds), np.repeat(seeds, seeds)

    def resampled(shared: np.ndarray) -> np.ndarray:
        """Runs that have the same number in `shared` take the same random draw."""
        draws = (generator.random((_AT_ONCE, len(runs)))[:, shared] for _ in range(RESAMPLES // _AT_ONCE))
        return np.concatenate([statistic(runs[first + (each * size).astype(int)]) for each in draws])

    # A seed may do well on many games at once, so it is also drawn for all of them together.
    by_game, by_seed = resampled(np.arange(len(runs))), resampled(np.arange(len(runs)) - first)
    # Resamples of n seeds have (n − 1) / n of the true variance.
    error = np.maximum(by_game.std(0), by_seed.std(0)) * math.sqrt(len(runs) / (len(runs) - len(games)))
    return value, _standard_errors(games) * error + abs(by_game.mean(0) - value)


def _standard_errors(games: ScoresByGame) -> float:
    """It is how many of them make a 95% margin, by Student's t.

    Scores are skewed and a few games hold most of the variance, so there are far fewer degrees of freedom
    than runs. These were fitted to the published runs of Atari 100k: half the seeds, for a lone game.
    """
    from scipy.special import stdtrit  # Slow to import, and one seed does without.

    return stdtrit(min(map(len, games)) * (len(games) + 6) / 14, 0.975)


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
    games, meetings = len(ours), sum(len(x) * len(y) for x, y in zip(ours, theirs, strict=True))
    p, c = p / games, 4 * _Z**2 * variance / games**2 * (1 + (games - 1) * SEED_CORRELATION)
    starts = np.clip([p - 0.5 / meetings, p + 0.5 / meetings], 0, 1)  # The correction for continuity.
    low, high = (starts + c / 2 + np.sqrt(c * starts * (1 - starts) + c * c / 4) * [-1, 1]) / (1 + c)
    return Estimate(p, (max(float(low), 0), min(float(high), 1)))
