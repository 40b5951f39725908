"""One rectangular CSV table. Only rows of kind `run` have a `score`, so it reads back as a long table."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from distrl.scores.board import Board
from distrl.scores.statistics import Aggregates, Estimate
from distrl.scores.tables import notes

_FIELDS = (
    "kind", "agent", "game", "seed", "score", "normalised", "frames", "budget_frames", "unfinished",
    "score_rollover", "rule", "protocol", "against", "value", "low", "high", "note",
)  # fmt: skip

_Row = dict[str, Any]


def render_csv(board: Board) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _FIELDS, lineterminator="\n")
    writer.writeheader()
    for row in (*_run_rows(board), *_summary_rows(board), *_comparison_rows(board), *_text_rows(board)):
        writer.writerow({field: _not_a_formula(value) for field, value in row.items()})
    return text.getvalue()


def _not_a_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. The apostrophe is dropped on reading."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@'")) else value


def _run_rows(board: Board) -> Iterator[_Row]:
    for column in board.columns:
        for game, runs in column.runs_by_game.items():
            for run in runs:
                yield {
                    "kind": "run",
                    "agent": column.name,
                    "game": game,
                    "seed": run.seed,
                    "score": run.score,
                    "normalised": board.baselines.percent(game, run.score),
                    "frames": run.frames,
                    "budget_frames": column.frames,
                    "unfinished": int(run.unfinished),
                    "score_rollover": int(run.score_rollover),
                    "rule": column.rule,
                    "protocol": column.protocol,
                }


def _summary_rows(board: Board) -> Iterator[_Row]:
    for column in board.columns:
        if board.ranks:
            yield {"kind": "rank", "agent": column.name, "value": board.ranks[column]}
        yield from _aggregate_rows(board.aggregates[column], {"agent": column.name})
    for each in board.improvements:
        pair = {"agent": each.ours.name, "against": each.theirs.name}
        yield {"kind": "probability_of_improvement", **pair, **_estimate(each.probability)}


def _comparison_rows(board: Board) -> Iterator[_Row]:
    for each in board.comparisons:
        pair = {"agent": each.ours.name, "against": each.theirs.name}
        for game, (score, points) in each.differences.items():
            yield {"kind": "difference", **pair, "game": game, "value": score, "normalised": points}
        for outcome, games in each.outcomes.items():
            yield {"kind": outcome, **pair, "value": games}
        yield from _aggregate_rows(each.our_aggregates, pair)
        yield from _aggregate_rows(
            each.their_aggregates, {"agent": each.theirs.name, "against": each.ours.name}
        )


def _aggregate_rows(aggregates: Aggregates, whose: _Row) -> Iterator[_Row]:
    yield {"kind": "games", **whose, "value": aggregates.games}
    for name, estimate in aggregates.estimates.items():
        yield {"kind": name, **whose, **_estimate(estimate)}
    yield {"kind": "above_human", **whose, "value": aggregates.above_human}


def _estimate(estimate: Estimate) -> _Row:
    low, high = estimate.interval or (None, None)
    return {"value": estimate.value, "low": low, "high": high}


def _text_rows(board: Board) -> Iterator[_Row]:
    for kind, lines in (("omission", board.omissions), ("warning", board.caveats), ("note", notes(board))):
        yield from ({"kind": kind, "note": line} for line in lines)
