"""Figures of the final scores: aggregates and performance profiles."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import aggregates_of, only_games
from distrl.scores.analysis.statistics import HUMAN, performance_profile
from distrl.scores.columns import Column
from distrl.scores.report.figure import (
    GREY,
    Plot,
    add_legend,
    drawn_columns,
    label,
    new_figure,
    remark_on_undrawn,
)
from distrl.scores.report.style import Styles
from distrl.scores.tables.summaries import MEASURE_LABELS
from distrl.scores.wording import count


def aggregates(board: Board, styles: Styles) -> Iterator[Plot]:
    rows = {
        column: board.aggregates.get(column) or aggregates_of(part, board.baselines)
        for column, part in _normalised(board).items()
    }
    if not rows:
        return
    differ = len({found.games for found in rows.values()}) > 1
    labels = [label(c, 34) + f", {count(found.games, 'game')}" * differ for c, found in rows.items()]
    figure = new_figure(0.55 + len(rows) * (0.04 + 0.115 * max(text.count("\n") + 1 for text in labels)))
    panels, data = figure.subplots(1, len(MEASURE_LABELS), sharey=True), []
    for axes, (measure, title) in zip(panels, MEASURE_LABELS.items(), strict=True):
        for y, (column, found) in enumerate(rows.items()):
            (value, interval), style = found.estimates[measure], styles[column]
            if interval:
                axes.plot(
                    interval, [y, y], color=style.colour, linewidth=7, alpha=0.35, solid_capstyle="butt"
                )
            axes.plot(value, y, **style.line())
            ends = dict(zip(("low", "high"), interval or (None, None), strict=True))
            data.append(
                {"agent": column.name, "games": found.games, "measure": measure, "value": value, **ends}
            )
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", length=0)
        axes.margins(x=0.12)
    panels[0].set_yticks(range(len(rows)), labels)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.supxlabel("Human-normalised score (%)")
    caption = "Bars are 95% bootstrap intervals, where there are several seeds. A lower gap is better."
    yield Plot("aggregates", "Aggregates", caption + _remarks(board), figure, data)


def profiles(board: Board, styles: Styles) -> Iterator[Plot]:
    parts = _normalised(board)
    widest = max((len(part.scores) for part in parts.values()), default=0)
    scores = {
        column: list(board.baselines.percents(part).values())
        for column, part in parts.items()
        if 2 * len(part.scores) >= widest
    }
    if not scores:
        return
    runs = np.concatenate([seeds for games in scores.values() for seeds in games])
    # A few games reach thousands of percent, and would squeeze the rest against the axis.
    left, right = max(min(runs.min(), 0), -HUMAN), min(max(1.1 * runs.max(), 1), 8 * HUMAN)
    thresholds = np.linspace(left - 0.02 * (right - left), right, 161)
    figure, data = new_figure(2.2), []
    axes = figure.subplots()
    for position, (column, games) in enumerate(scores.items()):
        share, bounds = performance_profile(games, thresholds)
        line = styles[column].line(markevery=(position * 7 % 32, 32), drawstyle="steps-post")
        axes.plot(thresholds, share, **line)
        if bounds is not None:
            axes.fill_between(
                thresholds, bounds[0], bounds[1], color=line["color"], alpha=0.1, lw=0, step="post"
            )
        lows, highs = [[None] * len(share)] * 2 if bounds is None else bounds
        for point in zip(thresholds, share, lows, highs, strict=True):
            data.append(
                {"agent": column.name, **dict(zip(("threshold", "share", "low", "high"), point, strict=True))}
            )
    axes.axvline(HUMAN, color=GREY, linewidth=0.6)
    axes.set(xlabel="Human-normalised score τ (%)", ylabel="Share of runs above τ")
    axes.set(xlim=(thresholds[0], thresholds[-1]), ylim=(-0.02, 1.02))
    add_legend(figure, list(scores), styles)
    caption = "Higher is better. The human score is 100%. Any bands are 95% bootstrap intervals."
    caption += " Columns with under half of the games are left out." * (len(scores) < len(parts))
    yield Plot("profiles", "Profiles", caption + _remarks(board), figure, data)


def _normalised(board: Board) -> dict[Column, Column]:
    """Each column's games that have baselines. A reference counts only those that the others have."""
    games = [game for game in board.games if game in board.baselines]
    return {column: part for column in drawn_columns(board) if (part := only_games(column, games)).runs}


def _remarks(board: Board) -> str:
    remark = " References are hollow, and cover only the games scored here." * bool(board.references)
    return remark + remark_on_undrawn(board)
