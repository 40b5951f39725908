"""A file of any format as grids of text, any of which may hold a score table."""

import csv
import gzip
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from bs4 import UnicodeDammit

from distrl.errors import DistrlError
from distrl.scores.files import other_tools
from distrl.scores.identity import one_spelling
from distrl.scores.wording import one_line
from distrl.stored.numbers import UNCOMPUTED, StoredNumber

_MOST_BYTES = 50_000_000
_MOST_MARKDOWN_BYTES = 500_000  # Parsed, it takes a few hundred times its size.
_MOST_ARRAY_BYTES = 5_000_000  # Of JSON or .npz, whose every number becomes a row.
_LONGEST_LINE = 100_000
_MARKDOWN_RULE = re.compile(rb"^(?=.*-)(?=.*\|)[-|: \t]+\r?$", re.MULTILINE)
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_UNREAD = {
    rb"(?s).{12,64}brain\.Event": "a TensorBoard event file. Download the scalar as CSV from TensorBoard",
    rb"\x80[\x02-\x05]": "a pickle, which could run code. Save its scores as JSON or CSV",
    rb"\x93NUMPY": "one array, which names no game. Save an array a game with numpy.savez",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save the table as .xlsx or CSV",
    rb"PAR1\x15": "a Parquet file. Save the table as CSV",
    rb"%PDF-": "a PDF. Copy the table into a spreadsheet, and save it as CSV",
    rb"(?i)\s*<(!doctype|html)": "HTML. Copy the table into a spreadsheet, and save it as CSV",
    rb"(?s)(?!.*\|[ :]*-).*\\(begin\{tabular|midrule|hline|\\\s*\n)": "LaTeX. Save its cells alone as CSV",
}


class SheetRow(NamedTuple):
    number: int  # As a spreadsheet or an editor counts, from 1.
    cells: list[str]


class Grid(NamedTuple):
    rows: Callable[[], Iterator[SheetRow]]  # Made afresh: kept, they take 25 times the file's size.
    name: str = ""  # Of a sheet or a table. Those with none are one text, split at different separators.
    decimal: str | None = None  # The decimal mark that is usual in this kind of file.
    notes: tuple[str, ...] = ()


def read_grids(path: Path) -> list[Grid]:
    with path.open("rb") as file:  # A pipe has no size to ask for.
        content = file.read(min(path.stat().st_size if path.is_file() else _MOST_BYTES, _MOST_BYTES) + 1)
    try:
        return _grids(path, content)
    except DistrlError:
        raise
    except Exception as error:  # A damaged file raises whatever its ZIP, XML or JSON parser does.
        why = (
            "it holds pickles, which could run code" if "pickle" in str(error) else one_line(str(error))[:100]
        )
        raise DistrlError(f"{path} is not a readable {path.suffix or 'score'} file: {why}") from None


def _grids(path: Path, content: bytes) -> list[Grid]:
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MOST_BYTES + 1)
    _check_size(path, len(content))
    if content.startswith(b"PK\x03\x04"):
        return _archive(path, content)
    if not content.strip(b"\xef\xbb\xbf\xff\xfe"):  # An empty sheet is saved as a byte-order mark.
        raise DistrlError(f"{path} has no score table, because it is empty.")
    for kind in (kind for start, kind in _UNREAD.items() if re.match(start, content[:_LONGEST_LINE])):
        raise DistrlError(f"{path} is {kind}.")
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
    content = one_spelling(text or "").encode(errors="replace")
    if _JSON.match(content):
        _check_size(path, len(content), _MOST_ARRAY_BYTES, "a JSON file")
        if not isinstance(games := json.loads(content, object_pairs_hook=tuple), tuple):
            raise ValueError("it must have the form {game: [a score for each run]}")
        return _converted(other_tools.run_rows(games))
    if max(map(len, _lines(content)), default=0) > _LONGEST_LINE:
        raise DistrlError(f"{path} has a line of over {_LONGEST_LINE:,} characters, so it is no score table")
    if other_tools.MONITOR.match(content):
        note = f"The scores in {path.name} are means of up to 100 training episodes, not evaluations."
        return _converted(other_tools.monitor_rows(content.decode()), note)
    if _MARKDOWN_RULE.search(content) and (tables := _markdown(path, content)):
        return tables
    return [Grid(partial(_separated, content, mark), "", "." if mark == "," else None) for mark in ",;\t|"]


