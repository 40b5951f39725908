"""A board as text, in each format that `distrl scores` offers."""

from collections.abc import Callable

from distrl.scores.analysis.board import Board
from distrl.scores.formats.csv_rows import render_csv
from distrl.scores.formats.json_object import render_json
from distrl.scores.formats.latex import render_latex, render_latex_table
from distrl.scores.formats.markdown import render_markdown
from distrl.scores.formats.terminal import render_terminal

FORMATS: dict[str, Callable[[Board], str]] = {
    "text": render_terminal,
    "md": render_markdown,
    "csv": render_csv,
    "tex": render_latex,
    "tex-table": render_latex_table,
    "json": render_json,
}
