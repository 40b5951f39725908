"""Finding the table in a CSV file: its separator, its header and the rows below."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from distrl.errors import DistrlError
from distrl.games import find_game, is_gymnasium_id
from distrl.scores.sources.numbers import readings

MAX_BYTES = 50_000_000
_HEADER_WITHIN_ROWS = 200

# What a column holds -> its usual headings, in lower case and without punctuation.
_HEADINGS = {
    "game": ("game", "games", "gamename", "environment", "environmentname", "env", "envid", "envname"),
    "agent": ("agent", "algorithm", "algo", "method"),
    "seed": ("seed", "run", "trial"),
    "frames": ("frames", "frame"),
    "score": ("score", "return"),
    "evaluation": ("evalepisodereturn", "evalreturn"),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}


class Row(NamedTuple):
    number: int  # As a spreadsheet counts, from 1.
    cells: list[str]


class Sheet(NamedTuple):
    header: Row
    rows: list[Row]  # Those below the header that are not empty, each as wide as the header.
    delimiter: str
    game_index: int | None


def role_of(heading: str) -> str:
    """`game` for "Environment name", `budgetframes` for "budget_frames"."""
    letters = re.sub(r"[\W_]", "", heading.lower())
    return _ROLES.get(letters, letters)


def row_error(path: Path, row: Row, problem: object) -> DistrlError:
    return DistrlError(f"{path}, row {row.number}: {problem}")


def read_sheet(path: Path) -> Sheet:
    text = _read_text(path)
    candidates = []
    for delimiter in ",;\t|":
        try:
            top = list(islice(_rows(text, delimiter), _HEADER_WITHIN_ROWS))
        except csv.Error:  # Split at the wrong separator, a quotation mark can swallow the file.
            continue
        if found := _header_above_games(top) or _header_by_headings(top):
            candidates.append(Sheet(found[0], [], delimiter, found[1]))
    if not candidates:
        raise DistrlError(
            f"{path} has no score table. It must be CSV, with a header row: `game` and a column an agent, "
            "or agent, game, seed and score."
        )
    sheet = max(candidates, key=lambda sheet: len(sheet.header.cells))
    width = len(sheet.header.cells)
    try:
        rows = [row for row in _rows(text, sheet.delimiter) if row.number > sheet.header.number]
    except csv.Error as error:
        raise DistrlError(f"{path} is not a CSV file: {error}") from None
    for row in rows:
        if len(row.cells) == width:
            continue
        if any(row.cells[width:]):
            raise row_error(path, row, "it has more cells than the header. Quote numbers that hold a comma.")
        row.cells[width:] = [""] * (width - len(row.cells))
    return sheet._replace(rows=rows)


def _read_text(path: Path) -> str:
    with path.open("rb") as file:  # A pipe has no size to ask for.
        content = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    if max(path.stat().st_size, len(content)) > MAX_BYTES:
        raise DistrlError(f"{path} is over {MAX_BYTES // 10**6} MB, the most that a score file may be")
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for number, cells in enumerate(reader, start=1):
        cells = list(map(str.strip, cells))
        if any(cells):
            yield Row(number, cells)


def _header_above_games(rows: list[Row]) -> tuple[Row, int] | None:
    """Works upwards from the first game that has a score, past any title, whatever the headings' language."""
    for position, row in enumerate(rows):
        if not any(map(readings, row.cells)):
            continue
        games = [i for i, cell in enumerate(row.cells) if find_game(cell) or is_gymnasium_id(cell)]
        above = [
            (other, i) for other in reversed(rows[:position]) for i in games if len(other.cells) > max(i, 1)
        ]
        for other, i in above:
            if role_of(other.cells[i]) == "game":
                return other, i
        for other, i in above:
            is_data = other.cells[i] and any(map(readings, other.cells))
            if not is_data and any(other.cells[i + 1 :]) and not find_game(other.cells[i]):
                return other, i
    return None


def _header_by_headings(rows: list[Row]) -> tuple[Row, int | None] | None:
    """For a single run's results, which name no game, and for a table whose games are all misspelt."""
    for row in rows:
        roles = [role_of(cell) for cell in row.cells]
        if len(roles) > 1 and ("game" in roles or "evaluation" in roles):
            return row, roles.index("game") if "game" in roles else None
    return None
