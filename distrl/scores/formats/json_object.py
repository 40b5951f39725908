"""The board as one JSON object. docs/scores.md lists its keys."""

import json
from typing import Any

from distrl.scores.board import Board, Comparison
from distrl.scores.columns import Column
from distrl.scores.statistics import MEASURES, Aggregates
from distrl.scores.tables import notes


def render_json(board: Board) -> str:
    document = {
        "agents": {
            column.name: _aggregates(board.aggregates[column])
            | {"rank": board.ranks.get(column)}
            | _column(column, board)
            for column in board.columns
        },
        "references": {column.name: _column(column, board) for column in board.references},
        "comparisons": [_comparison(comparison) for comparison in board.comparisons],
        "improvements": [
            {
                "agent": each.ours.name,
                "against": each.theirs.name,
                "games": each.games,
                "probability": each.probability.value,
                "interval": each.probability.interval,
            }
            for each in board.improvements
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
    }


def _column(column: Column, board: Board) -> dict[str, Any]:
    return {
        "rule": column.rule or None,
        "protocol": column.protocol or None,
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


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "agent": comparison.ours.name,
        "against": comparison.theirs.name,
        **comparison.outcomes,
        "ours": _aggregates(comparison.our_aggregates),
        "theirs": _aggregates(comparison.their_aggregates),
        "differences": {
            game: {"score": score, "normalised": points}
            for game, (score, points) in comparison.differences.items()
        },
    }
