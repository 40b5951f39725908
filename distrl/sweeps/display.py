"""Text for the terminal."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def printable(text: str) -> str:
    """Escapes the control characters in `text`, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """Lays out a table without folding any row. The columns after `text_columns` are aligned right."""
    columns = [
        Column(heading, justify="left" if index < text_columns else "right")
        for index, heading in enumerate(headings)
    ]
    grid = Table(*columns, box=None, pad_edge=False)
    # The grid has one row of many-line cells, because rich lays out thousands of cells too slowly.
    grid.add_row(*(Text("\n".join(map(printable, cells))) for cells in zip(*rows, strict=True)))
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None).print(grid)
    return text.getvalue().rstrip("\n")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours:02}h"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s"


def shown_hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.1f}" if hours >= 1 else f"{hours:.2g}"
