"""`results.csv`: one row for each evaluation. It holds no timings, so equal runs give equal files."""

import csv
import io
import re
from collections.abc import Iterable
from typing import NamedTuple

_HEADING = re.compile(r"^(?=.*frames)(?=.*eval_return).*", re.MULTILINE)
_PLAIN_NUMBER = re.compile(r"-?[0-9]+\.[0-9]+")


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
    filled = (row for row in rows if "".join(row).strip())
    return [_result(dict(zip(names, map(str.strip, row), strict=False)), delimiter) for row in filled]


def is_results_heading(text: str) -> bool:
    return all(name in text for name in Result._fields[:4])


def _result(row: dict[str, str], delimiter: str) -> Result:
    return Result(
        frames=_count(row["frames"]),
        eval_return=_number(row["eval_return"], delimiter),
        eval_episodes=_count(row["eval_episodes"]),
        train_return=_number(row["train_return"], delimiter) if row["train_return"] else None,
        train_episodes=_count(row.get("train_episodes") or "0"),
        score_rollover=row.get("score_rollover", "").lower() in ("1", "true"),
    )


def _count(text: str) -> int:
    if text.isdecimal():  # distrl writes it so, and scoring a benchmark reads a million cells.
        return int(text)
    is_grouped = re.fullmatch(r"\d{1,3}([.,\s']\d{3})+", text)
    number = float(re.sub(r"\D", "", text) if is_grouped else text.replace(",", "."))
    if not number.is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(number)


def _number(text: str, delimiter: str) -> float:
    """Parses a number in any locale. A lone comma groups digits only in a comma-separated file."""
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    text = re.sub(r"[\s']", "", text).replace("−", "-")
    commas_group = text.rfind(",") < text.rfind(".") or (
        delimiter == "," and re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", text)
    )
    return float(text.replace(",", "") if commas_group else text.replace(".", "").replace(",", "."))
