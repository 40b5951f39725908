"""What the figures share: their size, their fonts and the legend."""

import textwrap
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column
from distrl.scores.report.style import Styles
from distrl.scores.wording import one_line

WIDTH_INCHES = 5.5  # The narrowest of the usual text widths, so that a paper can only enlarge the text.
SMALLEST_POINTS = 7
GREY = "#777777"
BAND_OPACITY = 0.15
_MOST_COLUMNS = 30
_INCHES_A_LETTER = 0.051

RC_PARAMS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # Both come with Matplotlib. The first matches Times.
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 12),
    "figure.labelsize": 8,
    "grid.color": "#ececec",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    **{f"{axis}tick.major.{part}": 2 for axis in "xy" for part in ("size", "pad")},
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "text.usetex": False,
}


class Plot(NamedTuple):
    name: str  # Of its files.
    title: str  # Empty where it continues the one before.
    caption: str
    figure: Figure
    data: list[dict[str, Any]]  # What is drawn, as the rows of a CSV file.


def drawn_columns(board: Board) -> list[Column]:
    """As many as can be told apart, and their references."""
    columns = board.columns[:_MOST_COLUMNS]
    references = (each.theirs.column for each in board.matchups if each.ours.column in columns)
    return [*columns, *dict.fromkeys(references)]


def remark_on_undrawn(board: Board) -> str:
    total = len(board.columns)
    return f" These are the first {_MOST_COLUMNS} of {total} columns." * (total > _MOST_COLUMNS)


def label(column: Column, width: int = 60) -> str:
    return textwrap.fill(one_line(column.label), width, max_lines=4, placeholder="…")


def new_figure(height: float) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, height))
    figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02, wspace=0.02, hspace=0.02)
    return figure


def add_legend(
    figure: Figure, columns: list[Column], styles: Styles, banded: tuple[Column, ...] = ()
) -> None:
    """Below the panels. The figure grows to hold it."""
    labels = [label(column) for column in columns]
    longest = max(len(line) for text in labels for line in text.splitlines() or [""])
    across = max(1, min(len(labels), int(WIDTH_INCHES / (0.5 + _INCHES_A_LETTER * longest))))
    lines = -(-len(labels) // across) * max(text.count("\n") + 1 for text in labels)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.145 * lines)
    handles: list[Any] = [Line2D([], [], **styles[column].line()) for column in columns]
    for i, column in enumerate(columns):
        if column in banded:
            handles[i] = (Patch(color=styles[column].colour, alpha=BAND_OPACITY, linewidth=0), handles[i])
    figure.legend(handles, labels, loc="outside lower center", ncols=across)
