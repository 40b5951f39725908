"""A figure in the making, whose legend, caption and data grow with what is drawn and nothing else."""

import re
import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import NO_INTERVAL
from distrl.scores.columns import Column
from distrl.scores.report.style import assign_styles
from distrl.scores.wording import one_line

WIDTH_INCHES = 5.5  # The narrowest of the usual text widths, so that a paper can only enlarge the text.
SMALLEST_POINTS = 7
GUIDE: dict[str, Any] = {"color": "#777777", "linewidth": 0.6}  # For a line that is no agent's.
INTERVALS = "The shading is a 95% interval."
_MOST_COLUMNS = 30
_INCHES_A_LETTER = 0.051


class Plot:
    def __init__(self, board: Board, name: str, title: str, *remarks: str) -> None:
        """`name` is that of its files. It has no `title` where it continues the one before."""
        self.board, self.name, self.title, self.remarks = board, name, title, list(remarks)
        self.styles, self.figure = assign_styles(board), Figure(figsize=(WIDTH_INCHES, 2.2))
        self.figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02, wspace=0.02, hspace=0.02)
        self.legend: dict[str, dict[str, Any]] = {}  # A label -> its line.
        self.tables: list[pd.DataFrame] = []
        own = board.columns[:_MOST_COLUMNS]  # More cannot be told apart.
        self.columns = [*own, *dict.fromkeys(each.theirs for each in board.matchups if each.ours in own)]
        self.remark(f"It draws the first {len(own)} of {len(board.columns)} columns.", own != board.columns)

    @property
    def caption(self) -> str:
        return " ".join(filter(None, dict.fromkeys(self.remarks)))

    @property
    def data(self) -> pd.DataFrame:
        return pd.concat(self.tables or [pd.DataFrame()])

    def remark(self, text: str, applies: object = True) -> None:
        if applies:
            self.remarks.append(text)

    def add_data(self, points: pd.DataFrame, **whose: object) -> None:
        self.tables.append(points.assign(**whose)[[*whose, *points]].astype(object))

    def curve(self, axes: Axes, column: Column, label: str, points: pd.Series, **line: Any) -> None:
        """Each column's markers start elsewhere, so as not to overlap. A reference lies behind the rest."""
        style, step = self.styles[column], max(1, len(points) // 6)
        self.legend[label] = style.line()
        markers = (self.columns.index(column) * 7 % step, step)
        axes.plot(points, **style.line(markevery=markers, zorder=2 + style.is_filled, **line))

    def band(self, axes: Axes, column: Column, points: pd.DataFrame, meaning: str, **options: Any) -> None:
        if points.low.notna().any():  # The band of a lone point is only its outline.
            options |= {"color": self.styles[column].colour, "alpha": 0.13, "lw": 5 * (len(points) == 1)}
            axes.fill_between(points.index, points.low, points.high, **options)
            self.remark(meaning)
        self.remark(NO_INTERVAL, meaning == INTERVALS and points.low.isna().all())

    def rows(self, labels: list[str], panels: int, width: int) -> list[Axes]:
        """It makes panels side by side, which share a row for each label."""
        labels = [self.wrapped(label, width) for label in labels]
        rows_inches = len(labels) * (0.07 + 0.13 * _most_lines(labels))
        self.figure.set_figheight(0.6 + max(rows_inches, 0.4))  # A title of two lines would flatten one row.
        for axes in self.figure.subplots(1, panels, sharey=True, squeeze=False).flat:
            axes.set_yticks(range(len(labels)), labels, linespacing=1)
            axes.set_ylim(len(labels) - 0.5, -0.5)
            axes.tick_params(axis="y", length=0)
        return self.figure.axes

    def with_legend(self) -> "Plot":
        """The figure grows to hold it, below the panels."""
        if labels := [self.wrapped(label, 60) for label in self.legend]:
            longest = max(len(line) for text in labels for line in text.split("\n"))
            across = max(1, min(len(labels), int(WIDTH_INCHES / (0.5 + _INCHES_A_LETTER * longest))))
            lines = -(-len(labels) // across) * _most_lines(labels)
            self.figure.set_figheight(self.figure.get_figheight() + 0.1 + 0.145 * lines)
            handles = [Line2D([], [], **line) for line in self.legend.values()]
            self.figure.legend(handles, labels, loc="outside lower center", ncols=across)
        return self

    def wrapped(self, text: str, width: int) -> str:
        """A dollar sign stays one unless it is in the maths of `--rename`, which no line may end within."""
        parts = self.board.request.choice.split_maths(one_line(text))
        formulas = iter([self._drawable(part) for part, is_maths in parts if is_maths])
        # While the text is wrapped, control codes stand in for each formula, at about its drawn width.
        text = "".join("\0".ljust(len(part) // 2, "\1") if is_maths else part for part, is_maths in parts)
        text = textwrap.fill(text, width, max_lines=4, placeholder="…").replace("$", r"\$").replace("\1", "")
        return re.sub("\0", lambda _: next(formulas), text)

    def _drawable(self, maths: str) -> str:
        """Matplotlib knows only a part of LaTeX, and has only the longer names of ≤ and ≥."""
        try:
            MathTextParser("path").parse(respelt := re.sub(r"\\[lg]e(?![a-zA-Z])", r"\g<0>q", maths))
        except ValueError:
            self.remark(f"Matplotlib cannot draw {maths}, so it appears as it was typed.")
            return maths.replace("$", r"\$")
        return respelt


def _most_lines(labels: list[str]) -> int:
    return max(text.count("\n") + 1 for text in labels)
