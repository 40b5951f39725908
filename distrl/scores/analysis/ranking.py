"""Ranks. Only shared games can rank columns fairly, so those with few games are ranked apart."""

from typing import NamedTuple

from distrl.scores.analysis.statistics import interquartile_mean
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, shared_games
from distrl.scores.wording import count


class Ranking(NamedTuple):
    places: dict[Column, int]  # The best first. Equals share a place.
    merits: dict[Column, float]
    measure: str  # What the merits are.
    games: list[str]  # That they are taken over.

    @property
    def is_contest(self) -> bool:
        return len(self.places) > 1

    @property
    def basis(self) -> str:
        return (
            f"{self.measure} on {self.games[0] if len(self.games) == 1 else count(len(self.games), 'game')}"
        )


def rank(columns: list[Column], baselines: Baselines) -> list[Ranking]:
    """The columns of a ranking share at least half the games of its widest. The widest ranking is first."""
    groups: list[list[Column]] = []
    shared: list[set[str]] = []
    for column in sorted(columns, key=lambda column: -len(column.scores)):
        for group, games in zip(groups, shared, strict=True):
            if 2 * len(games.intersection(column.scores)) >= len(group[0].scores):
                group.append(column)
                games.intersection_update(column.scores)
                break
        else:
            groups.append([column])
            shared.append(set(column.scores))
    return [_ranking(group, baselines) for group in groups]


def _ranking(columns: list[Column], baselines: Baselines) -> Ranking:
    games = shared_games(*columns)
    if atari := [game for game in games if game in baselines]:
        measure, games = "IQM", atari
        merits = [
            interquartile_mean([baselines.normalise(game, column.scores[game]) for game in games])
            for column in columns
        ]
    elif len(games) == 1:
        measure, merits = "raw score", [column.means[games[0]] for column in columns]
    else:
        by_game = [_places([column.means[game] for column in columns]) for game in games]
        measure = "rivals matched or beaten by raw score"
        merits = [len(columns) - sum(places) / len(games) for places in zip(*by_game, strict=True)]
    places = sorted(zip(columns, _places(merits), strict=True), key=lambda pair: pair[1])
    return Ranking(dict(places), dict(zip(columns, merits, strict=True)), measure, games)


def _places(merits: list[float]) -> list[int]:
    place_of: dict[float, int] = {}
    for place, merit in enumerate(sorted(merits, reverse=True), start=1):
        place_of.setdefault(merit, place)
    return [place_of[merit] for merit in merits]
