"""The JSON object as one rectangular table. Only runs have a `score`, so it reads back as a long table."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import MEASURES
from distrl.scores.formats.json_object import document
from distrl.scores.tables.caveats import caveats

_FIELDS = (
    "kind", "agent", "game", "seed", "score", "normalised", "frames", "budget_frames", "unfinished",
    "score_rollover", "rule", "protocol", "against", "value", "low", "high", "note", "agent_key", "recipe",
    "pruned",
)  # fmt: skip

_Row = dict[str, Any]


def render_csv(board: Board) -> str:
    found, rows = document(board), []
    for column in board.columns:
        of = {"agent": column.name, "agent_key": column.agent, "recipe": column.recipe, "rule": column.rule}
        of |= {"protocol": str(column.protocol or "")}
        for run in column.only(column.scores).runs:
            percent = board.request.baselines.percent(run.game, run.score)
            rows.append(_row("run", of, **run._asdict(), normalised=percent, budget_frames=column.frames))
    for name, agent in found["agents"].items():
        rows += _aggregate_rows(agent, {"agent": name})
    for each in found["improvements"]:
        row = _row("probability_of_improvement", each, each["probability"], each["interval"])
        rows.append(row | {"note": "too few runs" * each["too_few_runs"]})
    rows += [row for each in found["comparisons"] if each["differences"] for row in _comparison_rows(each)]
    for each in found["contrasts"]:
        rows += [_row("contrast", each, **lead, note=name) for name, lead in each["leads"].items()]
    rows += [_row("omission" if c.is_omission else "warning", {}, note=c.text) for c in caveats(board)]
    return as_csv(_FIELDS, rows + [_row("note", {}, note=line) for line in found["notes"]])


def as_csv(fields: Iterable[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(fields), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({field: _cell(value) for field, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. The apostrophe is dropped on reading."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@'"))
    return f"'{value}" if is_formula else int(value) if isinstance(value, bool) else value


def _row(kind: str, whose: _Row, value: Any = None, interval: Any = None, **others: Any) -> _Row:
    low, high = interval or (None, None)
    return whose | {"kind": kind, "value": value, "low": low, "high": high} | others


def _comparison_rows(pair: _Row) -> Iterator[_Row]:
    for game, lead in pair["differences"].items():
        yield _row("difference", pair, lead["score"], game=game, normalised=lead["normalised"])
    yield from (_row(outcome, pair, pair[outcome]) for outcome in ("wins", "losses", "ties"))
    yield from _aggregate_rows(pair["ours"], pair)
    yield from _aggregate_rows(pair["theirs"], {"agent": pair["against"], "against": pair["agent"]})
    if placement := pair["placement"]:
        for game, each in placement["games"].items():
            yield _row("place", pair, None, (each["low"], each["high"]), game=game, note=each["place"])
        yield _row("expected_outside", pair, placement["expected_outside"])
        yield _row("verdict", pair, placement["p_value"], note=placement["verdict"])


def _aggregate_rows(found: _Row, whose: _Row) -> Iterator[_Row]:
    for kind in ("rank", "games", *MEASURES, "above_human"):
        if found.get(kind) is not None:
            yield _row(kind, whose, found[kind], found["intervals"].get(kind))
    if estimate := found["median_estimate"]:
        yield _row("median_estimate", whose, estimate["value"], note=estimate["subset"])
