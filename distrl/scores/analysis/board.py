"""Everything that a score table says, computed once for every format."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from distrl.scores.analysis.caveats import Caveat, find_caveats
from distrl.scores.analysis.matchups import Matchup, aggregates_of, frames_reached, scored_up_to
from distrl.scores.analysis.ranking import Ranking, rank
from distrl.scores.analysis.statistics import Aggregates, Estimate, probability_of_improvement
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, shared_games
from distrl.scores.rules import ScoringRule

_MOST_COLUMNS_FOR_ALL_PAIRS = 6
_FEWEST_MEETINGS = 4  # Of a run of one column and a run of the other on a game, for a probability.


class Improvement(NamedTuple):
    ours: Column
    theirs: Column
    games: int
    probability: Estimate
    too_few_runs: bool  # A lone run beats another or does not, which is no probability.


@dataclass(frozen=True)
class Board:
    columns: list[Column]  # The best first, unless the user gave an order.
    references: list[Column]  # What they are set against, as far as they are.
    landmarks: list[Column]  # Published scores at another budget, which curves are drawn beside.
    baselines: Baselines
    aggregates: dict[Column, Aggregates]
    rankings: list[Ranking]
    matchups: list[Matchup]
    caveats: list[Caveat]  # The most serious first.

    @property
    def games(self) -> list[str]:
        return sorted({game for column in self.columns for game in column.scores})

    @property
    def warnings(self) -> list[str]:
        return [caveat.text for caveat in self.caveats]

    @cached_property
    def ranks(self) -> dict[Column, int]:
        """One order for all: each ranking counts on from the wider ones. Unrelated columns have none."""
        if len(self.rankings) == 1 or not shared_games(*self.columns):
            rankings = [ranking for ranking in self.rankings if ranking.is_contest][:1]
        else:
            rankings = self.rankings
        ranks: dict[Column, int] = {}
        for ranking in rankings:
            ranks |= {column: len(ranks) + place for column, place in ranking.places.items()}
        return ranks

    @cached_property
    def improvements(self) -> list[Improvement]:
        """Those that a table shows: within a ranking, and with enough runs."""
        found = self._improvements_within([ranking.places for ranking in self.rankings])
        return [each for each in found if not each.too_few_runs]

    @property
    def all_improvements(self) -> list[Improvement]:
        """For programs, which look pairs up."""
        everyone = [column for ranking in self.rankings for column in ranking.places]
        return self._improvements_within([everyone, *(ranking.places for ranking in self.rankings)])

    def _improvements_within(self, groups: list[Iterable[Column]]) -> list[Improvement]:
        pairs: list[tuple[Column, Column]] = []
        for group in groups:
            sets = [column for column in group if column.has_seeds]
            few = len(sets) <= _MOST_COLUMNS_FOR_ALL_PAIRS
            pairs += combinations(sets, 2) if few else [(sets[0], other) for other in sets[1:]]
        pairs += [(each.ours.compared, each.theirs.compared) for each in self.matchups]
        return [found for pair in dict.fromkeys(pairs) if (found := _improvement(*pair))]


def build_board(
    columns: list[Column],
    matchups: list[Matchup],
    landmarks: list[Column],
    omissions: list[str],
    rule: ScoringRule,
    baselines: Baselines,
    keep_order: bool = False,
) -> Board:
    """`rule` is the one asked for, which scores with no evaluations behind them cannot follow."""
    rankings = rank(columns, baselines)
    if not keep_order:
        columns = [column for ranking in rankings for column in ranking.places]
    position = {column: i for i, column in enumerate(columns)}
    matchups = _with_references_cut(sorted(matchups, key=lambda each: position[each.ours.column]), rule)
    references = list(dict.fromkeys(each.theirs.column for each in matchups))
    aggregates = {column: aggregates_of(column, baselines) for column in columns}
    caveats = find_caveats(columns, matchups, aggregates, omissions, rule, baselines)
    return Board(columns, references, landmarks, baselines, aggregates, rankings, matchups, caveats)


def _with_references_cut(matchups: list[Matchup], rule: ScoringRule) -> list[Matchup]:
    """A reference's curves are kept for the games and the frames that something is compared over."""
    limits: dict[Column, dict[str, float]] = defaultdict(dict)
    for each in matchups:
        found = limits[each.theirs.column]
        for game in each.leads:
            found[game] = max(found.get(game, 0), frames_reached(each.theirs.compared, game))
    cut = {whole: whole for whole in limits}
    for whole in filter(lambda column: column.has_curves, limits):
        part = scored_up_to(whole, limits[whole], rule)
        cut[whole] = replace(part, frames=max(run.frames or 0 for run in part.runs))
    return [each._replace(theirs=each.theirs._replace(column=cut[each.theirs.column])) for each in matchups]


def _improvement(ours: Column, theirs: Column) -> Improvement | None:
    games = shared_games(ours, theirs)
    if not (games and ours.has_seeds and theirs.has_seeds):
        return None
    sides = [[column.scores[game] for game in games] for column in (ours, theirs)]
    meetings = sum(len(x) * len(y) for x, y in zip(*sides, strict=True))
    too_few = meetings < _FEWEST_MEETINGS or any(sum(map(len, side)) < 2 for side in sides)
    return Improvement(ours, theirs, len(games), probability_of_improvement(*sides), too_few)
