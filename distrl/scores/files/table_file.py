"""A file's rows as runs: the table is wide, long, or a row an evaluation as DQN Zoo writes them."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from distrl.errors import DistrlError
from distrl.games import canonical_game, find_game
from distrl.scores.choice import Choice
from distrl.scores.columns import CLOSED_FORM, Column, Origin, Run, ScoreCurve, Source
from distrl.scores.files.grids import SheetRow
from distrl.scores.files.layout import NO_FRAMES, find_layout, unguarded
from distrl.scores.files.numbers import FOOTNOTE, NumberReader
from distrl.scores.files.sheet import Sheet, game_named, read_sheet
from distrl.scores.files.unread import UnreadColumns
from distrl.scores.identity import agent_key
from distrl.scores.protocol import GameProtocol
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import count, listing

_MOST_RUNS = 100_000
_MOST_AGENTS = 2_000
_MOST_SEEDS = 2_000  # Of an agent on a game. Comparing two agents resamples all of them at once.
_NO_SCORE = frozenset(["", "-", "--", "–", "—", "−"])
_SUMMARY = re.compile(r"(?<![a-z])(mean|median|average|avg|iqm|gap|total|sum|(super)?human)(?![a-z])", re.I)
_OVER_SEEDS = re.compile(r"mean|median|average|avg|std", re.I)


def read_table_file(path: Path, rule: ScoringRule, choice: Choice | None = None) -> Source:
    choice = choice or Choice()
    return _ScoreFile(read_sheet(path, choice), rule, choice).read()


class _Entries:
    """One run's rows. Arrays take 24 bytes an evaluation, where objects would take hundreds."""

    __slots__ = ("first", "frames", "last", "row_numbers", "scores", "wrapped")

    def __init__(self, first: SheetRow) -> None:
        self.first = self.last = first
        self.row_numbers, self.frames, self.scores = array("q"), array("q"), array("d")
        self.wrapped = False


