"""The board as one JSON object. docs/scores.md lists its keys."""

import json
from typing import Any

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup, frames_reached
from distrl.scores.analysis.statistics import MEASURES, Aggregates
from distrl.scores.columns import Column
from distrl.scores.tables.notes import notes
from distrl.scores.wording import listing


def render_json(board: Board) -> str:
    document = {
        "agents": {
            column.name: _aggregates(board.aggregates[column])
            | {"rank": board.ranks.get(column), "ranking": _ranking(column, board)}
            | _column(column, board)
            for column in board.columns
        },
        "references": {column.name: _column(column, board) for column in board.references},
        "comparisons": [_comparison(matchup) for matchup in board.matchups],
        "improvements": [
            {
                "agent": each.ours.name,
                "against": each.theirs.name,
                "games": each.games,
                "probability": each.probability.value,
                "interval": each.probability.interval,
                "too_few_runs": each.too_few_runs,
            }
            for each in board.all_improvements
        ],
        "pinball_random": board.baselines.pinball_random,
        "warnings": board.warnings,
        "notes": notes(board),
    }
    return json.dumps(document, indent=2) + "\n"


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
    return {
        "source": listing(column.origin.names, 3),
        "rule": column.rule or None,
        "protocol": column.protocol and str(column.protocol),
        "frames": column.frames,
        "scores": {
            game: {
                "score": column.means[game],
                "normalised": board.baselines.percent(game, column.means[game]),
                "runs": [
                    {
                        "seed": run.seed or None,
                        "score": run.score,
                        "frames": run.frames,
                        "unfinished": run.unfinished,
                    }
                    for run in runs
                ],
            }
            for game, runs in column.runs_by_game.items()
        },
    }


def _ranking(column: Column, board: Board) -> dict[str, Any] | None:
    ranking = next(each for each in board.rankings if column in each.places)
    found = {"place": ranking.places[column], "of": len(ranking.places), "basis": ranking.basis}
    return found if ranking.is_contest else None


def _comparison(matchup: Matchup) -> dict[str, Any]:
    ours, theirs, placement = matchup.ours, matchup.theirs, matchup.placement
    return {
        "agent": ours.column.name,
        "against": theirs.column.name,
        **matchup.outcomes,
        "ours": _aggregates(ours.aggregates),
        "theirs": _aggregates(theirs.aggregates),
        "differences": {
            game: {"score": score, "normalised": points} for game, (score, points) in matchup.leads.items()
        },
        "placement": placement
        and {
            **placement.counts,
            "expected_outside": placement.expected_outside,
            "p_value": placement.p_value,
            "verdict": placement.verdict,
            "games": {
                game: {
                    "place": place,
                    "frames": frames_reached(theirs.compared, game) or None,
                    "score": ours.compared.means[game],
                    "low": theirs.compared.scores[game].min(),
                    "high": theirs.compared.scores[game].max(),
                }
                for game, place in placement.places.items()
            },
        },
    }
