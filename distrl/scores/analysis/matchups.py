"""One column against another: over the games that both have, at the same frames."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.placement import Placement, place
from distrl.scores.analysis.statistics import Aggregates, aggregates_of
from distrl.scores.columns import Column, Run, ScoreCurve, on_one_basis, same_frames, shared_games
from distrl.scores.request import Request
from distrl.scores.rules import ScoringRule


class Lead(NamedTuple):
    score: float
    normalised: float | None  # In points of percent.


class Matchup(NamedTuple):
    ours: Column
    theirs: Column
    compared: Sequence[Column]  # The part of each that is compared.
    uncompared: Sequence[Column]  # Their other shared games, which have no scores at the same frames.
    aggregates: Sequence[Aggregates]  # Of the compared parts.
    leads: dict[str, Lead]  # By game. It is empty if no game can be compared.
    placement: Placement | None

    @property
    def outcomes(self) -> dict[str, int | None]:
        signs = [np.sign(lead.score) for lead in self.leads.values()]
        outcomes = {"wins": 1, "losses": -1, "ties": 0}
        return {outcome: signs.count(sign) if signs else None for outcome, sign in outcomes.items()}

    @property
    def worse(self) -> list[str]:
        """These games are below the reference's seeds or, where it has none, below its score."""
        if self.placement:
            return self.placement.games("below")
        return [game for game, lead in self.leads.items() if lead.score < 0]


def comparable(ours: Column, theirs: Column, rule: ScoringRule) -> tuple[Column, Column]:
    """It gives each column on the games that both have, scored at the same frames."""
    our_runs, their_runs = [], []
    for game in shared_games(ours, theirs):
        runs = _at_equal_frames(ours.runs_by_game[game] + theirs.runs_by_game[game], rule)
        our_runs += runs[: len(ours.scores[game])]
        their_runs += runs[len(ours.scores[game]) :]
    return replace(ours, runs=our_runs), replace(theirs, runs=their_runs)


def match(ours: Column, theirs: Column, request: Request) -> Matchup:
    compared = list(comparable(ours, theirs, request.rule))
    baselines, leads = request.baselines, {}
    for game in compared[0].scores:
        our_score, their_score = (side.means[game] for side in compared)
        # A mean over seeds can miss an equal score by a rounding error, which must not count as a win.
        gap = 0.0 if math.isclose(our_score, their_score, abs_tol=1e-9) else our_score - their_score
        leads[game] = Lead(gap, baselines.percent(game, baselines.random.get(game, 0) + gap))
    aggregates = [aggregates_of(side, baselines) for side in on_one_basis(compared)]
    rest = [side.only(sorted({*shared_games(ours, theirs)} - leads.keys())) for side in (ours, theirs)]
    placement = place(compared[0], compared[1], baselines)
    return Matchup(ours, theirs, compared, rest, aggregates, leads, placement)


def _at_equal_frames(runs: list[Run], rule: ScoringRule) -> list[Run]:
    """It scores the runs up to the last evaluation that they share, or else up to where the shortest ends."""
    if any(run.frames is None for run in runs):
        return runs
    if not all(run.frames for run in runs):  # An evaluation before any training says nothing of an agent.
        return []
    schedules = [r.curve.frames[r.curve.frames > 0] if r.curve else np.array([r.frames]) for r in runs]
    moments = min(schedules, key=lambda schedule: schedule[-1])
    nearest = np.array([s[np.interp(moments, s, np.arange(len(s))).round().astype(int)] for s in schedules])
    is_near = same_frames(nearest, moments)  # [runs, moments]
    last = max(np.flatnonzero(is_near.all(axis=0)), default=-1)
    ends = np.where(is_near[:, last], nearest[:, last], moments[last])
    if any(ends < [schedule[0] for schedule in schedules]):
        return []
    return [_up_to(run, int(end), rule) for run, end in zip(runs, ends, strict=True)]


def _up_to(run: Run, end: int, rule: ScoringRule) -> Run:
    if run.curve and end not in run.curve.frames:
        frames = np.union1d(run.curve.frames, [end])
        run = run._replace(curve=ScoreCurve(frames, np.interp(frames, *run.curve)), interpolated=True)
    return replace(rule, frames=end).scored(run) or run
