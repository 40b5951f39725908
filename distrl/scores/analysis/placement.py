"""Where a user's seeds fall among a reference's, and whether chance explains it."""

from itertools import combinations
from math import comb, prod
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.statistics import RESAMPLES, interquartile_mean
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, shared_games

SIGNIFICANCE = 0.05
PLACES = ("below", "inside", "above")
_FEWEST_DEALS = 6 / SIGNIFICANCE  # Three statistics in two directions can make six deals tie as the rarest.


class Placement(NamedTuple):
    places: dict[str, str]  # By game.
    expected_outside: float  # The games that chance puts below, and as many above, if the agents are alike.
    p_value: float
    verdict: str  # "below", "above", "consistent" or "too few runs"
    is_doubtful: bool  # Whether it is an alarm on several seeds that takes games to be independent.

    def games(self, place: str) -> list[str]:
        return [game for game, found in self.places.items() if found == place]


def place(ours: Column, theirs: Column, baselines: Baselines) -> Placement | None:
    """It returns None unless `theirs` has several seeds of a game that both have."""
    games = [game for game in shared_games(ours, theirs) if len(theirs.scores[game]) > 1]
    if not (games and ours.has_seeds and theirs.has_seeds):
        return None
    pairs = {game: (ours.scores[game], theirs.scores[game]) for game in games}
    seeds = {tuple(tuple(run.seed for run in c.runs_by_game[game]) for c in (ours, theirs)) for game in games}
    n, m = map(len, pairs[games[0]])
    if by_seed := len(seeds) == 1 and comb(n + m, n) > _FEWEST_DEALS:
        deals = [_deals_of_seeds(n, m)] * len(games)
    else:
        generator = np.random.default_rng(0)
        deals = [_deals_of_runs(x, y, generator) for x, y in pairs.values()]
    p_value, verdict = _permutation_test(pairs, deals, baselines)
    if 2 / prod(comb(len(x) + len(y), len(x)) for x, y in pairs.values()) >= SIGNIFICANCE:
        verdict = "too few runs"
    elif p_value >= SIGNIFICANCE:
        verdict = "consistent"
    expected = sum(_chance_below(len(x), len(y)) for x, y in pairs.values())
    has_several = len(games) > 1 and any(len(x) > 1 for x, _ in pairs.values())
    is_doubtful = verdict in PLACES and has_several and not by_seed
    return Placement({game: _place(*pairs[game]) for game in games}, expected, p_value, verdict, is_doubtful)


def _place(x: np.ndarray, y: np.ndarray) -> str:
    """A game is outside if most of x are. The chance of that depends on no distribution."""
    if (x < y.min()).mean() > 0.5:
        return "below"
    return "above" if (x > y.max()).mean() > 0.5 else "inside"


def _chance_below(ours: int, theirs: int) -> float:
    """It is the chance that the lowest k of all the runs are ours, k being a majority of ours."""
    most = ours // 2 + 1
    return comb(ours, most) / comb(ours + theirs, most)


def _deals_of_seeds(ours: int, theirs: int) -> np.ndarray:
    """It gives [deals, ours] positions, the true first, for all games: a seed's runs may be correlated."""
    if comb(ours + theirs, ours) <= RESAMPLES:
        return np.array(list(combinations(range(ours + theirs), ours)))
    dealt = np.random.default_rng(0).random((RESAMPLES, ours + theirs)).argpartition(ours, axis=1)
    return np.vstack([np.arange(ours), dealt[:, :ours]])


def _deals_of_runs(x: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """It deals one game's runs. Each deal has its mirror image, so that chance favours neither direction."""
    order = np.concatenate([x, y]).argsort(kind="stable")
    dealt = generator.random((RESAMPLES // 2, len(order))).argpartition(len(x), axis=1)[:, : len(x)]
    return np.vstack([np.arange(len(x)), order[dealt], order[::-1][dealt]])


def _permutation_test(
    pairs: dict[str, tuple[np.ndarray, np.ndarray]], deals: list[np.ndarray], baselines: Baselines
) -> tuple[float, str]:
    """It sets the true deal of runs against the others, and returns a p-value and the side that we are on.

    A deal is as rare as the rarest of three statistics: our IQM, our ranks summed over the games, and the
    surprise in the games where our ranks are extreme. Comparing that rarity with the other deals' allows
    for having looked at three statistics, in two directions.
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
    signs = np.array([1, -1])[:, None]  # Below, above.
    extremes = np.log(rarity(signs[..., None] * ranks) / SIGNIFICANCE).clip(max=0).sum(axis=1)
    rarities = rarity(np.concatenate([signs * iqm, signs * ranks.sum(axis=0), extremes]))  # [6, deals]
    return float(rarity(rarities.min(axis=0))[0]), ("below", "above")[rarities[:, 0].argmin() % 2]
