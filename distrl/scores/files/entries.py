"""A score table's rows, gathered by run. A row that cannot be read is refused, with its number."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from distrl.errors import DistrlError
from distrl.files.numbers import FOOTNOTE, UNCOMPUTED, NumberReader
from distrl.games import canonical_game, find_game
from distrl.scores.files.grids import SheetRow
from distrl.scores.files.layout import NO_FRAMES, Layout, unguarded
from distrl.scores.files.sheet import Sheet, game_named

_LIMITS = "at most 100,000 runs and 2,000 agents, and at most 2,000 seeds of an agent on a game"
_NO_SCORE = frozenset(["", "-", "--", "–", "—", "−"])
_SUMMARY = re.compile(r"(?<![a-z])(mean|median|average|avg|iqm|gap|total|sum|(super)?human)(?![a-z])", re.I)


class Entries:
    """These are one run's rows. Arrays take 24 bytes an evaluation, where objects would take hundreds."""

    def __init__(self, first: SheetRow, budget: int) -> None:
        self.first = self.last = first
        self.row_numbers, self.frames, self.scores = array("q"), array("q"), array("d")
        self.budget, self.rolled_over = budget, False


class ScoreRows:
    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout = sheet, layout
        self.numbers = NumberReader(self._numeric_cells(), sheet.grid.decimal)
        self.runs: dict[tuple[str, str, str], Entries] = {}  # By agent, game and seed.
        self.games: dict[tuple[str, str], SheetRow] = {}  # A wide table's row for each game and seed.
        self.seeds: Counter[tuple[str, str]] = Counter()
        self.agents: dict[str, SheetRow] = {}  # The first row of each, whose settings the others must share.
        self.settings = layout.columns_of("protocol", "rule", "budgetframes")
        # Before the games, an unnamed column numbers the rows.
        after_games = [i for i in layout.unread if layout.is_wide and i > (sheet.game_index or 0)]
        self.unnamed = [i for i in after_games if not sheet.header.cells[i]]
        self.aside: list[str] = []  # How the rows that are for no game start.
        self.omissions: list[str] = []  # That our own CSV carries.
        for row in sheet.rows():
            try:
                if layout.is_ours and not self.text(row, "score"):  # It was worked out from the other rows.
                    self.omissions += [self.text(row, "note")] * (self.text(row, "kind") == "omission")
                elif self._is_aside(row):
                    self.aside.append(repr((self._spelling(row) or row.cells[0])[:40]))
                else:
                    self._add(row)
            except (ValueError, DistrlError) as problem:
                raise sheet.error(row, problem) from None

    def text(self, row: SheetRow, role: str) -> str:
        return unguarded(row.cells[self.layout.by_role[role]]) if role in self.layout.by_role else ""

    def flag(self, row: SheetRow, role: str) -> bool:
        return self.text(row, role).lower() in ("1", "true")

    def _add(self, row: SheetRow) -> None:
        spelling, layout = self._spelling(row), self.layout
        if any(cell == UNCOMPUTED and i not in layout.unread for i, cell in enumerate(row.cells)):
            raise ValueError("a formula has no stored value. Open the workbook in a spreadsheet and save it.")
        game = spelling and (game_named(spelling) or canonical_game(spelling[:80]))
        for i in (i for i in self.unnamed if row.cells[i]):
            raise ValueError(f"column {i + 1} has no heading. Quote numbers that hold a comma.")
        seed, frames = self.text(row, "seed").removesuffix(".0"), self.text(row, "frames")
        for i in (i for i in layout.scores if row.cells[i] not in _NO_SCORE):
            agent = layout.scores[i] or self.text(row, "agent")
            if not (game and agent and (frames or not layout.is_log)):
                missing = "frame count" if game and agent else "agent" if game else "game"
                raise ValueError(f"it has a score but no {missing}.")
            run = self._entries(agent, game, seed or "0" * layout.is_log, row)
            run.last = row
            run.rolled_over |= self.flag(row, "scorerollover")
            run.row_numbers.append(row.number)
            run.frames.append(self.numbers.whole_number(frames or "0"))
            run.scores.append(self._score(row, i))

    def _entries(self, agent: str, game: str, seed: str, row: SheetRow) -> Entries:
        first = self.agents.setdefault(agent, row)
        for i in (i for i in self.settings if row.cells[i] != first.cells[i]):
            heading = self.sheet.header.cells[i]
            raise ValueError(f"{agent} has another {heading} in row {first.number}. Name the two apart.")
        if (agent, game, seed) not in self.runs:
            if self.layout.is_wide and (earlier := self.games.setdefault((game, seed), row)) is not row:
                raise ValueError(f"{game} for {agent} is repeated from row {earlier.number}.")
            budget = self.numbers.whole_number(self.text(row, "budgetframes") or "0")
            self.runs[agent, game, seed] = Entries(row, budget)
            self.seeds[agent, game] += 1
            if len(self.runs) > 100_000 or len(self.agents) > 2_000 or self.seeds[agent, game] > 2_000:
                raise ValueError(f"a file may hold {_LIMITS}.")
        return self.runs[agent, game, seed]

    def _score(self, row: SheetRow, i: int) -> float:
        if i == self.layout.by_role.get("evaluation") and row.cells[i].lower() == "nan":
            if not self.layout.is_log:
                raise ValueError(NO_FRAMES)
            return math.nan  # DQN Zoo writes it when no episode ended.
        try:
            return self.numbers.score(row.cells[i])
        except ValueError as problem:
            advice = f" If {self.sheet.header.cells[i][:40]!r} is no agent, choose others with --columns."
            raise ValueError(f"{problem}{advice * self.layout.is_wide}") from None

    def _is_aside(self, row: SheetRow) -> bool:
        """Whether it is a row of totals, or of text below the table."""
        if not (spelling := self._spelling(row)):
            return bool(_SUMMARY.search(row.cells[0]))
        if game_named(spelling):
            return False
        is_text = all(row.cells[i] in _NO_SCORE for i in self.layout.scores) or FOOTNOTE.match(spelling)
        return bool(is_text or _SUMMARY.search(spelling))

    def _numeric_cells(self) -> Iterator[str]:
        counts = self.layout.columns_of("frames", "budgetframes")
        with suppress(DistrlError):  # The main pass reports it, on reaching that row.
            for row in self.sheet.rows():
                yield from (row.cells[i] for i in (*self.layout.scores, *counts) if not self._is_aside(row))

    def _spelling(self, row: SheetRow) -> str:
        return self._game_in_path if self.sheet.game_index is None else row.cells[self.sheet.game_index]

    @cached_property
    def _game_in_path(self) -> str:
        """DQN Zoo's file for a single run does not name its game."""
        folders = (folder.name for folder in self.sheet.path.absolute().parents[:3])
        for game in filter(None, map(find_game, (self.sheet.stem, *folders))):
            return game
        raise ValueError("it names no game. Add a `game` column, or name the file or its folder after one.")
