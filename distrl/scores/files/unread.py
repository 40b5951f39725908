"""The columns that a table's reader does not use. Rows that differ in one are never pooled in silence."""

import re
from collections.abc import Iterable, Iterator
from shlex import quote

from distrl.scores.choice import Choice
from distrl.scores.files.grids import SheetRow
from distrl.scores.files.layout import Layout
from distrl.scores.files.sheet import Sheet
from distrl.scores.wording import count, listing

_NAME = re.compile(r"(?!(nan|inf)$)[^\W\d]", re.I)  # Starts with a letter, unlike a number or a date.
_IDENTIFIER = re.compile(r"(^|[\W_])(id|path|dir|host(name)?)$", re.I)  # Tells runs apart, not agents.


class UnreadColumns:
    def __init__(self, sheet: Sheet, layout: Layout, choice: Choice) -> None:
        self.sheet, self.layout = sheet, layout
        self.headings = {i: sheet.header.cells[i] for i in layout.unread}
        self.steady = list(layout.unread)  # Those that have not changed within a run, as a setting would not.
        self.differing: set[int] = set()
        self.may_name_agents = (
            not layout.is_wide and "agent" not in layout.by_role and not choice.includes(sheet.path.stem)
        )
        # Before the games, an unnamed column numbers the rows.
        after_games = [i for i in layout.unread if layout.is_wide and i > (sheet.game_index or 0)]
        self.unnamed = [i for i in after_games if not self.headings[i]]

    def check_unnamed(self, row: SheetRow) -> None:
        for i in self.unnamed:
            if row.cells[i]:
                raise ValueError(f"column {i + 1} has no heading. Quote numbers that hold a comma.")

    def compare_within_run(self, first: SheetRow, row: SheetRow) -> None:
        """A number that changes during a run is a measurement, such as the loss, and needs no mention."""
        for i in [i for i in self.steady if row.cells[i] != first.cells[i]]:
            self.steady.remove(i)
            if _are_names(first, row, i):
                self.differing.add(i)

    def hint(self, first: SheetRow, row: SheetRow) -> str:
        """What may tell two rows apart."""
        differing = [i for i, heading in self.headings.items() if heading and first.cells[i] != row.cells[i]]
        if not differing:
            return ""
        heading = self.headings[max(differing, key=lambda i: _are_names(first, row, i))]
        return (
            f"They differ in {heading!r}. Say what it holds with --columns agent=, seed= or frames=HEADING."
        )

    def notes(self, runs: Iterable[tuple[str, str, SheetRow]]) -> Iterator[str]:
        """`runs` gives the agent, game and first row of each."""
        firsts: dict[object, SheetRow] = {}
        for agent, game, row in runs:
            of_agent, of_game = firsts.setdefault(agent, row), firsts.setdefault((agent, game), row)
            for i in self.steady:
                if row.cells[i] != of_game.cells[i]:
                    self._ask_if_agents(of_game, row, i)
                if row.cells[i] != of_agent.cells[i] and (self.headings[i] or _are_names(of_agent, row, i)):
                    self.differing.add(i)
        named = [] if self.layout.is_log else [i for i, heading in self.headings.items() if heading]
        if ignored := sorted({*named, *self.differing}):
            is_pooled = not self.layout.is_wide or "seed" in self.layout.by_role
            pooled = sorted(self.differing) * is_pooled
            note = f"Ignored {count(len(ignored), 'column')} of {self.sheet.path.name} (see --columns)"
            note += "." if pooled == ignored else f": {self._listing(ignored)}."
            yield note + f" Rows that differ in {self._listing(pooled)} count as one agent." * bool(pooled)

    def _ask_if_agents(self, first: SheetRow, row: SheetRow, i: int) -> None:
        heading = self.headings[i]
        if self.may_name_agents and heading and _are_names(first, row, i) and not _IDENTIFIER.search(heading):
            raise self.sheet.error(
                row,
                f"{heading!r} is {row.cells[i][:40]!r}, but {first.cells[i][:40]!r} in row {first.number}. "
                f"If these are agents, add --columns {quote(f'agent={heading}')}. "
                f"If they are seeds of one, add --columns {quote(self.sheet.path.stem)}.",
            )

    def _listing(self, columns: list[int]) -> str:
        return listing((self.headings[i] or f"column {i + 1}" for i in columns), 12)


def _are_names(first: SheetRow, row: SheetRow, i: int) -> bool:
    return bool(_NAME.match(first.cells[i]) or _NAME.match(row.cells[i]))
