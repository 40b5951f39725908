"""A score table's rows, gathered by run. A row that cannot be read is refused, with its number."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from shlex import quote

from distrl.configs.games import canonical_game
from distrl.errors import DistrlError
from distrl.scores.files.grids import SheetRow
from distrl.scores.files.layout import FORMULA_GUARD, NO_FRAMES, find_layout
from distrl.scores.files.sheet import Sheet
from distrl.scores.names import game_named, run_in_path
from distrl.scores.request import Request
from distrl.stored.numbers import FOOTNOTE, UNCOMPUTED, NumberReader, without_remark

_LIMITS = "at most 100,000 runs and 2,000 agents, and at most 2,000 seeds of an agent on a game"
_NO_SCORE = frozenset(["", "-", "--", "–", "—", "−"])
_SUMMARY = re.compile(r"(?<![a-z])(mean|median|average|avg|iqm|gap|total|sum|(super)?human)(?![a-z])", re.I)
_NAME = re.compile(r"(?!(nan|inf)$)[^\W\d]", re.I)  # Starts with a letter, unlike a number or a date.
_IDENTIFIER = re.compile(r"(^|[\W_])(id|path|dir|host(name)?)$|^$", re.I)  # Tells runs apart, not agents.
APART = "If a column tells them apart, name it with --columns agent=HEADING or seed=HEADING."

Key = tuple[str, str, str]  # A run's agent, game and seed.


class Entries:
    """These are one run's rows. Arrays take 16 bytes an evaluation, where objects would take hundreds."""

    def __init__(self, first: SheetRow) -> None:
        self.first = self.last = first
        self.frames, self.scores, self.rolled_over = array("q"), array("d"), False


