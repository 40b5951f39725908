"""What the figures share: one colour an agent, fonts, and the legend."""

import textwrap
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column
from distrl.scores.wording import one_line

WIDTH_INCHES = 10.0
GREY = "#777777"

# For colour-blind readers: Okabe and Ito's palette, less the yellow that vanishes on white, and Paul Tol's.
_PALETTES = (
    ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"),
    ("#332288", "#cc6677", "#117733", "#88ccee", "#882255", "#44aa99", "#999933", "#aa4499", "#ddcc77"),
)

RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "text.usetex": False,
}


class Style(NamedTuple):
    colour: str
    line: Literal["-", "--"]


Styles = dict[Column, Style]


class Plot(NamedTuple):
    name: str  # Of its files.
    title: str
    caption: str
    figure: Figure


def assign_styles(board: Board) -> Styles:
    """What stands beside an agent for reference takes that agent's colour, dashed."""
    columns = board.columns + board.references + board.landmarks
    leaders = [column for column in board.columns if column.origin.kind != "shipped"] or board.columns
    leader_of: dict[Column, Column] = {column: column for column in leaders}
    unshadowed = {column.agent: column for column in reversed(leaders)}
    for column in columns:
        if column not in leader_of:
            leader_of[column] = unshadowed.pop(column.agent, column)
    # By name, not by rank, so that an agent keeps its colour from one report of a study to the next.
    owners = sorted(set(leader_of.values()), key=lambda column: (column not in leaders, column.name))
    colours = dict(zip(owners, _colours(len(owners)), strict=True))
    return {
        column: Style(colours[leader_of[column]], "-" if column in leaders else "--") for column in columns
    }


def label(column: Column, width: int = 45) -> str:
    return textwrap.fill(one_line(column.name), width)


def new_figure(height: float, width: float = WIDTH_INCHES) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def add_legend(figure: Figure, columns: list[Column], styles: Styles) -> None:
    """Below the panels. The figure grows to hold it."""
    labels = [label(column) for column in columns]
    longest = max(len(line) for text in labels for line in text.splitlines() or [""])
    across = max(1, min(len(labels), int(figure.get_figwidth() / (0.7 + 0.075 * longest))))
    lines = -(-len(labels) // across) * max(text.count("\n") + 1 for text in labels)
    figure.set_figheight(figure.get_figheight() + 0.2 * lines)
    handles = [
        Line2D([], [], color=styles[column].colour, linestyle=styles[column].line) for column in columns
    ]
    figure.legend(handles, labels, loc="outside lower center", ncols=across)


def _colours(count: int) -> list[str]:
    for palette in _PALETTES:
        if count <= len(palette):
            return list(palette[:count])
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.9, count))]
