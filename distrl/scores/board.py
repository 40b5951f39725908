"""Everything that a score table says, computed once for every format."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.scores.baselines import Baselines
from distrl.scores.caveats import find_caveats
from distrl.scores.columns import Column, Source
from distrl.scores.rules import Rule
from distrl.scores.statistics import (
    Aggregates,
    Estimate,
    aggregate,
    interquartile_mean,
    probability_of_improvement,
)
from distrl.scores.wording import count

_MOST_COLUMNS_FOR_ALL_PAIRS = 6


class Difference(NamedTuple):
    score: float
    points: float | None  # Of human-normalised percent.


class Comparison(NamedTuple):
    """Two columns over the games that both have."""

    ours: Column
    theirs: Column
    differences: dict[str, Difference]
    our_aggregates: Aggregates
    their_aggregates: Aggregates

    @property
    def outcomes(self) -> dict[str, int]:
        gaps = [difference.score for difference in self.differences.values()]
        return {
            "wins": sum(gap > 0 for gap in gaps),
            "losses": sum(gap < 0 for gap in gaps),
            "ties": gaps.count(0),
        }


class Improvement(NamedTuple):
    ours: Column
    theirs: Column
    games: int
    probability: Estimate


@dataclass(frozen=True)
class Board:
    columns: list[Column]  # The best first.
    references: list[Column]  # What they are set against.
    baselines: Baselines
    aggregates: dict[Column, Aggregates]
    ranks: dict[Column, int]
    ranked_by: str
    comparisons: list[Comparison]
    improvements: list[Improvement]
    omissions: list[str]
    caveats: list[str]

    @property
    def games(self) -> list[str]:
        return sorted({game for column in self.columns for game in column.scores})

    @property
    def warnings(self) -> list[str]:
        return self.omissions + self.caveats


def build_board(
    source: Source,
    against: Source | None = None,
    rule: Rule | None = None,
    baselines: Baselines | None = None,
) -> Board:
    """`rule` is the one asked for, which scores with no evaluations behind them cannot follow."""
    baselines = baselines or Baselines()
    against = against or Source([])
    ranks, ranked_by = _rank(source.columns, baselines)
    columns = sorted(source.columns, key=lambda column: ranks.get(column, 0))
    pairs = [(ours, theirs) for ours in columns for theirs in _counterparts(ours, against.columns)]
    if against.columns and not pairs:
        raise DistrlError(f"{against.columns[0].source} has none of these games, so nothing can be compared")
    references = list(dict.fromkeys(theirs for _, theirs in pairs))
    return Board(
        columns=columns,
        references=references,
        baselines=baselines,
        aggregates={column: _aggregate(column, column.scores, baselines) for column in columns},
        ranks=ranks,
        ranked_by=ranked_by,
        comparisons=[_compare(ours, theirs, baselines) for ours, theirs in pairs],
        improvements=_improvements(columns, pairs),
        omissions=source.omissions + against.omissions,
        caveats=find_caveats(columns, references, rule or Rule(), baselines),
    )


def shared_games(columns: Iterable[Column]) -> list[str]:
    return sorted(set.intersection(*(set(column.scores) for column in columns)))


def differences(ours: Column, theirs: Column, baselines: Baselines) -> dict[str, Difference]:
    found = {}
    for game in shared_games([ours, theirs]):
        our_score, their_score = ours.means[game], theirs.means[game]
        # A mean over seeds can miss an equal score by a rounding error, which must not count as a win.
        gap = 0.0 if math.isclose(our_score, their_score, abs_tol=1e-9) else our_score - their_score
        points = 100 * gap / (baselines.human[game] - baselines.random[game]) if game in baselines else None
        found[game] = Difference(gap, points)
    return found


def _counterparts(column: Column, references: list[Column]) -> list[Column]:
    """The same agent where the other table has it, else all that table's agents."""
    overlapping = [other for other in references if shared_games([column, other])]
    return [other for other in overlapping if other.agent == column.agent] or overlapping


def _aggregate(column: Column, games: Iterable[str], baselines: Baselines) -> Aggregates:
    return aggregate([baselines.normalise(game, column.scores[game]) for game in games if game in baselines])


def _compare(ours: Column, theirs: Column, baselines: Baselines) -> Comparison:
    gaps = differences(ours, theirs, baselines)
    return Comparison(
        ours, theirs, gaps, _aggregate(ours, gaps, baselines), _aggregate(theirs, gaps, baselines)
    )


def _rank(columns: list[Column], baselines: Baselines) -> tuple[dict[Column, int], str]:
    """Only games that every column has can rank them fairly."""
    games = shared_games(columns)
    atari = [game for game in games if game in baselines]
    if len(columns) == 1 or not games:
        return {}, ""
    if atari:
        ranked_by = f"IQM over the {count(len(atari), 'game')} that all have"
        merits = [
            interquartile_mean([baselines.normalise(game, column.scores[game]) for game in atari])
            for column in columns
        ]
    else:
        ranked_by = f"mean place by raw score in the {count(len(games), 'game')} that all have"
        places = [_places([column.means[game] for column in columns]) for game in games]
        merits = [-sum(column_places) for column_places in zip(*places, strict=True)]
    return dict(zip(columns, _places(merits), strict=True)), ranked_by


def _places(merits: list[float]) -> list[int]:
    """1 for the highest. Equals share a place."""
    place_of: dict[float, int] = {}
    for place, merit in enumerate(sorted(merits, reverse=True), start=1):
        place_of.setdefault(merit, place)
    return [place_of[merit] for merit in merits]


def _improvements(columns: list[Column], against: list[tuple[Column, Column]]) -> list[Improvement]:
    sets = [column for column in columns if column.has_seeds]
    few = len(sets) <= _MOST_COLUMNS_FOR_ALL_PAIRS
    pairs = list(combinations(sets, 2)) if few else [(sets[0], other) for other in sets[1:]]
    pairs += [(ours, theirs) for ours, theirs in against if ours.has_seeds and theirs.has_seeds]
    improvements = []
    for ours, theirs in pairs:
        if games := shared_games([ours, theirs]):
            scores = [ours.scores[game] for game in games], [theirs.scores[game] for game in games]
            improvements.append(Improvement(ours, theirs, len(games), probability_of_improvement(*scores)))
    return improvements
