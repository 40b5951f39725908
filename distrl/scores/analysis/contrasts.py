"""Each named variant of an experiment against the first, on the same games and at the same frames."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.matchups import comparable
from distrl.scores.analysis.statistics import (
    Estimate,
    ScoresByGame,
    bootstrap,
    interquartile_mean,
    probability_of_improvement,
)
from distrl.scores.columns import Column, Place
from distrl.scores.grouping import grouped
from distrl.scores.request import Request

_MOST_GAMES_SHOWN = 3


class Contrast(NamedTuple):
    variant: Column
    first: Column
    frames: str
    leads: dict[str, Estimate]  # The variant's lead in each game's raw score, if they are few, and in IQM.
    probability: Estimate  # That a run of the variant beats a run of the first.


def contrasts(columns: list[Column], request: Request) -> Iterator[Contrast]:
    for named in grouped(columns, lambda column: column.in_sweep and column.sweep).values():
        places = dict(sorted(((one, one.in_sweep) for one in named if one.in_sweep), key=lambda one: one[1]))
        name = next(iter(places.values())).name
        firsts = [column for column, place in places.items() if place.name == name]
        for column in (column for column in places if column not in firsts):
            first = max(firsts, key=partial(_likeness, places, column))
            yield from _contrast(column, first, request)


def _likeness(places: dict[Column, Place], one: Column, other: Column) -> tuple[int, bool, bool]:
    """Ranks `other` as a baseline for `one`: by shared swept values, then by protocol and frames."""
    shared = set(places[one].crossed.split(", ")) & set(places[other].crossed.split(", "))
    return len(shared), one.protocol == other.protocol, one.frames == other.frames


def _contrast(variant: Column, first: Column, request: Request) -> Iterator[Contrast]:
    ours, theirs = comparable(variant, first, request.rule)
    leads = {
        request.spell(game): _lead(lambda runs: runs.mean(-1), [scores], [theirs.scores[game]])
        for game, scores in ours.scores.items()
        if len(ours.scores) <= _MOST_GAMES_SHOWN
    }
    if len((percents := [[*request.baselines.percents(side).values()] for side in (ours, theirs)])[0]) > 1:
        leads["IQM %"] = _lead(interquartile_mean, *percents)
    if ours.runs:
        probability = probability_of_improvement([*ours.scores.values()], [*theirs.scores.values()])
        yield Contrast(variant, first, ours.reached, leads, probability)


def _lead(measure: Callable[[np.ndarray], np.ndarray], ours: ScoresByGame, theirs: ScoresByGame) -> Estimate:
    count = sum(map(len, ours))
    found = bootstrap(lambda runs: measure(runs[..., :count]) - measure(runs[..., count:]), [*ours, *theirs])
    value, margin = map(float, found)
    return Estimate(value, None if math.isnan(margin) else (value - margin, value + margin))
