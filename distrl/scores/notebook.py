"""Score tables for scripts and notebooks."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from distrl.errors import DistrlError, unknown_name
from distrl.scores.analysis.board import Board
from distrl.scores.baselines import PINBALL_RANDOM_SCORES, Baselines
from distrl.scores.choice import Choice
from distrl.scores.formats import FORMATS
from distrl.scores.request import BoardRequest, parse_games
from distrl.scores.rules import ScoringRule

_ROW_KEYS = ("rank", "games", "frames", "iqm", "median", "mean", "optimality_gap", "above_human")


class Scoreboard(dict[str, Any]):
    """The object that `distrl scores --format json` prints. It shows itself as the tables."""

    def __init__(self, board: Board) -> None:
        super().__init__(json.loads(FORMATS["json"](board)))
        self._board = board

    def rows(self) -> list[dict[str, Any]]:
        """An agent each, with its aggregates and its score on each game. `pandas.DataFrame` accepts them."""
        return [
            {"agent": name}
            | {key: agent[key] for key in _ROW_KEYS}
            | {game: found["score"] for game, found in agent["scores"].items()}
            for name, agent in self["agents"].items()
        ]

    def render(self, format: str = "text") -> str:
        if format not in FORMATS:
            raise unknown_name("format", format, FORMATS)
        return FORMATS[format](self._board)

    def __repr__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("md")


def scoreboard(
    *sources: str | PathLike[str],
    against: str | PathLike[str] | None = None,
    rule: str = "best",
    frames: float | str | None = None,
    games: str | Iterable[str] = (),
    columns: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    pinball_random: float = PINBALL_RANDOM_SCORES[0],
) -> Scoreboard:
    """Does what `distrl scores SOURCE...` does, with its options as keywords."""
    if pinball_random not in PINBALL_RANDOM_SCORES:
        raise DistrlError(f"pinball_random is one of {PINBALL_RANDOM_SCORES}, not {pinball_random!r}")
    choice = Choice.parse(_listed(columns), [f"{old}={new}" for old, new in (rename or {}).items()])
    request = BoardRequest(
        list(map(_source, sources)),
        _source(against) if against else None,
        ScoringRule.parse(str(rule), None if frames is None else str(frames)),
        choice,
        parse_games(_listed(games)),
        Baselines(pinball_random),
    )
    return Scoreboard(request.board())


def _source(source: object) -> str | Path:
    """Text may name shipped scores, and a path never does."""
    if not isinstance(source, str | PathLike):
        raise DistrlError(f"a source is a path or a name, each an argument of its own, not {source!r}")
    return source if isinstance(source, str) else Path(source)


def _listed(items: str | Iterable[str]) -> str:
    return items if isinstance(items, str) else ",".join(map(str, items))
