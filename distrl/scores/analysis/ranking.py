"""Ranks. Only shared games can rank columns fairly, so those with few games are ranked apart."""

from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.statistics import interquartile_mean
from distrl.scores.columns import Column, mixes_bases, on_one_basis, shared_games
from distrl.scores.request import Request
from distrl.scores.wording import count


class Ranking(NamedTuple):
    places: dict[Column, int]  # The best first. Equals share a place.
    merits: dict[Column, float]
    basis: str  # What the merits are, and over which games.
    is_apart: bool  # Whether the merits are other IQMs than the columns' own.

    @property
    def is_contest(self) -> bool:
        return len(self.places) > 1


def rank(columns: list[Column], request: Request) -> list[Ranking]:
    """Games with baselines decide who meets whom. The other games rank those who are left without a rival."""
    atari = {column: column.scores.keys() & request.baselines.human for column in columns}
    groups = [group for group in _groups(atari) if len(group) > 1]
    placed = {column for group in groups for column in group}
    groups += _groups({each: each.scores.keys() - atari[each] for each in columns if each not in placed})
    groups.sort(key=lambda group: -max(len(atari[column]) for column in group))
    return [_ranking(group, request) for group in groups]


def _groups(games: dict[Column, set[str]]) -> list[list[Column]]:
    """The columns of a group share at least half the games of its widest."""
    groups: list[tuple[list[Column], set[str]]] = []
    for column in sorted(games, key=lambda column: -len(games[column])):
        for group, shared in groups:
            if 2 * len(shared & games[column]) >= max(len(games[group[0]]), 1):
                group.append(column)
                shared &= games[column]
                break
        else:
            groups.append(([column], set(games[column])))
    return [group for group, _ in groups]


def _ranking(columns: list[Column], request: Request) -> Ranking:
    games = shared_games(*columns)
    is_apart = False
    if atari := [game for game in games if game in request.baselines.human]:
        games, parts = atari, [column.only(atari) for column in columns]
        is_apart = mixes_bases(parts) or any(len(request.baselines.percents(c)) > len(atari) for c in columns)
        measure = "IQM of game means" if mixes_bases(parts) else "IQM"
        runs = (np.concatenate([*request.baselines.percents(part).values()]) for part in on_one_basis(parts))
        merits = [float(interquartile_mean(each)) for each in runs]
    elif len(games) == 1:
        measure, merits = "raw score", [column.means[games[0]] for column in columns]
    else:
        by_game = [_places([column.means[game] for column in columns]) for game in games]
        measure, merits = "rivals matched or beaten by raw score", list(len(columns) - np.mean(by_game, 0))
    places = sorted(zip(columns, _places(merits), strict=True), key=lambda pair: pair[1])
    basis = f"{measure} on {request.spell(games[0]) if len(games) == 1 else count(len(games), 'game')}"
    return Ranking(dict(places), dict(zip(columns, merits, strict=True)), basis, is_apart)


def _places(merits: list[float]) -> list[int]:
    return (1 + np.less.outer(merits, merits).sum(axis=1)).tolist()
