"""Figures of evaluation scores against training frames."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column
from distrl.scores.names import game_title
from distrl.scores.report.figure import (
    BAND_OPACITY,
    SMALLEST_POINTS,
    WIDTH_INCHES,
    Plot,
    add_legend,
    drawn_columns,
    new_figure,
    remark_on_undrawn,
)
from distrl.scores.report.series import CurveView, Series, aggregate_series, game_series
from distrl.scores.report.style import Style, Styles
from distrl.scores.tables.summaries import MEASURE_LABELS
from distrl.scores.wording import frame_count, listing

_GRID_COLUMNS = 6
_MARKERS_A_CURVE = 6
_MOST_BANDS = 5  # Of a user's seeds in one panel. More would hide the lines.
_NEAR = 0.5  # A level this far from the curves, as a share of their range, is still drawn in place.


def learning_curves(board: Board, styles: Styles, smoothing: int = 1) -> Iterator[Plot]:
    view = _view(board, smoothing)
    columns = [column for column in drawn_columns(board) if column.has_curves]
    drawn = {c: found for c in columns if (found := aggregate_series(c, view, board.baselines))}
    if not drawn:
        return
    is_one_game = len({game for column in drawn for game in column.scores}) == 1
    layout: Any = [["iqm"]] if is_one_game else [["iqm"] * 3 + [other] for other in ("median", "mean")]
    figure, data = new_figure(2.2 if is_one_game else 2.7), []
    opacity = BAND_OPACITY / (1 + (len(drawn) > _MOST_BANDS))
    for measure, axes in figure.subplot_mosaic(layout).items():
        for position, (column, series) in enumerate(drawn.items()):
            _draw_series(axes, series[measure], styles[column], position, opacity)
            data += _rows(series[measure], agent=column.name, measure=measure)
        axes.set_title(MEASURE_LABELS[measure])
        axes.yaxis.set_major_locator(MaxNLocator(6 if measure == "iqm" else 4, steps=[1, 2, 5, 10]))
        _label_frames(axes, axes.dataLim.x1)
        if measure != "median":
            axes.set_xlabel("Training frames")
    figure.axes[0].set_ylabel("Human-normalised score (%)")
    add_legend(figure, list(drawn), styles)
    caption = (
        "Each point is that moment's evaluation, not the best so far, over the seeds that got there. "
        "Bands are 95% bootstrap intervals. A curve covers its own games, and ends with the least advanced."
    )
    yield Plot("learning_curves", "IQM against frames", caption + _remarks(board, view), figure, data)


def training_curves(board: Board, styles: Styles, smoothing: int = 1) -> Iterator[Plot]:
    """Rowland et al.'s Figure 10: a panel a game."""
    view = _view(board, smoothing)
    games = sorted({game for column in _leading(board) for game in column.scores})
    if not games:
        return
    columns = [c for c in drawn_columns(board) + board.landmarks if not c.scores.keys().isdisjoint(games)]
    across = min(_GRID_COLUMNS, len(games), max(3, math.ceil(math.sqrt(len(games)))))
    down = math.ceil(len(games) / across)
    own = [column for column in columns if column.has_curves and column in board.columns]
    references = [column for column in columns if column.has_curves and column not in own]
    banded = references + own * (len(own) <= _MOST_BANDS)
    figure, data = new_figure(0.4 + down * min(2.1, 0.72 * WIDTH_INCHES / across, 6 / down)), []
    for position, game in enumerate(games, start=1):
        axes = figure.add_subplot(down, across, position)
        data += _draw_game(axes, game, [c for c in columns if game in c.scores], styles, view, banded)
        is_small = _is_small(axes)
        axes.set_title(game_title(game), size=SMALLEST_POINTS if is_small else 9, pad=2)
        axes.yaxis.set_major_locator(MaxNLocator(3 if is_small else 5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda score, _: _short_score(score)))
        _label_frames(axes, view.last_frames)
        is_lowest = position + across > len(games)
        axes.tick_params(labelsize=SMALLEST_POINTS if is_small else 8, pad=1, labelbottom=is_lowest)
        if position > across * (down - 1):
            axes.set_xlabel("Frames" if is_small else "Training frames")
    (figure.supylabel if down > 1 else figure.axes[0].set_ylabel)("Evaluation score")
    drawn = {row["agent"] for row in data}
    add_legend(figure, [column for column in columns if column.name in drawn], styles, tuple(references))
    whose = "Bands" if len(own) <= _MOST_BANDS else "The references' bands"
    caption = f"Lines are means over seeds. {whose} run from the lowest seed to the highest."
    if not all(column.has_curves for column in columns):
        caption += " A score with no curve is a level line or, if it is far off, a mark at the edge."
        budgets = sorted({column.frames for column in columns if column.frames and not column.has_curves})
        caption += f" Those that state their frames had {listing(map(frame_count, budgets))}." * bool(budgets)
    yield Plot("training_curves", "Curves by game", caption + _remarks(board, view), figure, data)


def _leading(board: Board) -> list[Column]:
    """The curves that the axes are fitted to: the user's runs, or else their files'."""
    curved = [column for column in drawn_columns(board) if column.has_curves and column in board.columns]
    by_kind = ([column for column in curved if column.origin.kind == kind] for kind in ("runs", "file"))
    return next(filter(None, by_kind), curved)


def _view(board: Board, smoothing: int) -> CurveView:
    ends = [run.curve.frames[-1] for column in _leading(board) for run in column.runs if run.curve]
    return CurveView(max(ends, default=0), smoothing)


