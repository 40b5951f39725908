"""Finding the score table in a file: its title, its header, its games and the rows below."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.scores.choice import Choice
from distrl.scores.files.grids import Grid, SheetRow, read_grids
from distrl.scores.names import game_named
from distrl.scores.wording import listing
from distrl.stored.numbers import UNCOMPUTED, readings, without_remark


class Sheet(NamedTuple):
    path: Path
    grid: Grid
    top: list[SheetRow]  # The first rows, among which is the header.
    header: SheetRow
    game_index: int | None

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header, each as wide as it. Joined files and long tables repeat the header."""
        headings = self.header.cells
        named = max(i for i, heading in enumerate(headings, start=1) if heading)
        for row in self.grid.rows():
            if row.number > self.header.number and row.cells != headings:
                if any(row.cells[named:]):
                    advice = "Give each a heading." if self.grid.name else "Quote numbers that hold a comma."
                    raise self.error(f"it has more cells than the header. {advice}", row)
                row.cells[named:] = [""] * (len(headings) - min(named, len(row.cells)))
                yield row

    def error(self, problem: object, row: SheetRow | None = None) -> DistrlError:
        return DistrlError(f"{self.path}, row {(row or self.header).number}: {problem}")


def read_sheet(path: Path, choice: Choice) -> Sheet:
    sheets = []
    for grid in read_grids(path):
        with suppress(csv.Error):  # Split at the wrong separator, a quotation mark can swallow the file.
            top = list(islice(grid.rows(), 200))
            sheets += [Sheet(path, grid, top, *found) for found in islice(_headers(top, choice), 1)]
    if not sheets:
        shapes = "`game` and a column an agent; agent, game, seed and score; or frame and eval_return"
        raise DistrlError(f"{path} has no score table. It needs a header row: {shapes}.")
    first, *others = sheets
    if not first.grid.name or not others:
        return max(sheets, key=lambda sheet: len(sheet.header.cells))
    ignored = listing((sheet.grid.name for sheet in others), 3)
    note = f"The tables take only {first.grid.name} of {path}, and leave out {ignored}."
    return first._replace(grid=first.grid._replace(notes=(*first.grid.notes, note)))


def _headers(rows: list[SheetRow], choice: Choice) -> Iterator[tuple[SheetRow, int | None]]:
    """It gives the likeliest first, each with the games' column."""
    rows = [row for row in rows if len(row.cells) > 1]
    # It works upwards from the first game that has a score, past any title, whatever the headings' language.
    for position, row in enumerate(rows):
        games = [i for i, cell in enumerate(row.cells) if game_named(cell)][:5] * _has_number(row)
        above = [(other, i) for other, i in product(reversed(rows[:position]), games) if other.cells[i:]]
        yield from ((other, i) for other, i in above if choice.role(other.cells[i]) == "game")
        for other, i in above:
            is_data = other.cells[i] and _has_number(other)
            if not is_data and any(other.cells[i + 1 :]) and not game_named(other.cells[i]):
                yield other, i
    for row in rows:  # A single run's log names no game, and a table's games may all be misspelt.
        if {"game", "evaluation", "frames", "steps"}.intersection(roles := list(map(choice.role, row.cells))):
            yield row, roles.index("game") if "game" in roles else None


def _has_number(row: SheetRow) -> bool:
    return any(cell == UNCOMPUTED or readings(without_remark(cell).rstrip("% ")) for cell in row.cells)
