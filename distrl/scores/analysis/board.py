"""Everything that a score table says, computed once for every format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations
from os import PathLike
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.scores.analysis.contrasts import Contrast, contrasts
from distrl.scores.analysis.matchups import Matchup, match
from distrl.scores.analysis.ranking import Ranking, rank
from distrl.scores.analysis.statistics import Aggregates, Estimate, aggregates_of, probability_of_improvement
from distrl.scores.columns import Column, Reading, at_one_budget, shared_games
from distrl.scores.grouping import grouped
from distrl.scores.identity import agent_key
from distrl.scores.names import give_names
from distrl.scores.readers import read_sources
from distrl.scores.readers.shipped import find_references
from distrl.scores.request import Request
from distrl.scores.rules import FINAL
from distrl.scores.wording import STEPS_OR_FRAMES, frame_count, listing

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
    request: Request
    columns: list[Column]  # The user's own first and then the best, unless they come in a given order.
    rankings: list[Ranking]
    matchups: list[Matchup]
    omissions: list[str]

    @cached_property
    def references(self) -> list[Column]:
        return list(dict.fromkeys(each.theirs for each in self.matchups))

    @cached_property
    def everyone(self) -> list[Column]:
        return self.columns + self.references

    @cached_property
    def games(self) -> list[str]:
        return sorted({game for column in self.columns for game in column.scores})

    @cached_property
    def aggregates(self) -> dict[Column, Aggregates]:
        return {column: aggregates_of(column, self.request.baselines) for column in self.columns}

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return list(contrasts(self.columns, self.request))

    @cached_property
    def line_ups(self) -> list[dict[Column, list[Matchup]]]:
        """In each, columns that have no namesake meet the same references, on the same games and frames."""

        def terms(pairs: list[Matchup]) -> object:
            own = {(*((r.game, r.frames) for r in m.compared[0].runs), m.theirs.has_seeds) for m in pairs}
            return len(pairs) > len(own) == 1 and (*(m.theirs for m in pairs), frozenset(own.pop()))

        by_column = grouped(self.matchups, lambda each: bool(each.leads) and each.ours).values()
        return [{pairs[0].ours: pairs for pairs in group} for group in grouped(by_column, terms).values()]

    @cached_property
    def pairs(self) -> list[Matchup]:
        """These are the other matchups that have something to compare."""
        return [m for m in self.matchups if m.leads and not any(m.ours in each for each in self.line_ups)]

    @cached_property
    def ranks(self) -> dict[Column, int]:
        """Each contest counts on from the wider ones, if they share a game. A lone column has no rank."""
        contests = [ranking for ranking in self.rankings if ranking.is_contest]
        is_one_order = contests and shared_games(*(column for each in contests for column in each.places))
        ranks: dict[Column, int] = {}
        for ranking in contests if is_one_order else contests[:1]:
            ranks |= {column: len(ranks) + place for column, place in ranking.places.items()}
        return ranks

    def improvements(self, everything: bool) -> list[Improvement]:
        groups = [list(ranking.places) for ranking in self.rankings]
        pairs: list[Iterable[Column]] = []
        for group in [list(chain(*groups)), *groups] if everything else groups:
            sets = [column for column in group if column.has_seeds]
            few = len(sets) <= _MOST_COLUMNS_FOR_ALL_PAIRS
            pairs += combinations(sets, 2) if few else [(sets[0], other) for other in sets[1:]]
        pairs += [tuple(each.compared) for each in (self.matchups if everything else self.pairs)]
        return [found for pair in dict.fromkeys(pairs) if (found := improvement(*pair))]


def build_board(request: Request) -> Board:
    source = _read(request.sources, request)
    against = _read([request.against], request) if request.against else Reading([])
    give_names(source.columns, against.columns, request.as_in_papers, {})
    everyone = source.columns + against.columns
    headings = source.headings + against.headings
    choice = request.choice.knowing([*headings, *(name for c in everyone for name in (c.heading, c.label))])
    choice.check(everyone, headings)
    new_names, chosen = choice.new_names(everyone), choice.among(source.columns)
    columns = chosen or source.columns

    rankings = rank(columns, request)
    if not chosen:
        best_first = (column for ranking in rankings for column in ranking.places)
        columns = sorted(best_first, key=lambda column: column.order)
    if request.finds_references and not request.against:
        pairs = find_references(columns, request.rule)
    else:
        references = choice.among(against.columns) or against.columns
        pairs = [(ours, theirs) for ours in columns for theirs in _counterparts(ours, references)]
    if request.against and not pairs:
        raise DistrlError(f"nothing can be compared: {request.against} has none of these games.")
    give_names(columns, list(dict.fromkeys(theirs for _, theirs in pairs)), request.as_in_papers, new_names)
    matchups = [match(ours, theirs, request) for ours, theirs in pairs]
    by_reference = grouped(matchups, lambda each: each.theirs)
    shown = {whole: _as_compared(whole, group) for whole, group in by_reference.items()}
    matchups = [each._replace(theirs=shown[each.theirs]) for each in matchups]
    board = Board(request, columns, rankings, matchups, source.omissions + against.omissions)
    # The best of one evaluation is also the final one, so it differs from neither.
    once = [c for c in board.everyone if all(run.curve and len(run.curve.frames) == 1 for run in c.runs)]
    for column in once if any(c.rule == FINAL for c in board.everyone) else ():
        column.rule = FINAL
    return board


def _read(names: Sequence[str | PathLike[str]], request: Request) -> Reading:
    source = read_sources(names, request)
    is_timed = request.against or request.rule.frames  # Either would need a guess at what a log counts.
    for log in (column for column in source.columns if is_timed and column.steps is not None):
        raise DistrlError(f"{log.origin} counts to {frame_count(log.steps or 0)}, and {STEPS_OR_FRAMES}")
    if request.games:
        source.columns = [part for column in source.columns if (part := column.only(request.games)).runs]
    if not source.columns:
        raise DistrlError(f"--games: {listing(map(str, names), 3)} has none of these games")
    found = {game for column in source.columns for game in column.scores}
    if missing := [request.spell(game) for game in request.games if game not in found]:
        source.omissions.append(
            f"There is no score of {listing(missing, 5)} in {listing(map(str, names), 3)}."
        )
    return source


def _counterparts(column: Column, references: list[Column]) -> list[Column]:
    """A column meets its recipe's agent or its own, or else a shipped column so headed, or else every one."""
    overlapping = [other for other in references if shared_games(column, other)]
    agents = grouped(overlapping, lambda other: other.agent)
    headed = grouped(overlapping, lambda other: other.origin.kind == "shipped" and agent_key(other.heading))
    found = (group.get(key) for group in (agents, headed) for key in (column.recipe, column.agent))
    return next(filter(None, found), overlapping)


def _as_compared(reference: Column, matchups: list[Matchup]) -> Column:
    """A reference's curves are kept for the games and the frames that something is compared over."""
    parts = [runs for each in matchups for runs in each.compared[1].runs_by_game.values()]
    longest = {runs[0].game: runs for runs in sorted(parts, key=lambda runs: runs[0].frames or 0)}
    kept = [run for runs in longest.values() for run in runs]
    if not (kept and reference.has_curves):
        return reference
    return replace(reference, runs=kept, frames=max(run.frames or 0 for run in kept))


def improvement(ours: Column, theirs: Column) -> Improvement | None:
    games = [game for game in shared_games(ours, theirs) if at_one_budget([ours, theirs], [game])]
    if not (games and ours.has_seeds and theirs.has_seeds):
        return None
    sides = [[column.scores[game] for game in games] for column in (ours, theirs)]
    meetings = sum(len(x) * len(y) for x, y in zip(*sides, strict=True))
    too_few = meetings < _FEWEST_MEETINGS or any(sum(map(len, side)) < 2 for side in sides)
    found = probability_of_improvement(*sides)
    return Improvement(ours, theirs, len(games), Estimate(found.value) if too_few else found, too_few)
