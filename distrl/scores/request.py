"""What a user asks of `distrl scores` or `distrl report`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike

from distrl.configs.games import GAME_SETS, canonical_game
from distrl.scores.baselines import Baselines
from distrl.scores.choice import Choice
from distrl.scores.names import game_named, game_title
from distrl.scores.rules import ScoringRule


@dataclass(frozen=True)
class Request:
    sources: Sequence[str | PathLike[str]]
    against: str | PathLike[str] | None = None
    rule: ScoringRule = field(default_factory=ScoringRule)
    choice: Choice = field(default_factory=Choice)
    games: Sequence[str] = ()  # By default, all.
    baselines: Baselines = field(default_factory=Baselines)
    finds_references: bool = False  # Where `against` names none.
    as_in_papers: bool = False  # How agents and games are spelt.
    full: bool = False  # Whether a terminal gets every table and note.
    spread: bool = False  # Whether a paper's table gives each game's standard deviation.

    def spell(self, game: str) -> str:
        return game_title(game) if self.as_in_papers else game


def parse_games(text: str) -> list[str]:
    """It reads `atari5`, or `pong,breakout`."""
    names = filter(None, (name.strip() for name in text.strip("[]").split(",")))
    sets = (GAME_SETS.get(name.lower()) or [game_named(name) or canonical_game(name)] for name in names)
    return sorted({game for games in sets for game in games})
