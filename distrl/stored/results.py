"""`results.csv`: one row for each evaluation. It holds no timings, so equal runs give equal files."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from distrl.stored.numbers import NumberReader

_HEADING = re.compile(r"^(?=.*frames)(?=.*eval_return).*", re.MULTILINE)


class Result(NamedTuple):
    frames: int
    eval_return: float  # Mean raw score of the evaluation's episodes.
    eval_episodes: int
    train_return: float | None  # Mean raw score of the training episodes that ended since the row before.
    train_episodes: int = 0
    # A game's score counter wrapped round. Before format 3, that made these scores too low.
    score_rollover: bool = False


def format_results(results: Iterable[Result]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Result._fields)
    writer.writerows((*result[:-1], int(result.score_rollover)) for result in results)
    return text.getvalue()


def parse_results(text: str) -> list[Result]:
    """Parses results.csv, either as distrl wrote it or as a spreadsheet saved it again."""
    heading = _HEADING.search(text)
    if heading is None:
        raise ValueError("it has no heading with frames and eval_return")
    delimiter = max(",;\t", key=heading[0].count)
    rows = csv.reader(io.StringIO(text[heading.start() :], newline=None), delimiter=delimiter)
    names = [name.strip() for name in next(rows)]
    filled = [dict(zip(names, map(str.strip, row), strict=False)) for row in rows if "".join(row).strip()]
    cells = (cell for row in filled for cell in row.values())
    numbers = NumberReader(cells, usual_decimal="." if delimiter == "," else None)

    def score(cell: str) -> float:
        if delimiter == ",":
            with suppress(ValueError):
                return float(cell)  # It is as distrl wrote it, whatever was typed in other cells.
        return numbers.score(cell)

    return [_result(row, score, numbers.whole_number) for row in filled]


def is_results_heading(text: str) -> bool:
    return all(name in text for name in Result._fields[:4])


def _result(row: dict[str, str], score: Callable[[str], float], count: Callable[[str], int]) -> Result:
    return Result(
        frames=count(row["frames"]),
        eval_return=score(row["eval_return"]),
        eval_episodes=count(row["eval_episodes"]),
        train_return=score(row["train_return"]) if row["train_return"] else None,
        train_episodes=count(row.get("train_episodes") or "0"),
        score_rollover=row.get("score_rollover", "").lower() in ("1", "true"),
    )