class ScoreRows:
    def __init__(self, sheet: Sheet, request: Request) -> None:
        self.choice = request.choice.knowing(sheet.header.cells)
        self.sheet, self.layout = sheet, find_layout(sheet, request.rule, self.choice)
        self._baselines, self._unit = request.baselines, self.choice.percents_a_unit(sheet.path)
        self._unstated = run_in_path(sheet.path, request.games) | ({} if self.layout.is_log else {"seed": ""})
        if sheet.game_index is None and not self._unstated["game"]:
            raise sheet.error("it names no game. Add --games NAME, or name the file or its folder after it.")
        self.numbers = NumberReader(self._numeric_cells(), sheet.grid.decimal)
        self.runs: dict[Key, Entries] = {}
        self.seeds: Counter[tuple[str, str]] = Counter()
        self.agents: dict[str, SheetRow] = {}  # The first row of each, whose settings the others must share.
        self.aside: list[str] = []  # How the rows that are for no game start.
        self.omissions: list[str] = []  # That our own CSV carries.
        for row in sheet.rows():
            try:
                if self.layout.is_ours and not self.text(row, "score"):  # It follows from the other rows.
                    self.omissions += [self.text(row, "note")] * (self.text(row, "kind") == "omission")
                elif self._is_aside(row):
                    self.aside.append(repr((row.cells[sheet.game_index or 0] or row.cells[0])[:40]))
                else:
                    self._add(row)
            except (ValueError, DistrlError) as problem:
                raise sheet.error(problem, row) from None

    def text(self, row: SheetRow, role: str) -> str:
        i = self.layout.by_role.get(role)
        return self._unstated.get(role, "") if i is None else FORMULA_GUARD.sub("", row.cells[i])

    def flag(self, row: SheetRow, role: str) -> bool:
        return self.text(row, role).lower() in ("1", "true")

    def pooling_notes(self) -> Iterator[str]:
        """Rows that differ in a column that is not read are never pooled in silence."""
        layout, agent = self.layout, self._unstated["agent"]
        has_agents = layout.is_wide or "agent" in layout.by_role or self.choice.includes(agent)
        for i in layout.unread if "seed" in layout.by_role or not layout.is_wide else ():
            heading, runs = self.sheet.header.cells[i], self.runs.items()
            cells = {(*key[:2], row.cells[i]) for key, run in runs for row in (run.first, run.last)}
            has_names = any(_NAME.match(cell) for *_, cell in cells)
            if has_names and len(cells) > len(self.seeds) and not (has_agents or _IDENTIFIER.search(heading)):
                cure = f"--columns {quote(f'agent={heading}')}, or if seeds of one, --columns {quote(agent)}"
                raise self.sheet.error(f"{heading!r} holds several names. If these are agents, add {cure}.")
            # A number that changes during a run is a measurement, such as the loss, and tells nothing apart.
            is_setting = heading and all(run.first.cells[i] == run.last.cells[i] for _, run in runs)
            if (has_names or is_setting) and len({cell[::2] for cell in cells}) > len(self.agents):
                name = heading or f"column {i + 1}"
                yield f"Rows that differ in {name} count as one agent, so they may mix two."

    def _add(self, row: SheetRow) -> None:
        spelling, frames, layout = self.text(row, "game"), self.text(row, "frames"), self.layout
        if any(cell == UNCOMPUTED and i not in layout.unread for i, cell in enumerate(row.cells)):
            raise ValueError("a formula has no stored value. Open the workbook in a spreadsheet and save it.")
        game = spelling and (game_named(spelling) or canonical_game(spelling[:80]))
        for i in (i for i in layout.scores if row.cells[i] not in _NO_SCORE):
            agent, seed = layout.scores[i]
            agent, seed = agent or self.text(row, "agent"), seed or self.text(row, "seed").removesuffix(".0")
            if not (game and agent and (frames or not layout.is_log)):
                missing = "frame count" if game and agent else "agent" if game else "game"
                raise ValueError(f"it has a score but no {missing}.")
            run = self._entries(agent, game, seed, row)
            run.last = row
            run.rolled_over |= self.flag(row, "scorerollover")
            run.frames.append(self.numbers.whole_number(frames or "0"))
            run.scores.append(self._score(row, i, game))

    def _entries(self, agent: str, game: str, seed: str, row: SheetRow) -> Entries:
        first, roles = self.agents.setdefault(agent, row), self.layout.by_role
        for i in (roles[role] for role in ("protocol", "rule", "budgetframes") if role in roles):
            if row.cells[i] != first.cells[i]:
                heading = self.sheet.header.cells[i]
                raise ValueError(f"{agent} has another {heading} in row {first.number}. Name the two apart.")
        if not (run := self.runs.get((agent, game, seed))):
            run = self.runs[agent, game, seed] = Entries(row)
            self.seeds[agent, game] += 1
            if len(self.runs) > 100_000 or len(self.agents) > 2_000 or self.seeds[agent, game] > 2_000:
                raise ValueError(f"a file may hold {_LIMITS}.")
        elif not self.layout.is_log:
            is_timed = "frames" in roles or "steps" in roles
            as_log = "For a row an evaluation, head the scores `eval_return`." * is_timed
            hint = f"If each row is an evaluation, {NO_FRAMES}" if "evaluation" in roles else as_log or APART
            which = f"{game} for {agent}" + f", seed {seed}," * bool(seed)
            raise ValueError(f"{which} is repeated from row {run.first.number}. {hint}")
        return run

    def _score(self, row: SheetRow, i: int, game: str) -> float:
        if (cell := row.cells[i]).lower() == "nan" and self.layout.is_log:
            return math.nan  # DQN Zoo writes it when no episode ended.
        if "%" in cell and without_remark(cell).endswith("%"):
            if not self._unit:
                raise ValueError(f"{cell[:40]!r} is not a number. For percent of human, add --units percent.")
            return self._baselines.raw(game, self.numbers.score(cell.replace("%", "", 1).strip()))
        score = self.numbers.score(cell)
        return self._baselines.raw(game, self._unit * score) if self._unit else score

    def _is_aside(self, row: SheetRow) -> bool:
        """Whether it is a row of totals, or of text below the table."""
        if game_named(spelling := self.text(row, "game")):
            return self.sheet.game_index is None and bool(_SUMMARY.fullmatch(row.cells[0]))
        is_text = all(row.cells[i] in _NO_SCORE for i in self.layout.scores) or FOOTNOTE.match(spelling)
        return bool((spelling and is_text) or _SUMMARY.search(spelling or row.cells[0]))

    def _numeric_cells(self) -> Iterator[str]:
        with suppress(DistrlError):  # The main pass reports it, on reaching that row.
            for row in (row for row in self.sheet.rows() if not self._is_aside(row)):
                yield from (row.cells[i] for i in self.layout.scores)
                yield from (self.text(row, role) for role in ("frames", "budgetframes"))
