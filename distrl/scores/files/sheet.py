"""Finding the score table in a file: its header, its games and the rows below."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.files.numbers import FOOTNOTE, UNCOMPUTED, readings, without_remark
from distrl.games import find_game, is_gymnasium_id
from distrl.scores.choice import Choice
from distrl.scores.files.grids import Grid, SheetRow, read_grids
from distrl.scores.identity import file_stem
from distrl.scores.wording import listing

_HEADER_WITHIN_ROWS = 200


class Sheet(NamedTuple):
    path: Path
    grid: Grid
    header: SheetRow
    game_index: int | None

    @property
    def stem(self) -> str:
        return file_stem(self.path)

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header, each as wide as it. Joined files and long tables repeat the header."""
        width = len(self.header.cells)
        try:
            for row in self.grid.rows():
                if row.number <= self.header.number or row.cells == self.header.cells:
                    continue
                if any(row.cells[width:]):
                    advice = "Give each a heading." if self.grid.name else "Quote numbers that hold a comma."
                    raise self.error(row, f"it has more cells than the header. {advice}")
                row.cells[width:] = [""] * (width - len(row.cells))
                yield row
        except csv.Error as error:
            raise DistrlError(f"{self.path} is not a CSV file: {error}") from None

    def error(self, row: SheetRow, problem: object) -> DistrlError:
        return DistrlError(f"{self.path}, row {row.number}: {problem}")


def read_sheet(path: Path, choice: Choice) -> Sheet:
    sheets = []
    for grid in read_grids(path):
        with suppress(csv.Error):  # Split at the wrong separator, a quotation mark can swallow the file.
            top = list(islice(grid.rows(), _HEADER_WITHIN_ROWS))
            if found := _header_above_games(top, choice) or _header_by_headings(top, choice):
                sheets.append(Sheet(path, grid, *found))
    if not sheets:
        raise DistrlError(
            f"{path} has no score table. It must be CSV, Markdown or .xlsx, with a header row: "
            "`game` and a column an agent, or agent, game, seed and score."
        )
    first, *others = sheets
    if not first.grid.name or not others:
        return max(sheets, key=lambda sheet: len(sheet.header.cells))
    ignored = listing((sheet.grid.name for sheet in others), 3)
    note = f"The tables take only {first.grid.name} of {path}, and leave out {ignored}."
    return first._replace(grid=first.grid._replace(notes=(*first.grid.notes, note)))


@lru_cache(maxsize=1024)
def game_named(cell: str) -> str | None:
    spelling = FOOTNOTE.sub("", cell)
    return find_game(spelling) or (cell if is_gymnasium_id(cell) else None)


def _has_number(row: SheetRow) -> bool:
    return any(cell == UNCOMPUTED or readings(without_remark(cell)) for cell in row.cells)


def _header_above_games(rows: list[SheetRow], choice: Choice) -> tuple[SheetRow, int] | None:
    """Works upwards from the first game that has a score, past any title, whatever the headings' language."""
    for position, row in enumerate(rows):
        if not _has_number(row):
            continue
        games = [i for i, cell in enumerate(row.cells) if game_named(cell)][:5]
        above = [
            (other, i) for other in reversed(rows[:position]) for i in games if len(other.cells) > max(i, 1)
        ]
        for other, i in above:
            if choice.role(other.cells[i]) == "game":
                return other, i
        for other, i in above:
            is_data = other.cells[i] and _has_number(other)
            if not is_data and any(other.cells[i + 1 :]) and not game_named(other.cells[i]):
                return other, i
    return None


def _header_by_headings(rows: list[SheetRow], choice: Choice) -> tuple[SheetRow, int | None] | None:
    """For a single run's results, which name no game, and for a table whose games are all misspelt."""
    for row in rows:
        roles = [choice.role(cell) for cell in row.cells]
        if len(roles) > 1 and ("game" in roles or "evaluation" in roles):
            return row, roles.index("game") if "game" in roles else None
    return None
