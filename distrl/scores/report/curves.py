"""Figures of evaluation scores against training frames."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import MEASURES
from distrl.scores.columns import KINDS, Column
from distrl.scores.grouping import grouped
from distrl.scores.report.plot import INTERVALS, SMALLEST_POINTS, WIDTH_INCHES, Plot
from distrl.scores.report.series import evaluations, over_games, over_seeds
from distrl.scores.tables.caveats import whose
from distrl.scores.wording import frame_count

_GRID_COLUMNS = 6
_MOST_BANDS = 5  # Of a user's seeds in one panel. More would hide the lines. An ablation always has them.
_SHORT = EngFormatter(sep="")  # 3M, 20k


def learning_curves(board: Board, smoothing: int = 1) -> Iterator[Plot]:
    remark = "Each point is that moment's evaluation, not the best so far."
    plot, baselines = Plot(board, "learning_curves", "IQM against frames", remark), board.request.baselines
    games, end = _extent(plot, smoothing)
    parts = {column: column.only(baselines.human).runs for column in plot.columns if column.has_curves}
    tables = {column: evaluations(runs, end, smoothing) for column, runs in parts.items() if runs}
    curves = {column: over_games(table, baselines) for column, table in tables.items() if not table.empty}
    if not games or all(len(measures["iqm"]) < 2 for measures in curves.values()):
        return
    seeds = (len(each) for column in curves for each in column.scores.values())
    plot.remark("It covers the seeds that got there.", max(seeds) > 1)
    if bare := whose(column for column in plot.columns if column not in curves):
        plot.remark(f"There is no curve of {bare}, for want of evaluations on games with baselines.")
    layout: Any = [["iqm"]]
    if len(Column.pooled(curves).scores) > 1:
        layout = [["iqm"] * 3 + [other] for other in ("median", "mean")]
        plot.figure.set_figheight(2.7)
        plot.remark("A curve covers its own games, and ends with the least advanced.")
    for measure, axes in plot.figure.subplot_mosaic(layout).items():
        for column, measures in curves.items():
            is_small = measure != "iqm"
            _draw(
                plot, axes, column, measures[measure], is_small, INTERVALS * (not is_small), measure=measure
            )
        axes.set(title=MEASURES[measure], xlabel="Training frames" * (measure != "median"))
        _label_axes(axes, axes.dataLim.x1, measure != "iqm")
    plot.figure.axes[0].set_ylabel("Human-normalised score (%)")
    yield plot.with_legend()


def training_curves(board: Board, smoothing: int = 1) -> Iterator[Plot]:
    """Like Rowland et al.'s Figure 10, it has a panel a game."""
    plot = Plot(board, "training_curves", "Curves by game", "Each curve is an agent's evaluation score.")
    games, end = _extent(plot, smoothing)
    if games:
        yield by_game(
            plot, {column: column for column in plot.columns}, games, end, smoothing, "Evaluation score"
        )


def by_game(
    plot: Plot, parts: dict[Column, Column], games: list[str], end: int, smoothing: int, measure: str
) -> Plot:
    """`parts` has the runs whose curves are drawn for each column."""
    board = plot.board
    across = min(_GRID_COLUMNS, len(games), max(3, math.ceil(math.sqrt(len(games)))))
    down, is_small = math.ceil(len(games) / across), across > 3
    plot.figure.set_figheight(0.4 + down * min(2.1, 0.72 * WIDTH_INCHES / across, 6 / down))
    is_crowded = sum(column.has_curves and not column.in_sweep for column in board.columns) > _MOST_BANDS
    for position, game in enumerate(games, start=1):
        axes = plot.figure.add_subplot(down, across, position)
        columns = [column for column in parts if game in parts[column].scores]
        curves = {
            c: over_seeds(evaluations(parts[c].only([game]).runs, end, smoothing))
            for c in columns
            if c.has_curves
        }
        for column, points in curves.items():
            seeds = "Seeds" if column in board.columns else "A reference's seeds"
            is_hidden = is_crowded and column in board.columns
            spread = "only the data has their range" if is_hidden else "the shading spans them"
            plot.remark(f"{seeds} are averaged, and {spread}.", points.low.notna().any())
            _draw(plot, axes, column, points, is_small, None if is_hidden else "", game=game)
        _limit_outliers(plot, axes, pd.concat(curves.values()))
        _draw_levels(plot, axes, game, [column for column in columns if column not in curves], across)
        _label_axes(axes, end, is_small)
        axes.set_title(board.request.spell(game), size=SMALLEST_POINTS if is_small else 9, pad=2)
        axes.set_xlabel(("Frames" if is_small else "Training frames") * (position > across * (down - 1)))
        axes.tick_params(labelbottom=position + across > len(games))
    plot.figure.supylabel(measure)
    return plot.with_legend()


