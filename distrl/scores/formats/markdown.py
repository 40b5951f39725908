"""GitHub-flavoured Markdown, with the best scores in bold."""

import html
import re

from distrl.scores.analysis.board import Board
from distrl.scores.tables.caveats import caveats
from distrl.scores.tables.games import game_tables
from distrl.scores.tables.notes import notes
from distrl.scores.tables.summaries import summary_tables
from distrl.scores.tables.table import Cell, ScoreTable
from distrl.scores.wording import one_line

# An underscore inside a word is no markup, so er_dqn stays readable in the source.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]")


def render_markdown(board: Board) -> str:
    blocks = [f"> {_escape(str(each))}" for each in caveats(board)]
    blocks += map(_table, summary_tables(board))
    blocks.append("\n".join(f"- {_escape(note)}" for note in notes(board)))
    blocks += map(_table, game_tables(board))
    return "\n\n".join(blocks) + "\n"


def _table(table: ScoreTable) -> str:
    rows = [[_escape(heading) for heading in table.headings], ["---", *["---:"] * (len(table.headings) - 1)]]
    rows += [[_escape(label), *map(_cell, cells)] for label, cells in table.rows]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [f"## {_escape(table.title)}", grid, _escape(table.note)]))


def _cell(cell: Cell) -> str:
    text = _escape(cell.text) if cell.value is None and cell != Cell() else cell.text
    return f"{f'**{text}**' if cell.best else text} {cell.interval}".rstrip()


def _escape(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)
