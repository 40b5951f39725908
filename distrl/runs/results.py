"""`results.csv`: a row an evaluation. It holds no timings, so equal runs give equal files."""

import csv
import io
from collections.abc import Iterable
from typing import NamedTuple


class Result(NamedTuple):
    frames: int
    eval_return: float  # Mean raw score of the evaluation's games.
    eval_episodes: int
    train_return: float | None  # Mean raw score of the training games that ended since the row before.
    train_episodes: int = 0
    score_rollover: bool = False  # A game's score counter wrapped round, so these returns are too low.


def format_results(results: Iterable[Result]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Result._fields)
    writer.writerows((*result[:-1], int(result.score_rollover)) for result in results)
    return text.getvalue()


def parse_results(text: str) -> list[Result]:
    return [
        Result(
            frames=int(row["frames"]),
            eval_return=float(row["eval_return"]),
            eval_episodes=int(row["eval_episodes"]),
            train_return=float(row["train_return"]) if row["train_return"] else None,
            train_episodes=int(row.get("train_episodes") or 0),
            score_rollover=row.get("score_rollover") == "1",
        )
        for row in csv.DictReader(io.StringIO(text))
    ]