def _extent(plot: Plot, smoothing: int) -> tuple[list[str], int]:
    """It gives the games and frames of the user's runs, or else files, unless none has two evaluations."""
    kinds = grouped(plot.columns, lambda c: c.has_curves and c in plot.board.columns and c.origin.kind)
    leading = next((Column.pooled(kinds[kind]) for kind in KINDS if kind in kinds), Column.pooled([]))
    end = max((run.frames or 0 for run in leading.runs), default=0)
    is_cut = any(run.curve and (run.frames or 0) > end for run in Column.pooled(plot.board.columns).runs)
    plot.remark(f"Longer curves are cut at {frame_count(end)} frames.", is_cut)
    plot.remark(f"Each point is the mean of the last {smoothing} evaluations.", smoothing > 1)
    return list(leading.scores) * any(run.curve and len(run.curve.frames) > 1 for run in leading.runs), end


def _draw(
    plot: Plot, axes: Axes, column: Column, points: pd.DataFrame, small: bool, band: str | None, **of: str
) -> None:
    if len(points):
        thin = {"linewidth": 0.6, "markersize": 2.5 * (len(points) == 1)} if small else {}
        plot.curve(axes, column, column.label, points.value, **thin)
        if band is not None:
            plot.band(axes, column, points, band)
        plot.add_data(points.rename_axis("frames").reset_index(), agent=column.name, **of)


def _limit_outliers(plot: Plot, axes: Axes, points: pd.DataFrame) -> None:
    """One wild evaluation must not flatten the lines. A lone point has no line to flatten."""
    low, high = np.nanquantile(points.to_numpy(float), [0.01, 0.99]) if len(points) else (0, 0)
    bottom, top = axes.get_ylim()
    if points.index.nunique() > 1 and high > low:
        limits = axes.set_ylim(max(bottom, 2 * low - high), min(top, 2 * high - low))
        plot.remark("A few wild evaluations lie beyond the axes.", limits != (bottom, top))


def _draw_levels(plot: Plot, axes: Axes, game: str, columns: list[Column], across: int) -> None:
    """A score with no curve is a line. If it is off the axis it is a mark, with its value where that fits."""
    low, high = axes.get_ylim()
    room, levels = 0.12 * math.sqrt(across) * (high - low), [column.means[game] for column in columns]
    axes.set_ylim(low - room * (min([low, *levels]) < low), high + room * (max([high, *levels]) > high))
    pitch = min(0.095 * across, 0.96 / max(len(columns), 1))  # Of the marks, as a share of the width.
    for i, column in enumerate(columns):
        level, style = column.means[game], plot.styles[column]
        plot.add_data(pd.DataFrame({"value": [level]}), agent=column.name, game=game)
        if low <= level <= high + room / 2:
            line = plot.legend[column.label_at_frames] = style.line(linewidth=0.7, markevery=[0])
            axes.plot([0.03, 1], [level, level], **line, transform=axes.get_yaxis_transform())
            plot.remark("A level line is a score with no curve.")
            continue
        line = plot.legend.setdefault(column.label_at_frames, style.line(linestyle=""))
        point = (0.016 * across + i * pitch, abs((level > high) - 0.03 * math.sqrt(across)))
        axes.plot(*point, **line, transform=axes.transAxes)
        text = (_SHORT(float(f"{level:.3g}")) + "↓↑"[int(level > high)]) * (pitch == 0.095 * across)
        axes.annotate(
            text, point, (3, 0), "axes fraction", "offset points", va="center", size=SMALLEST_POINTS
        )
        plot.remark("A mark at the top or bottom edge is a score with no curve, which lies beyond that edge.")


def _label_axes(axes: Axes, end: float, is_small: bool) -> None:
    axes.set_xlim(0, 1.04 * max(end, 1))
    for axis, reach in ((axes.xaxis, end), (axes.yaxis, max(map(abs, axes.get_ylim())))):
        axis.set_major_locator(MaxNLocator(3 if is_small else 5, steps=[1, 2, 5, 10]))
        if reach >= 1000:
            axis.set_major_formatter(EngFormatter(sep=""))
    if is_small:
        axes.set_xticks([0, end], ["0", frame_count(end)])
        axes.tick_params(labelsize=SMALLEST_POINTS, pad=1)
