"""Score tables in CSV: wide, long, or a row an evaluation as DQN Zoo writes them."""

import gc
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from distrl.errors import DistrlError
from distrl.games import canonical_game, find_game, is_gymnasium_id
from distrl.scores.columns import Column, Curve, Run, Source
from distrl.scores.rules import Rule
from distrl.scores.sources.numbers import NumberReader
from distrl.scores.sources.sheet import Row, Sheet, read_sheet, role_of, row_error
from distrl.scores.wording import count, listing

_NO_SCORE = frozenset(["", "-", "--", "–", "—", "−"])
_FORMULA_GUARD = re.compile(
    r"^'(?=['=+\-@])"
)  # The apostrophe that our own CSV puts before a name like "=x".
_ABOUT_A_RUN = ("seed", "frames", "protocol", "rule")  # In a wide table, every other column is an agent,
_NOT_AN_AGENT = re.compile(
    r"#|±|no\.?|nr\.?|rank|index|(.*\W|.*_)?(std|stdev|stderr|sd|sem)\W*", re.I
)  # but these.


class _Entry(NamedTuple):
    row: Row
    score: float
    frames: int | None


_Runs = dict[tuple[str, str], list[_Entry]]  # By game and seed.


def read_csv(path: Path, rule: Rule) -> Source:
    with _without_garbage_collection():
        return _ScoreFile(path, read_sheet(path), rule).read()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Rows form no cycles, yet searching them for some would double the time that a large file takes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _ScoreFile:
    def __init__(self, path: Path, sheet: Sheet, rule: Rule) -> None:
        self.path, self.sheet, self.rule = path, sheet, rule
        self.roles = [role_of(heading) for heading in sheet.header.cells]
        self.index = {role: i for i, role in reversed(list(enumerate(self.roles)))}
        self.has_curves = "evaluation" in self.index and "frames" in self.index
        self.score_columns = self._find_score_columns()
        counts = [self.index[role] for role in ("frames", "budgetframes") if role in self.index]
        numeric = [*self.score_columns, *counts]
        self.numbers = NumberReader((row.cells[i] for row in sheet.rows for i in numeric), sheet.delimiter)

    def read(self) -> Source:
        agents = self._group_entries()
        if not agents:
            raise DistrlError(f"{self.path} has a header but no scores")
        source = Source([])
        if "kind" in self.index:  # Our own CSV says which runs it left out.
            omitted = [row for row in self.sheet.rows if self._text(row, "kind") == "omission"]
            source.omissions += [self._text(row, "note") for row in omitted]
        elif ignored := self._ignored_headings():
            source.omissions.append(
                f"Ignored {count(len(ignored), 'column')} of {self.path}: {listing(ignored, 5)}. "
                "Rows that differ in a setting need different agent names, or they count as seeds."
            )
        for agent, runs in agents.items():
            self._add_column(source, agent, runs)
        return source

    def _ignored_headings(self) -> list[str]:
        if self.has_curves:  # A training log has many columns that are no scores.
            return []
        read = ("game", "agent", "budgetframes", "unfinished", "scorerollover", *_ABOUT_A_RUN)
        return [
            heading
            for i, heading in enumerate(self.sheet.header.cells)
            if heading and self.roles[i] not in read and i not in (self.sheet.game_index, *self.score_columns)
        ]

    def _group_entries(self) -> dict[str, _Runs]:
        agents: dict[str, _Runs] = {name: {} for name in self.score_columns.values() if name}
        first_rows: dict[tuple[object, ...], Row] = {}
        for row in self.sheet.rows:
            try:
                for agent, game, seed, entry in self._entries(row):
                    identity = (self._text(row, "agent"), game, seed, self.has_curves and entry.frames)
                    if (first := first_rows.setdefault(identity, row)) is not row:
                        which = f"{game} for {agent}" + (f", seed {seed}," if seed else "")
                        curves = self._text(row, "frames") != self._text(first, "frames")
                        hint = " For a row an evaluation, head the scores `eval_return`." if curves else ""
                        raise ValueError(f"{which} is repeated from row {first.number}.{hint}")
                    agents.setdefault(agent, {}).setdefault((game, seed), []).append(entry)
            except (ValueError, DistrlError) as problem:
                raise row_error(self.path, row, problem) from None
        return agents

    def _find_score_columns(self) -> dict[int, str]:
        """Index -> its agent's name, or "" where each row names the agent."""
        header = self.sheet.header
        lone_agent = "" if "agent" in self.index else self.path.stem
        is_long = "agent" in self.index or ("seed" in self.index and "score" in self.index)
        if self.has_curves or is_long:
            for role in ("evaluation",) if self.has_curves else ("score", "evaluation", self.rule.name):
                if self.roles.count(role) > 1:
                    raise row_error(self.path, header, f"more than one column holds the {role}. Keep one.")
                if role in self.index:
                    return {self.index[role]: lone_agent}
            raise row_error(self.path, header, "there is an agent column, so one must be headed `score`.")

        columns: dict[int, str] = {}
        for i, heading in enumerate(header.cells):
            name = _FORMULA_GUARD.sub("", heading)
            if i == self.sheet.game_index or self.roles[i] in _ABOUT_A_RUN or _NOT_AN_AGENT.fullmatch(name):
                continue
            if name in columns.values():
                raise row_error(self.path, header, f"two columns are headed {name!r}. Name them apart.")
            if name:
                columns[i] = name
            elif i > (self.sheet.game_index or 0):  # Before the games, an unnamed column numbers the rows.
                for row in self.sheet.rows:
                    if row.cells[i]:
                        raise row_error(
                            self.path, row, f"column {i + 1} has no heading. Quote numbers that hold a comma."
                        )
        return columns

    def _entries(self, row: Row) -> Iterator[tuple[str, str, str, _Entry]]:
        """(agent, game, seed, entry) for each score in a row."""
        spelling = self._game_in_path if self.sheet.game_index is None else row.cells[self.sheet.game_index]
        game = _game(spelling) if spelling else ""
        for i, name in self.score_columns.items():
            cell = row.cells[i]
            if cell in _NO_SCORE:
                continue
            agent = name or self._text(row, "agent")
            if not game or not agent:
                raise ValueError(f"it has a score but no {'agent' if game else 'game'}.")
            # DQN Zoo writes nan for an evaluation in which no game ended.
            score = math.nan if self.has_curves and cell.lower() == "nan" else self.numbers.score(cell)
            frames = self._count(row, "frames")
            if self.has_curves and frames is None:
                raise ValueError("it has a score but no frame count.")
            yield agent, game, self._text(row, "seed").removesuffix(".0"), _Entry(row, score, frames)

    def _add_column(self, source: Source, agent: str, runs: _Runs) -> None:
        if not runs:
            source.omissions.append(f"Left out {agent}, which has no scores in {self.path}.")
            return
        entries = [entry for run in runs.values() for entry in run]
        protocol, rule, _ = (
            self._common(agent, entries, role) for role in ("protocol", "rule", "budgetframes")
        )
        try:
            budget = self._count(entries[0].row, "budgetframes") or max(
                entry.frames or 0 for entry in entries
            )
        except ValueError as problem:
            raise row_error(self.path, entries[0].row, problem) from None
        if self.has_curves:
            budget = self.rule.budget(budget)
        if self.has_curves or (
            self.roles[next(iter(self.score_columns))] == self.rule.name and "agent" in self.index
        ):
            rule = self.rule.description
        scored = {key: self._run(*key, run, budget) for key, run in runs.items()}
        if empty := [f"{game} {seed}".strip() for (game, seed), run in scored.items() if run is None]:
            source.omissions.append(
                f"Left out {count(len(empty), 'run')} of {agent} with no evaluation: {listing(empty)}."
            )
        if kept := [run for run in scored.values() if run]:
            source.columns.append(Column(agent, str(self.path), kept, rule, protocol, budget or None))

    def _run(self, game: str, seed: str, entries: list[_Entry], budget: int) -> Run | None:
        entries.sort(key=lambda entry: entry.frames or 0)
        row, score, frames = entries[-1]
        unfinished = frames is not None and frames < budget
        if "unfinished" in self.index:
            unfinished = self._flag(row, "unfinished")
        rolled_over = "scorerollover" in self.index and any(
            self._flag(entry.row, "scorerollover") for entry in entries
        )
        if not self.has_curves:
            return Run(game, seed, score, frames, unfinished, rolled_over)
        curve = Curve(
            np.array([entry.frames for entry in entries]), np.array([entry.score for entry in entries])
        )
        curve = self.rule.counted(curve)
        if not len(curve.frames):
            return None
        return Run(
            game, seed or "0", self.rule.score(curve), int(curve.frames[-1]), unfinished, rolled_over, curve
        )

    def _common(self, agent: str, entries: list[_Entry], role: str) -> str:
        """A setting that all of an agent's rows must share, to be seeds of one column."""
        first = self._text(entries[0].row, role)
        for entry in entries if role in self.index else ():
            if self._text(entry.row, role) != first:
                heading = self.sheet.header.cells[self.index[role]]
                problem = f"{agent} has another {heading} in row {entries[0].row.number}. Name the two apart."
                raise row_error(self.path, entry.row, problem)
        return first

    @cached_property
    def _game_in_path(self) -> str:
        """DQN Zoo's file for a single run does not name its game."""
        for name in (self.path.stem, *(folder.name for folder in self.path.absolute().parents[:3])):
            if game := find_game(name):
                return game
        raise ValueError(
            "it names no game. Add a `game` column, or name the file or its folder after the game."
        )

    def _text(self, row: Row, role: str) -> str:
        if role not in self.index:
            return ""
        cell = row.cells[self.index[role]]
        return _FORMULA_GUARD.sub("", cell) if cell.startswith("'") else cell

    def _count(self, row: Row, role: str) -> int | None:
        cell = row.cells[self.index[role]] if role in self.index else ""
        return self.numbers.whole_number(cell) if cell else None

    def _flag(self, row: Row, role: str) -> bool:
        return self._text(row, role).lower() in ("1", "true")


@cache
def _game(spelling: str) -> str:
    return spelling if is_gymnasium_id(spelling) else canonical_game(spelling[:80])