def _remarks(board: Board, view: CurveView) -> str:
    is_cut = any(
        c.has_curves and (run.frames or 0) > view.last_frames for c in board.columns for run in c.runs
    )
    return (
        f" Longer curves are cut at {frame_count(view.last_frames)} frames." * is_cut
        + f" Each point is the mean of the last {view.smoothing} evaluations." * (view.smoothing > 1)
        + remark_on_undrawn(board)
    )


def _draw_game(
    axes: Axes, game: str, columns: list[Column], styles: Styles, view: CurveView, banded: list[Column]
) -> list[dict[str, Any]]:
    data = []
    for position, column in enumerate(column for column in columns if column.has_curves):
        if series := game_series(column.runs_by_game[game], view):
            data += _rows(series, agent=column.name, game=game)
            _draw_series(axes, series, styles[column], position, BAND_OPACITY * (column in banded))
    # One wild evaluation must not flatten the lines. A lone point has no line to flatten.
    if len({row["frames"] for row in data}) > 1:
        low, high = np.percentile([row["value"] for row in data], [0.5, 99.5])
        bottom, top = axes.get_ylim()
        if high > low:
            axes.set_ylim(max(bottom, 2 * low - high), min(top, 2 * high - low))
    levels = {column: column.means[game] for column in columns if not column.has_curves}
    _draw_levels(axes, levels, styles)
    return data + [{"agent": column.name, "game": game, "value": level} for column, level in levels.items()]


def _share_of_width(axes: Axes) -> float:
    spec = axes.get_subplotspec()
    assert spec
    return len(spec.colspan) / spec.get_gridspec().ncols


def _is_small(axes: Axes) -> bool:
    return _share_of_width(axes) < 0.3


def _draw_series(axes: Axes, series: Series, style: Style, position: int, opacity: float) -> None:
    """A reference lies behind the rest. Each position's markers start elsewhere, so as not to overlap."""
    step = max(1, len(series.frames) // _MARKERS_A_CURVE)
    is_lone = len(series.frames) == 1
    line = style.line(markevery=(position * 3 % step, step), zorder=2 + style.is_filled)
    if _is_small(axes):
        line.update(linewidth=0.6, markersize=2.5 * is_lone)
    axes.plot(series.frames, series.values, **line)
    if series.bounds is None or not opacity:
        return
    if is_lone:  # One point makes no band.
        width = (5 if _is_small(axes) else 12) / (1 + style.is_filled)
        axes.vlines(series.frames, *series.bounds, color=style.colour, alpha=0.25, linewidth=width, zorder=1)
    else:
        axes.fill_between(series.frames, *series.bounds, color=style.colour, alpha=opacity, linewidth=0)


def _draw_levels(axes: Axes, levels: dict[Column, float], styles: Styles) -> None:
    low, high = bottom, top = axes.get_ylim()
    reach = _NEAR * (high - low)
    far: dict[bool, list[tuple[float, Style]]] = {False: [], True: []}  # By whether they are above.
    for column, level in sorted(levels.items(), key=lambda item: item[1]):
        if low - reach <= level <= high + reach:
            line = styles[column].line(linewidth=0.7, markevery=[0], markersize=3 * (not _is_small(axes)))
            axes.plot([0.03, 1], [level, level], **line, transform=axes.get_yaxis_transform())
            margin = 0.05 * (high - low)
            bottom, top = min(bottom, level - margin), max(top, level + margin)
        else:
            far[level > high].append((level, styles[column]))
    room = 0.1 / math.sqrt(_share_of_width(axes))  # For a row of marks, as a share of the height.
    extra = room * (top - bottom)
    axes.set_ylim(bottom - extra * bool(far[False]), top + extra * bool(far[True]))
    for is_above, marks in far.items():
        _mark_edge(axes, marks, is_above, abs(is_above - room / 3))


def _mark_edge(axes: Axes, marks: list[tuple[float, Style]], is_above: bool, height: float) -> None:
    """Each with its score if there is room, and else as an arrowhead."""
    roomy = 0.095 / _share_of_width(axes)
    pitch = min(roomy, 0.96 / max(len(marks), 1))
    for i, (level, style) in enumerate(marks):
        point = (roomy / 6 + i * pitch, height)
        marker = style.marker if pitch == roomy else "v^"[is_above]
        axes.plot(*point, **style.line(marker=marker), transform=axes.transAxes)
        if pitch == roomy:
            text = _short_score(float(f"{level:.3g}")) + "↓↑"[is_above]
            axes.annotate(
                text, point, (3, -0.5), "axes fraction", "offset points", va="center", size=SMALLEST_POINTS
            )


def _rows(series: Series, **whose: str) -> list[dict[str, Any]]:
    lows, highs = series.bounds.tolist() if series.bounds is not None else [[None] * len(series.frames)] * 2
    points = zip(series.frames.tolist(), series.values.tolist(), lows, highs, strict=True)
    return [whose | dict(zip(("frames", "value", "low", "high"), point, strict=True)) for point in points]


def _label_frames(axes: Axes, end: float) -> None:
    axes.set_xlim(0, 1.04 * max(end, 1))
    if _is_small(axes):
        axes.set_xticks([0, end])
    else:
        ticks = 6 if _share_of_width(axes) > 0.4 else 3
        axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: frame_count(frames)))


def _short_score(score: float) -> str:
    return ("−" if score < 0 else "") + (frame_count(abs(score)) if abs(score) >= 1000 else f"{abs(score):g}")
