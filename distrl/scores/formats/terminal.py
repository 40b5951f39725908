"""Tables for a terminal. The summary and the warnings come last, where they stay on the screen."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from distrl.scores.analysis.board import Board
from distrl.scores.tables.games import game_tables
from distrl.scores.tables.notes import notes, warning_lines
from distrl.scores.tables.summaries import (
    pair_tables,
    placement_tables,
    ranking_tables,
    summary_tables,
)
from distrl.scores.tables.table import ScoreTable
from distrl.scores.wording import one_line

_RULED_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def render_terminal(board: Board, full: bool = False) -> str:
    """Unless `full`, only what fits a small sweep on one screen."""
    tables = game_tables(board, brief=not full)
    if full:
        tables += summary_tables(board)
    else:
        tables += ranking_tables(board, brief=True)
        tables += placement_tables(board)
        tables += [table.without_constants("Frames") for table in pair_tables(board, brief=True)]
    console = Console(highlight=False, markup=False, emoji=False)
    screen_width = console.width
    with console.capture() as capture:
        for table in tables:
            for part in table.split(screen_width, _longest_word):
                console.print(one_line(part.title), style="bold", soft_wrap=True)
                console.print(_grid(part, screen_width), crop=False)
                console.print()
        for note in notes(board, brief=not full):
            console.print(one_line(note), soft_wrap=True)
        for warning in warning_lines(board):
            console.print(one_line(warning), style="yellow", soft_wrap=True)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _longest_word(heading: str) -> int:
    """A heading wraps at its spaces."""
    return max(map(len, one_line(heading).split()), default=0)


def _grid(table: ScoreTable, screen_width: int) -> rich.table.Table:
    """Widths are fixed, because left to itself rich cuts digits off to fit a narrow screen."""
    rows = [
        [Text(one_line(label)), *(Text(str(cell), "bold" * cell.best) for cell in cells)]
        for label, cells in table.rows
    ]
    headings = [Text(one_line(heading)) for heading in table.headings]
    widths = [
        max(_longest_word(heading.plain), *(row[i].cell_len for row in rows))
        for i, heading in enumerate(headings)
    ]
    for i, heading in enumerate(headings):  # A heading stays on one line, or two, while there is room.
        spare = screen_width - sum(widths) - 2 * len(widths)
        wishes = (heading.cell_len, (heading.cell_len + widths[i]) // 2)
        widths[i] = next((wish for wish in wishes if 0 <= wish - widths[i] <= spare), widths[i])
    total = sum(widths) + 2 * (len(widths) - 1)
    grid = rich.table.Table(
        box=_RULED_HEADER, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), width=total
    )
    for i, (heading, width) in enumerate(zip(headings, widths, strict=True)):
        grid.add_column(heading, justify="right" if i else "left", width=width, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
