"""Where a user's seeds fall among a reference's, and whether chance explains it."""

from itertools import combinations, count, product
from math import comb, prod
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.statistics import interquartile_mean
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, shared_games

SIGNIFICANCE = 0.05
PLACES = ("below", "inside", "above")
_MOST_LISTED_DEALS, _RANDOM_DEALS = 10_000, 4_000
_SHARED_LUCK = 0.035  # The part of a run's variance that is its seed's. It is fitted to SPR's false alarms.


class Placement(NamedTuple):
    places: dict[str, str]  # By game.
    expected_outside: float  # The games that chance puts below, and as many above, if the agents are alike.
    p_value: float
    verdict: str  # "below", "above", "consistent" or "too few runs"
    seeds_needed: int  # Of ours on each game, for any outcome to be significant.

    def games(self, place: str) -> list[str]:
        return [game for game, found in self.places.items() if found == place]


def place(ours: Column, theirs: Column, baselines: Baselines) -> Placement | None:
    """It returns None unless `theirs` has several seeds of a game that both have."""
    games = [game for game in shared_games(ours, theirs) if len(theirs.scores[game]) > 1]
    if not (games and ours.has_seeds and theirs.has_seeds):
        return None
    pairs = {game: (ours.scores[game], theirs.scores[game]) for game in games}
    seeds = {tuple(tuple(run.seed for run in c.runs_by_game[game]) for c in (ours, theirs)) for game in games}
    sizes = [(len(x), len(y)) for x, y in pairs.values()]
    ways = prod(comb(n + m, n) for n, m in sizes)
    # Dealing whole seeds holds however their runs are correlated, but a lone seed has too few deals.
    if len(seeds) == 1 and min(sizes[0]) > 1 and 2 / comb(sum(sizes[0]), sizes[0][0]) < SIGNIFICANCE:
        deals = [_deals(*sizes[0])] * len(games)
    elif ways <= _MOST_LISTED_DEALS:
        deals = [np.array(of_game) for of_game in zip(*product(*(_deals(*s) for s in sizes)), strict=True)]
    else:
        deals = _correlated_deals(list(pairs.values()))
    p_value, side = _permutation_test(pairs, deals, baselines)
    verdict = "too few runs" if 2 / ways >= SIGNIFICANCE else side if p_value < SIGNIFICANCE else "consistent"
    expected = sum(_chance_below(*size) for size in sizes)
    needed = next(n for n in count(1) if 2 / prod(comb(n + m, n) for _, m in sizes) < SIGNIFICANCE)
    return Placement({game: _place(*pairs[game]) for game in games}, expected, p_value, verdict, needed)


def _place(x: np.ndarray, y: np.ndarray) -> str:
    """A game is outside if most of x are. The chance of that depends on no distribution."""
    if (x < y.min()).mean() > 0.5:
        return "below"
    return "above" if (x > y.max()).mean() > 0.5 else "inside"


def _chance_below(ours: int, theirs: int) -> float:
    """It is the chance that the lowest k of all the runs are ours, k being a majority of ours."""
    most = ours // 2 + 1
    return comb(ours, most) / comb(ours + theirs, most)


def _deals(ours: int, theirs: int) -> np.ndarray:
    """It gives [deals, ours] positions among all the runs, the true ones first."""
    if comb(ours + theirs, ours) <= _MOST_LISTED_DEALS:
        return np.array(list(combinations(range(ours + theirs), ours)))
    dealt = np.random.default_rng(0).random((_RANDOM_DEALS, ours + theirs)).argpartition(ours, axis=1)
    return np.vstack([np.arange(ours), dealt[:, :ours]])


def _correlated_deals(pairs: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """It deals each game's scores in order of luck, a little of which a seed has on every game."""
    generator, deals = np.random.default_rng(0), []
    of_seed = generator.normal(size=(_RANDOM_DEALS, max(len(x) + len(y) for x, y in pairs)))
    for x, y in pairs:
        order = np.concatenate([x, y]).argsort()
        of_run = generator.normal(size=(_RANDOM_DEALS, len(order)))
        luck = _SHARED_LUCK**0.5 * of_seed[:, : len(order)] + (1 - _SHARED_LUCK) ** 0.5 * of_run
        ranks = np.nonzero(luck.argsort(axis=1) < len(x))[1].reshape(-1, len(x))
        deals.append(np.vstack([np.arange(len(x)), order[ranks]]))
    return deals


def _permutation_test(
    pairs: dict[str, tuple[np.ndarray, np.ndarray]], deals: list[np.ndarray], baselines: Baselines
) -> tuple[float, str]:
    """It sets the true deal of runs against the others, and returns a p-value and the side that we are on.

    A deal is as rare as the rarest of three statistics: our IQM, our ranks summed over the games, and the
    surprise in the games where our ranks are extreme. Comparing that rarity with the other deals' allows
    for having looked at three statistics, and doubling the result allows for two directions.
    """
    from scipy.stats import rankdata  # Slow to import.

    def rarity(statistic: np.ndarray) -> np.ndarray:
        """[..., deals] -> the share of deals in which it is as low or lower."""
        return rankdata(statistic.round(9), "max", axis=-1) / statistic.shape[-1]

    rank_sums, percents = [], []
    for game, dealt in zip(pairs, deals, strict=True):
        runs = np.concatenate(pairs[game])
        rank_sums.append((rankdata(runs) / (len(runs) + 1))[dealt].sum(axis=1))
        if game in baselines.human:
            percents.append(baselines.percent(game, runs[dealt]))
    ranks = np.array(rank_sums)  # [games, deals]
    iqm = interquartile_mean(np.hstack(percents)) if percents else np.zeros(ranks.shape[1])
    p_values = {}
    for side, sign in (("below", 1), ("above", -1)):
        extremes = np.log(rarity(sign * ranks) / SIGNIFICANCE).clip(max=0).sum(axis=0)
        rarities = rarity(np.stack([sign * iqm, sign * ranks.sum(axis=0), extremes]))  # [3, deals]
        # Each statistic has a rarest deal. Unless the others broke that tie, three seeds could show nothing.
        rarest, overall = rarities.min(axis=0), rarities.prod(axis=0).round(15)
        p_values[side] = np.mean((rarest < rarest[0]) | ((rarest == rarest[0]) & (overall <= overall[0])))
    side = min(p_values, key=p_values.__getitem__)
    return min(2 * float(p_values[side]), 1), side