def _converted(rows: other_tools.Rows, *notes: str) -> list[Grid]:
    return [Grid([SheetRow(*row) for row in rows].__iter__, decimal=".", notes=notes)]


def _check_size(path: Path, size: int, most: int = _MOST_BYTES, kind: str = "a score file") -> None:
    if size > most:
        raise DistrlError(f"{path} is over {most / 1e6:g} MB, the most that {kind} may be")


def _lines(content: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _separated(content: bytes, separator: str) -> Iterator[SheetRow]:
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True)
    for number, cells in enumerate(reader, start=1):
        cells = list(map(str.strip, cells))
        if any(cells):
            yield SheetRow(number, cells)


def _markdown(path: Path, content: bytes) -> list[Grid]:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    def text(node: SyntaxTreeNode) -> str:
        if node.type == "html_inline":  # 12<sup>3</sup> and 12<br>3 are not 123.
            return {"<sup": "^", "<sub": "^", "<br": "\n"}.get(node.content.lower().rstrip("/> "), "")
        return "".join(map(text, node.children)) if node.children else node.content

    _check_size(path, len(content), _MOST_MARKDOWN_BYTES, "a Markdown file")
    grids = []
    for table in SyntaxTreeNode(MarkdownIt().enable("table").parse(content.decode())).walk():
        rows = [
            SheetRow(row.map[0] + 1, [text(cell).strip() for cell in row.children])
            for row in (table.walk() if table.type == "table" else ())
            if row.type == "tr" and row.map
        ]
        if rows:
            title = [SheetRow(0, [text(above)]) for above in [table.previous_sibling] if above]
            grids.append(Grid((title + rows).__iter__, f"the table at line {rows[0].number}", "."))
    return grids


def _archive(path: Path, content: bytes) -> list[Grid]:
    parts = {part.filename: part.file_size for part in ZipFile(io.BytesIO(content)).infolist()}
    if all(name.endswith(".npy") for name in parts):
        _check_size(path, sum(parts.values()), _MOST_ARRAY_BYTES, "an unpacked .npz file")
        return _converted(other_tools.array_rows(np.load(io.BytesIO(content), allow_pickle=False)))
    _check_size(path, sum(parts.values()), kind="an unpacked workbook")
    if "[Content_Types].xml" not in parts:
        raise DistrlError(f"{path} is an archive, but not .xlsx or .npz. Unpack it, or save it as CSV.")

    from openpyxl import load_workbook  # Slow to import, and few files need it.

    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which hold no scores.
        values, formulas = (load_workbook(io.BytesIO(content), True, data_only=v) for v in (True, False))
        sheets = sorted(values.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        return [_sheet(path, sheet, formulas[sheet.title]) for sheet in sheets]


def _sheet(path: Path, values: Any, formulas: Any) -> Grid:
    def text(cell: Any, formula: Any) -> str:
        if cell.value is None:  # A formula whose value is empty text has the type "str".
            return UNCOMPUTED * (formula.data_type == "f" and cell.data_type != "str")
        if type(cell.value) not in (int, float):
            return one_spelling(str(cell.value)).strip()
        return f"{cell.value:.6%}" if "%" in cell.number_format else StoredNumber(cell.value)

    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs state too small a size, which would cut the table short.
    rows = []
    for number, cells in enumerate(zip(values.rows, formulas.rows, strict=True), start=1):
        texts = list(map(text, *cells))
        while texts and not texts[-1]:  # Formatting can stretch a row to 16,384 empty cells.
            texts.pop()
        if texts:
            rows.append(SheetRow(number, texts))
    notes = (f"The scores of {path} are from a hidden sheet.",) * (values.sheet_state != "visible")
    return Grid(rows.__iter__, f"sheet {values.title!r}", notes=notes)
