"""Tables for a terminal. The summary and the warnings come last, where they stay on the screen."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from distrl.scores.analysis.board import Board
from distrl.scores.tables.caveats import caveats
from distrl.scores.tables.games import game_tables
from distrl.scores.tables.notes import notes
from distrl.scores.tables.summaries import contrast_tables, ranking_tables, summary_tables, verdict_tables
from distrl.scores.tables.table import ScoreTable
from distrl.scores.wording import one_line

_RULED_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def render_terminal(board: Board) -> str:
    """Unless all is asked for, it gives only what fits a small sweep on one screen."""
    brief = not board.request.full
    tables = (
        [*ranking_tables(board, True), *contrast_tables(board), *verdict_tables(board, True)]
        if brief
        else summary_tables(board)
    )
    console = Console(highlight=False, markup=False, emoji=False)
    with console.capture() as capture:
        for table in game_tables(board, brief) + tables:
            for part in table.split(console.width):
                console.print(one_line(part.title), style="bold", soft_wrap=True)
                console.print(_grid(part, console.width), crop=False)
                console.print(one_line(part.note) + "\n" * bool(part.note), soft_wrap=True)
        for note in notes(board, brief):
            console.print(one_line(note), soft_wrap=True)
        for warning in caveats(board):
            console.print(one_line(str(warning)), style="yellow", soft_wrap=True)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _grid(table: ScoreTable, screen_width: int) -> Table:
    """Only headings give way on a narrow screen, because left to itself rich cuts digits off."""
    rows = [
        [Text(one_line(label)), *(Text(str(c), "bold" * c.best) for c in cells)]
        for label, cells in table.rows
    ]
    headings = [one_line(heading) for heading in table.headings]
    widths = [max(row[i].cell_len for row in rows) for i in range(len(headings))]
    widths = [
        max([width, *map(cell_len, text.split())]) for width, text in zip(widths, headings, strict=True)
    ]
    for i, heading in enumerate(headings):  # A heading stays on one line while there is room.
        spare = max(screen_width - sum(widths) - 2 * len(widths), 0)
        widths[i] = max(widths[i], min(cell_len(heading), widths[i] + spare))
    total = sum(widths) + 2 * (len(widths) - 1)
    grid = Table(box=_RULED_HEADER, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), width=total)
    for i, (heading, width) in enumerate(zip(headings, widths, strict=True)):
        grid.add_column(Text(heading), justify="right" if i else "left", width=width, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
