"""The board as one JSON object. docs/scores.md lists its keys."""

import json
from typing import Any

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.placement import PLACES, Placement
from distrl.scores.analysis.statistics import MEASURES, Aggregates
from distrl.scores.columns import Column
from distrl.scores.tables.caveats import caveats
from distrl.scores.tables.notes import notes


def render_json(board: Board) -> str:
    return json.dumps(document(board), indent=2) + "\n"


def document(board: Board) -> dict[str, Any]:
    rankings = {column: each for each in board.rankings if each.is_contest for column in each.places}
    agents = {}
    for column in board.columns:
        own = rankings.get(column)
        place = own and {"place": own.places[column], "of": len(own.places), "basis": own.basis}
        ranks = {"rank": board.ranks.get(column), "ranking": place}
        agents[column.name] = _aggregates(board.aggregates[column]) | ranks | _column(column, board)
    return {
        "agents": agents,
        "references": {column.name: _column(column, board) for column in board.references},
        "comparisons": [_comparison(matchup) for matchup in board.matchups],
        "improvements": [
            {"agent": ours.name, "against": theirs.name, "games": games, "too_few_runs": too_few_runs}
            | {"probability": found.value, "interval": found.interval}
            for ours, theirs, games, found, too_few_runs in board.improvements(everything=True)
        ],
        "contrasts": [
            {"agent": variant.name, "against": first.name, "probability": probability._asdict()}
            | {"leads": {name: lead._asdict() for name, lead in leads.items()}}
            for variant, first, _, leads, probability in board.contrasts
        ],
        "pinball_random": board.request.baselines.pinball_random,
        "warnings": [each.text for each in caveats(board)],
        "notes": notes(board),
    }


def _aggregates(aggregates: Aggregates) -> dict[str, Any]:
    estimates = aggregates.estimates
    return {
        "games": aggregates.games,
        **{name: estimates[name].value if estimates else None for name in MEASURES},
        "above_human": aggregates.above_human,
        "intervals": {name: estimate.interval for name, estimate in estimates.items() if estimate.interval},
        "median_estimate": aggregates.median_estimate and aggregates.median_estimate._asdict(),
    }


def _column(column: Column, board: Board) -> dict[str, Any]:
    scores, baselines = {}, board.request.baselines
    for game, mean in column.means.items():
        runs = [
            {"seed": run.seed or None, "score": run.score, "frames": run.frames, "unfinished": run.unfinished}
            | {"pruned": run.pruned}
            for run in column.runs_by_game[game]
        ]
        scores[game] = {"score": mean, "normalised": baselines.percent(game, mean), "runs": runs}
    stated = {"rule": column.rule or None, "protocol": column.protocol and str(column.protocol)}
    return {"source": str(column.origin), **stated, "frames": column.frames, "scores": scores}


def _comparison(matchup: Matchup) -> dict[str, Any]:
    return {
        "agent": matchup.ours.name,
        "against": matchup.theirs.name,
        **matchup.outcomes,
        "ours": _aggregates(matchup.aggregates[0]),
        "theirs": _aggregates(matchup.aggregates[1]),
        "differences": {game: lead._asdict() for game, lead in matchup.leads.items()},
        "not_compared": list(matchup.uncompared[0].scores),
        "placement": matchup.placement and _placement(matchup.placement, *matchup.compared),
    }


def _placement(placement: Placement, ours: Column, theirs: Column) -> dict[str, Any]:
    games = {
        game: {"place": place, "frames": theirs.runs_by_game[game][0].frames, "score": ours.means[game]}
        | {"low": theirs.scores[game].min(), "high": theirs.scores[game].max()}
        for game, place in placement.places.items()
    }
    counts = {place: len(placement.games(place)) for place in PLACES}
    test = {key: getattr(placement, key) for key in ("expected_outside", "p_value", "verdict")}
    return counts | test | {"games": games}
