"""One column against another: over the games that both have, and the frames that both have reached."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from distrl.scores.analysis.placement import Placement, place
from distrl.scores.analysis.statistics import Aggregates, aggregate
from distrl.scores.analysis.subsets import estimate_median
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Run, shared_games
from distrl.scores.rules import ScoringRule


class Lead(NamedTuple):
    score: float
    points: float | None  # Of human-normalised percent.


class Side(NamedTuple):
    column: Column  # As the board has it.
    compared: Column  # The part of it that is compared.
    aggregates: Aggregates


class Matchup(NamedTuple):
    ours: Side
    theirs: Side
    leads: dict[str, Lead]
    placement: Placement | None

    @property
    def outcomes(self) -> dict[str, int]:
        gaps = [lead.score for lead in self.leads.values()]
        return {
            "wins": sum(gap > 0 for gap in gaps),
            "losses": sum(gap < 0 for gap in gaps),
            "ties": gaps.count(0),
        }

    @property
    def is_at_equal_frames(self) -> bool:
        reached = [
            (frames_reached(self.ours.compared, g), frames_reached(self.theirs.compared, g))
            for g in self.leads
        ]
        return all(ours == theirs != 0 for ours, theirs in reached)


def match(ours: Column, theirs: Column, rule: ScoringRule, baselines: Baselines) -> Matchup | None:
    """None if no game has a score on both sides by then."""
    parts = _at_equal_frames(ours, theirs, rule) if theirs.has_curves else (ours, theirs)
    if not (games := shared_games(*parts)):
        return None
    our_side, their_side = (
        Side(column, compared := only_games(part, games), aggregates_of(compared, baselines))
        for column, part in zip((ours, theirs), parts, strict=True)
    )
    return Matchup(our_side, their_side, leads(*parts, baselines), place(*parts))


def aggregates_of(column: Column, baselines: Baselines) -> Aggregates:
    percents = baselines.percents(column)
    estimate = estimate_median({game: column.means[game] for game in percents})
    return aggregate(list(percents.values()))._replace(median_estimate=estimate)


def leads(ours: Column, theirs: Column, baselines: Baselines) -> dict[str, Lead]:
    found = {}
    for game in shared_games(ours, theirs):
        our_score, their_score = ours.means[game], theirs.means[game]
        # A mean over seeds can miss an equal score by a rounding error, which must not count as a win.
        gap = 0.0 if math.isclose(our_score, their_score, abs_tol=1e-9) else our_score - their_score
        points = 100 * gap / (baselines.human[game] - baselines.random[game]) if game in baselines else None
        found[game] = Lead(gap, points)
    return found


def only_games(column: Column, games: Iterable[str]) -> Column:
    return replace(column, runs=[run for game in games for run in column.runs_by_game.get(game, [])])


def frames_reached(column: Column, game: str) -> int:
    """By all of a game's seeds. 0 if it is not stated."""
    return min(run.frames or 0 for run in column.runs_by_game[game])


def scored_up_to(column: Column, limits: Mapping[str, float], rule: ScoringRule) -> Column:
    """The games of `limits`, each scored on the evaluations up to its number of frames."""

    def rescored(run: Run) -> Run | None:
        if not run.curve or (run.frames or 0) <= limits[run.game]:
            return run
        curve = replace(rule, frames=int(limits[run.game])).counted(run.curve)
        if not len(curve.frames):
            return None
        return run._replace(
            score=rule.score(curve), frames=int(curve.frames[-1]), unfinished=False, curve=curve
        )

    return replace(column, runs=[run for run in map(rescored, only_games(column, limits).runs) if run])


def _at_equal_frames(ours: Column, theirs: Column, rule: ScoringRule) -> tuple[Column, Column]:
    """Theirs stops where our least advanced seed has, and then ours where that leaves theirs."""

    def limits(leader: Column, follower: Column) -> dict[str, float]:
        return {g: frames_reached(leader, g) or math.inf for g in shared_games(leader, follower)}

    theirs = scored_up_to(theirs, limits(ours, theirs), rule)
    # A run whose first evaluation comes later still is compared at that.
    firsts = {
        game: max(run.curve.frames[0] if run.curve else 0 for run in runs)
        for game, runs in ours.runs_by_game.items()
    }
    return scored_up_to(
        ours, {g: max(limit, firsts[g]) for g, limit in limits(theirs, ours).items()}, rule
    ), theirs
