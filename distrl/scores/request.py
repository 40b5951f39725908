"""From what a user asks for to the board that answers it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from distrl.errors import DistrlError
from distrl.games import GAME_SETS, canonical_game
from distrl.scores.analysis.board import Board, build_board
from distrl.scores.analysis.matchups import Matchup, match, only_games
from distrl.scores.baselines import Baselines
from distrl.scores.choice import Choice
from distrl.scores.columns import Column, Source, shared_games
from distrl.scores.files.sheet import game_named
from distrl.scores.names import give_names
from distrl.scores.rules import ScoringRule
from distrl.scores.sources import read_sources
from distrl.scores.sources.shipped import find_references
from distrl.scores.wording import frame_count, listing


@dataclass(frozen=True)
class BoardRequest:
    sources: Sequence[str | Path]
    against: str | Path | None = None
    rule: ScoringRule = field(default_factory=ScoringRule)
    choice: Choice = field(default_factory=Choice)
    games: frozenset[str] = frozenset()  # By default, all.
    baselines: Baselines = field(default_factory=Baselines)
    finds_references: bool = False  # Where `against` names none.
    spelt_as_in_papers: bool = False

    def board(self) -> Board:
        source = self._read(self.sources)
        against = self._read([self.against]) if self.against else Source([])
        give_names(source.columns, against.columns, self.spelt_as_in_papers)
        everyone = source.columns + against.columns
        self.choice.check(everyone, source.headings + against.headings)
        new_names, chosen = self.choice.new_names(everyone), self.choice.among(source.columns)
        columns = chosen or source.columns

        pairs, landmarks = self._pairs(columns, against.columns)
        others = list(dict.fromkeys([*(theirs for _, theirs in pairs), *landmarks]))
        give_names(columns, others, self.spelt_as_in_papers, new_names)
        matchups = [found for pair in pairs if (found := match(*pair, self.rule, self.baselines))]
        omissions = [*source.omissions, *against.omissions, *_too_short(pairs, matchups)]
        if self.against and not matchups:
            problem = omissions[-1] if pairs else f"{self.against} has none of these games."
            raise DistrlError(f"nothing can be compared. {problem}")
        return build_board(columns, matchups, landmarks, omissions, self.rule, self.baselines, bool(chosen))

    def _read(self, names: Sequence[str | Path]) -> Source:
        source = read_sources(names, self.rule, self.choice)
        if not self.games:
            return source
        columns = [only_games(column, sorted(self.games)) for column in source.columns]
        if not any(column.runs for column in columns):
            raise DistrlError(f"--games: {listing(map(str, names), 3)} has none of these games")
        return replace(source, columns=[column for column in columns if column.runs])

    def _pairs(
        self, columns: list[Column], against: list[Column]
    ) -> tuple[list[tuple[Column, Column]], list[Column]]:
        """What each column is compared with, and the published scores that are only drawn beside curves."""
        if self.against or not self.finds_references:
            chosen = self.choice.among(against)
            return [(ours, theirs) for ours in columns for theirs in _counterparts(ours, against, chosen)], []
        found = find_references(columns, self.rule)
        pairs = [
            (ours, theirs)
            for ours, theirs in found.items()
            if theirs.has_curves or any(run.frames == theirs.frames for run in ours.runs)
        ]
        compared = {theirs for _, theirs in pairs}
        return pairs, [theirs for theirs in dict.fromkeys(found.values()) if theirs not in compared]


def parse_games(text: str) -> frozenset[str]:
    """From `atari5`, or `pong,breakout`."""
    names = filter(None, (name.strip() for name in text.strip("[]").split(",")))
    return frozenset(
        game
        for name in names
        for game in GAME_SETS.get(name.lower()) or [game_named(name) or canonical_game(name)]
    )


def _counterparts(column: Column, references: list[Column], chosen: list[Column]) -> list[Column]:
    """The agent that its recipe is named after, or else its own, or else every one."""
    overlapping = [other for other in chosen or references if shared_games(column, other)]
    for agent in (column.recipe, column.agent):
        if namesakes := [other for other in overlapping if agent and other.agent == agent]:
            return namesakes
    return overlapping


def _too_short(pairs: list[tuple[Column, Column]], matchups: list[Matchup]) -> Iterable[str]:
    compared = {(each.ours.column, each.theirs.column): each.leads.keys() for each in matchups}
    early = [
        (*pair, game) for pair in pairs for game in shared_games(*pair) if game not in compared.get(pair, ())
    ]
    if early:
        _, theirs, game = early[0]
        first = min(run.curve.frames[0] for run in theirs.runs_by_game[game] if run.curve)
        runs = listing(dict.fromkeys(f"{ours.label} {game}" for ours, _, game in early), 2)
        yield f"Under {frame_count(first)} frames, before {theirs.source_label} starts, not compared: {runs}."