class _ScoreFile:
    def __init__(self, sheet: Sheet, rule: ScoringRule, choice: Choice) -> None:
        self.sheet, self.rule = sheet, rule
        self.layout = find_layout(sheet, rule, choice)
        self.index = self.layout.by_role
        self.numbers = NumberReader(self._numeric_cells(), sheet.grid.decimal)
        self.unread = UnreadColumns(sheet, self.layout, choice)
        self.settings = [
            self.index[each] for each in ("protocol", "rule", "budgetframes") if each in self.index
        ]
        # By agent, then by game and seed.
        self.agents: dict[str, dict[tuple[str, str], _Entries]] = {
            name: {} for name in self.layout.scores.values() if name
        }
        self.first_rows: dict[tuple[str, str, str], SheetRow] = {}
        self.num_runs = 0
        self.num_seeds: Counter[tuple[str, str]] = Counter()

    def read(self) -> Source:
        path = self.sheet.path
        source = Source([], list(self.sheet.notes), headings=self.sheet.header.cells)
        no_games: dict[str, None] = {}
        for row in self.sheet.rows():
            try:
                if self.layout.is_ours and not self._text(row, "score"):  # Worked out from the other rows.
                    source.omissions += [self._text(row, "note")] * (self._text(row, "kind") == "omission")
                elif not self._is_aside(row):
                    self._add_row(row)
                elif len(no_games) < 1000:
                    no_games[repr((self._spelling(row) or row.cells[0])[:40])] = None
            except (ValueError, DistrlError) as problem:
                raise self.sheet.error(row, problem) from None
        if no_games:
            source.omissions.append(f"Ignored rows of {path.name} that are for no game: {listing(no_games)}.")
        if not self.num_runs:
            raise DistrlError(" ".join([f"{path} has a header but no scores.", *source.omissions[:2]]))
        first_rows = (
            (agent, game, run.first) for agent, runs in self.agents.items() for (game, _), run in runs.items()
        )
        source.omissions += [*self.unread.notes(first_rows), *self.numbers.notes(path.name)]
        for agent in self.agents:
            self._add_column(source, agent)
        return source

    def _is_aside(self, row: SheetRow) -> bool:
        """A row of totals, or of text below the table."""
        spelling = self._spelling(row)
        if not spelling:
            return bool(_SUMMARY.search(row.cells[0]))
        if game_named(spelling):
            return False
        is_text = all(row.cells[i] in _NO_SCORE for i in self.layout.scores) or FOOTNOTE.match(spelling)
        return bool(is_text or _SUMMARY.search(spelling))

    def _numeric_cells(self) -> Iterator[str]:
        counts = [self.index[role] for role in ("frames", "budgetframes") if role in self.index]
        columns = [*self.layout.scores, *counts]
        return (row.cells[i] for row in self._rows_again() if not self._is_aside(row) for i in columns)

    def _rows_again(self) -> Iterator[SheetRow]:
        try:
            yield from self.sheet.rows()
        except DistrlError:  # The main pass reports it, on reaching that row.
            return

    def _add_row(self, row: SheetRow) -> None:
        spelling = self._spelling(row)
        game = spelling and (game_named(spelling) or canonical_game(spelling[:80]))
        seed, named = self._text(row, "seed").removesuffix(".0"), self._text(row, "agent")
        self.unread.check_unnamed(row)
        for i, name in self.layout.scores.items():
            if row.cells[i] in _NO_SCORE:
                continue
            agent = name or named
            if not game or not agent:
                raise ValueError(f"it has a score but no {'agent' if game else 'game'}.")
            score, frames = self._score(row, i), self._count(row, "frames")
            if self.layout.is_log and frames is None:
                raise ValueError("it has a score but no frame count.")
            first = self.first_rows.setdefault((named, game, seed), row)
            if first is not row and not self.layout.is_log:
                raise ValueError(self._repetition(agent, game, seed, first, row))
            self._append(self._entries(agent, game, seed, row), row, frames or 0, score)

    def _score(self, row: SheetRow, i: int) -> float:
        cell = row.cells[i]
        if i == self.index.get("evaluation") and cell.lower() == "nan":  # DQN Zoo's, when no game ended.
            if not self.layout.is_log:
                raise ValueError(NO_FRAMES)
            return math.nan
        try:
            return self.numbers.score(cell)
        except ValueError as problem:
            if not self.layout.is_wide:
                raise
            heading = self.sheet.header.cells[i][:40]
            raise ValueError(f"{problem} If {heading!r} is no agent, choose others with --columns.") from None

    def _entries(self, agent: str, game: str, seed: str, row: SheetRow) -> _Entries:
        runs = self.agents.setdefault(agent, {})
        if (game, seed) not in runs:
            runs[game, seed] = _Entries(row)
            self.num_runs += 1
            if self.num_runs > _MOST_RUNS or len(self.agents) > _MOST_AGENTS:
                raise ValueError(f"a file may hold at most {_MOST_RUNS:,} runs and {_MOST_AGENTS:,} agents.")
            self.num_seeds[agent, game] += 1
            if self.num_seeds[agent, game] > _MOST_SEEDS:
                raise ValueError(f"a file may hold at most {_MOST_SEEDS:,} seeds of an agent on a game.")
        for i in self.settings:  # All of an agent's rows must share them, to be seeds of one column.
            first = next(iter(runs.values())).first
            if row.cells[i] != first.cells[i]:
                heading = self.sheet.header.cells[i]
                raise ValueError(f"{agent} has another {heading} in row {first.number}. Name the two apart.")
        return runs[game, seed]

    def _append(self, run: _Entries, row: SheetRow, frames: int, score: float) -> None:
        self.unread.compare_within_run(run.first, row)
        if "unfinished" in self.index and frames > (self._count(run.last, "frames") or 0):
            run.last = row
        run.wrapped |= self._flag(row, "scorerollover")
        run.row_numbers.append(row.number)
        run.frames.append(frames)
        run.scores.append(score)

    def _repetition(self, agent: str, game: str, seed: str, first: SheetRow, row: SheetRow) -> str:
        if "evaluation" in self.index and not self.layout.is_log:
            hint = f"If each row is an evaluation, {NO_FRAMES}"
        elif self._count(row, "frames") != self._count(first, "frames"):
            hint = "For a row an evaluation, head the scores `eval_return`."
        else:
            hint = self.unread.hint(first, row)
        which = f"{game} for {agent}" + (f", seed {seed}," if seed else "")
        return f"{which} is repeated from row {first.number}. {hint}".rstrip()

    def _add_column(self, source: Source, agent: str) -> None:
        if not (runs := self.agents[agent]):
            source.omissions.append(f"Left out {agent}, which has no scores in {self.sheet.path}.")
            return
        first = next(iter(runs.values())).first
        try:
            budget = self._count(first, "budgetframes") or max(max(run.frames) for run in runs.values())
        except ValueError as problem:
            raise self.sheet.error(first, problem) from None
        rule, protocol = self._text(first, "rule"), self._text(first, "protocol")
        if self.layout.is_log:
            budget = self.rule.budget(budget)
        if self.layout.is_log or (
            "agent" in self.index and self.index.get(self.rule.name) in self.layout.scores
        ):
            rule = self.rule.description
        for (game, seed), run in runs.items():
            if _OVER_SEEDS.fullmatch(seed) and self.num_seeds[agent, game] > 1:
                raise self.sheet.error(run.first, f"{seed!r} would count as another seed. Remove such rows.")
        scored = {key: self._run(agent, *key, run, budget) for key, run in runs.items()}
        if empty := [f"{game} {seed}".strip() for (game, seed), run in scored.items() if run is None]:
            source.omissions.append(
                f"Left out {count(len(empty), 'run')} of {agent} with no evaluation: {listing(empty)}."
            )
        if kept := [run for run in scored.values() if run]:
            key, recipe = (self._text(first, role) * self.layout.is_ours for role in ("agentkey", "recipe"))
            # Other files have only the name, perhaps with a variant's settings.
            key = key or agent_key(agent.partition(" (")[0].removesuffix(CLOSED_FORM))
            origin = Origin("file", (str(self.sheet.path),))
            stated = GameProtocol.from_cell(protocol) if protocol else None
            source.columns.append(Column(agent, key, origin, kept, rule, stated, budget or None, recipe))

    def _run(self, agent: str, game: str, seed: str, run: _Entries, budget: int) -> Run | None:
        reached = max(run.frames) if self._text(run.first, "frames") else None
        unfinished = reached is not None and reached < budget
        if "unfinished" in self.index:
            unfinished = self._flag(run.last, "unfinished")
        if not self.layout.is_log:
            return Run(game, seed, run.scores[0], reached, unfinished, run.wrapped)
        order = np.argsort(run.frames, kind="stable")
        curve = ScoreCurve(np.asarray(run.frames)[order], np.asarray(run.scores)[order])
        if len(repeats := np.flatnonzero(np.diff(curve.frames) == 0)):
            numbers = [run.row_numbers[i] for i in order[repeats[0] : repeats[0] + 2]]
            first, row = (row for row in self.sheet.rows() if row.number in numbers)
            raise self.sheet.error(row, self._repetition(agent, game, seed, first, row))
        curve = self.rule.counted(curve)
        if not len(curve.frames):
            return None
        return Run(
            game, seed or "0", self.rule.score(curve), int(curve.frames[-1]), unfinished, run.wrapped, curve
        )

    def _spelling(self, row: SheetRow) -> str:
        return self._game_in_path if self.sheet.game_index is None else row.cells[self.sheet.game_index]

    @cached_property
    def _game_in_path(self) -> str:
        """DQN Zoo's file for a single run does not name its game."""
        path = self.sheet.path
        for name in (path.stem, *(folder.name for folder in path.absolute().parents[:3])):
            if game := find_game(name):
                return game
        raise ValueError(
            "it names no game. Add a `game` column, or name the file or its folder after the game."
        )

    def _text(self, row: SheetRow, role: str) -> str:
        return unguarded(row.cells[self.index[role]]) if role in self.index else ""

    def _count(self, row: SheetRow, role: str) -> int | None:
        cell = row.cells[self.index[role]] if role in self.index else ""
        return self.numbers.whole_number(cell) if cell else None

    def _flag(self, row: SheetRow, role: str) -> bool:
        return self._text(row, role).lower() in ("1", "true")
