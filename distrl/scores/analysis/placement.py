"""Where a user's seeds fall among a reference's, and whether chance explains it."""

from math import comb
from typing import Literal, NamedTuple

import numpy as np

from distrl.scores.analysis.statistics import RESAMPLES
from distrl.scores.columns import Column, shared_games

SIGNIFICANCE = 0.05

Place = Literal["below", "inside", "above"]
PLACES: tuple[Place, ...] = ("below", "inside", "above")


class Placement(NamedTuple):
    places: dict[str, Place]  # By game.
    expected_outside: float  # The games that chance puts below, and as many above, if the agents are alike.
    p_value: float
    verdict: Literal["below", "consistent", "above", "too few runs"]

    @property
    def counts(self) -> dict[Place, int]:
        return {place: list(self.places.values()).count(place) for place in PLACES}


def place(ours: Column, theirs: Column) -> Placement | None:
    """None unless `theirs` has several seeds of a game that both have."""
    games = [game for game in shared_games(ours, theirs) if len(theirs.scores[game]) > 1]
    if not (games and ours.has_seeds and theirs.has_seeds):
        return None
    pairs = [(ours.scores[game], theirs.scores[game]) for game in games]
    lead, p_value, least_p_value = _rank_test(pairs)
    places = {game: _place(*pair) for game, pair in zip(games, pairs, strict=True)}
    expected = sum(_chance_below(len(x), len(y)) for x, y in pairs)
    if p_value < SIGNIFICANCE:
        return Placement(places, expected, p_value, "above" if lead > 0 else "below")
    return Placement(
        places, expected, p_value, "consistent" if least_p_value < SIGNIFICANCE else "too few runs"
    )


def _place(x: np.ndarray, y: np.ndarray) -> Place:
    """Outside if most of x are. Unlike that of their mean, the chance of this depends on no distribution."""
    if (x < y.min()).mean() > 0.5:
        return "below"
    return "above" if (x > y.max()).mean() > 0.5 else "inside"


def _chance_below(ours: int, theirs: int) -> float:
    """That the lowest k of all the runs are ours, k being a majority of ours. Ties only lessen it."""
    most = ours // 2 + 1
    return comb(ours, most) / comb(ours + theirs, most)


def _rank_test(pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float, float]:
    """A two-sided rank-sum test, with the runs shuffled within each game (van Elteren 1960).

    Returns our lead in ranks, its p-value, and the p-value that the greatest possible lead would have.
    """
    generator = np.random.default_rng(0)
    lead, greatest, shuffled = 0.0, 0.0, np.zeros(RESAMPLES)
    for x, y in pairs:
        runs = np.concatenate([np.sort(x), np.sort(y)])
        ordered = np.sort(runs)
        midranks = (np.searchsorted(ordered, runs, "left") + np.searchsorted(ordered, runs, "right") + 1) / 2
        centred = midranks / (len(runs) + 1) - 0.5
        lead += centred[: len(x)].sum()
        greatest += np.sort(centred)[-len(x) :].sum()
        shuffled += generator.permuted(np.tile(centred, (RESAMPLES, 1)), axis=1)[:, : len(x)].sum(axis=1)

    def p_value(observed: float) -> float:
        return float((np.sum(abs(shuffled) >= abs(observed) - 1e-9) + 1) / (RESAMPLES + 1))

    return lead, p_value(lead), p_value(greatest)
