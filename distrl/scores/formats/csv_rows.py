"""One rectangular CSV table. Only rows of kind `run` have a `score`, so it reads back as a long table."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import Aggregates, Estimate
from distrl.scores.tables.notes import notes

_FIELDS = (
    "kind", "agent", "game", "seed", "score", "normalised", "frames", "budget_frames", "unfinished",
    "score_rollover", "rule", "protocol", "against", "value", "low", "high", "note", "agent_key", "recipe",
)  # fmt: skip

_Row = dict[str, Any]


def render_csv(board: Board) -> str:
    return as_csv(
        _FIELDS, [*_run_rows(board), *_summary_rows(board), *_comparison_rows(board), *_text_rows(board)]
    )


def as_csv(fields: Iterable[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(fields), lineterminator="\n")
    writer.writeheader()
    for row in rows:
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
                    "protocol": str(column.protocol or ""),
                    "agent_key": column.agent,
                    "recipe": column.recipe,
                }


def _summary_rows(board: Board) -> Iterator[_Row]:
    for column in board.columns:
        if column in board.ranks:
            yield {"kind": "rank", "agent": column.name, "value": board.ranks[column]}
        yield from _aggregate_rows(board.aggregates[column], {"agent": column.name})
    for each in board.all_improvements:
        pair = {"agent": each.ours.name, "against": each.theirs.name}
        note = "too few runs" if each.too_few_runs else None
        yield {"kind": "probability_of_improvement", **pair, **_estimate(each.probability), "note": note}


def _comparison_rows(board: Board) -> Iterator[_Row]:
    for each in board.matchups:
        ours, theirs = each.ours.column.name, each.theirs.column.name
        pair = {"agent": ours, "against": theirs}
        for game, (score, points) in each.leads.items():
            yield {"kind": "difference", **pair, "game": game, "value": score, "normalised": points}
        for outcome, games in each.outcomes.items():
            yield {"kind": outcome, **pair, "value": games}
        yield from _aggregate_rows(each.ours.aggregates, pair)
        yield from _aggregate_rows(each.theirs.aggregates, {"agent": theirs, "against": ours})
        if each.placement:
            for game, place in each.placement.places.items():
                seeds = each.theirs.compared.scores[game]
                yield {
                    "kind": "place",
                    **pair,
                    "game": game,
                    "low": seeds.min(),
                    "high": seeds.max(),
                    "note": place,
                }
            yield {"kind": "expected_outside", **pair, "value": each.placement.expected_outside}
            yield {"kind": "verdict", **pair, "value": each.placement.p_value, "note": each.placement.verdict}


def _aggregate_rows(aggregates: Aggregates, whose: _Row) -> Iterator[_Row]:
    yield {"kind": "games", **whose, "value": aggregates.games}
    for name, estimate in aggregates.estimates.items():
        yield {"kind": name, **whose, **_estimate(estimate)}
    yield {"kind": "above_human", **whose, "value": aggregates.above_human}
    if found := aggregates.median_estimate:
        yield {"kind": "median_estimate", **whose, "value": found.value, "note": found.subset}


def _estimate(estimate: Estimate) -> _Row:
    low, high = estimate.interval or (None, None)
    return {"value": estimate.value, "low": low, "high": high}


def _text_rows(board: Board) -> Iterator[_Row]:
    yield from (
        {"kind": "omission" if each.is_omission else "warning", "note": each.text} for each in board.caveats
    )
    yield from ({"kind": "note", "note": line} for line in notes(board))
