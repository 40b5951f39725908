"""Score tables for scripts and notebooks."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from distrl.errors import DistrlError, unknown_name
from distrl.scores.analysis.board import Board, build_board
from distrl.scores.baselines import PINBALL_RANDOM_SCORES, Baselines
from distrl.scores.choice import Choice
from distrl.scores.formats import FORMATS
from distrl.scores.request import Request, parse_games
from distrl.scores.rules import ScoringRule

_ROW_KEYS = ("rank", "games", "frames", "iqm", "median", "mean", "optimality_gap", "above_human")


class Scoreboard(dict[str, Any]):
    """It is the object that `distrl scores --format json` prints. It shows itself as the tables."""

    def __init__(self, board: Board) -> None:
        super().__init__(json.loads(FORMATS["json"](board)))
        self._board = board

    def rows(self) -> list[dict[str, Any]]:
        """Each has an agent's aggregates and its score on each game. `pandas.DataFrame` accepts them."""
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
    units: str | Iterable[str] = (),
) -> Scoreboard:
    """It does what `distrl scores SOURCE...` does, with its options as keywords."""
    for source in (*sources, against or ""):
        if not isinstance(source, str | PathLike):
            raise DistrlError(f"a source is a path or a name, each an argument of its own, not {source!r}")
    renamings = [f"{old}={new}" for old, new in (rename or {}).items()]
    choice = Choice.parse(_listed(columns), renamings, [units] if isinstance(units, str) else units)
    options = ScoringRule.parse(str(rule), frames), choice, parse_games(_listed(games))
    return Scoreboard(build_board(Request(sources, against, *options, Baselines(pinball_random))))


def _listed(items: str | Iterable[str]) -> str:
    return items if isinstance(items, str) else ",".join(map(str, items))
