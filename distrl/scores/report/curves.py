"""Figures of evaluation scores against training frames."""

import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column, Run, ScoreCurve
from distrl.scores.report.style import Plot, Styles, add_legend, new_figure
from distrl.scores.wording import frame_count

_MOST_POINTS = 400
_GRID_COLUMNS = 6


def learning_curves(board: Board, styles: Styles) -> Plot | None:
    drawn = {
        column: normalised
        for column in board.columns + board.references
        if column.has_curves and (normalised := normalised_curves(board, column))
    }
    if not drawn:
        return None
    figure = new_figure(3.3)
    averages: dict[str, Callable[..., np.ndarray]] = {"Mean": np.mean, "Median": np.median}
    for axes, (title, average) in zip(figure.subplots(1, 2), averages.items(), strict=True):
        for column, (frames, percents) in drawn.items():
            _draw_line(axes, frames, average(percents, axis=0), column, styles)
        axes.set(title=f"{title} over games", xlabel="Training frames", ylabel="Human-normalised score (%)")
        _label_frames(axes, ticks=5)
    add_legend(figure, list(drawn), styles)
    caption = (
        "Each point is that moment's evaluation, not the best so far, averaged over seeds that got there. "
        "A curve ends where its least advanced game does."
    )
    return Plot("learning_curves", "Human-normalised score during training", caption, figure)


def training_curves(board: Board, styles: Styles) -> Plot | None:
    """Rowland et al.'s Figure 10: a panel a game."""
    games = [game for game in board.games if any(c.has_curves and game in c.scores for c in board.columns)]
    if not games:
        return None
    columns = [
        c for c in board.columns + board.references + board.landmarks if not c.scores.keys().isdisjoint(games)
    ]
    styles = {c: style if c.has_curves else style._replace(line="--") for c, style in styles.items()}
    across = min(_GRID_COLUMNS, math.ceil(math.sqrt(len(games))))
    down = math.ceil(len(games) / across)
    figure = new_figure(0.3 + down * max(1.3, 3.2 / math.sqrt(across)))
    for position, game in enumerate(games, start=1):
        axes = figure.add_subplot(down, across, position)
        for column in columns:
            if game in column.scores:
                _draw_game(axes, column, game, styles)
        axes.set_title(game, size=9, pad=3)
        axes.tick_params(labelsize=7 if across > 3 else 9, length=2, pad=2)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(FuncFormatter(_short_score))
        _label_frames(axes, ticks=2 if across > 3 else 5)
    figure.supylabel("Evaluation score", fontsize="medium")
    for axes in figure.axes[-across:]:
        axes.set_xlabel("Training frames", size=8 if across > 3 else 9)
    add_legend(figure, columns, styles)
    caption = (
        "Lines are means over seeds, and bands run from the lowest seed to the highest. "
        "Dashed levels are scores that come without a curve, such as published ones."
    )
    return Plot("training_curves", "Training curves by game", caption, figure)


def normalised_curves(board: Board, column: Column) -> tuple[np.ndarray, np.ndarray] | None:
    """[points] frames that every game has reached, and [games, points] human-normalised means over seeds."""
    games = {game: runs for game, runs in column.runs_by_game.items() if game in board.baselines}
    if not games:
        return None
    means = {game: _mean_curve(runs) for game, runs in games.items()}
    first, last = max(c.frames[0] for c in means.values()), min(c.frames[-1] for c in means.values())
    frames = _common_frames([c.frames[(c.frames >= first) & (c.frames <= last)] for c in means.values()])
    if not len(frames):
        return None
    return frames, np.stack(
        [board.baselines.normalise(game, np.interp(frames, *c)) for game, c in means.items()]
    )


def _common_frames(schedules: list[np.ndarray]) -> np.ndarray:
    frames = np.unique(np.concatenate(schedules))
    return frames[np.linspace(0, len(frames) - 1, min(len(frames), _MOST_POINTS)).astype(int)]


def _aligned(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """[points] frames and [seeds, points] returns, which are NaN where a seed has not got that far."""
    curves = [run.curve for run in runs if run.curve]
    frames = _common_frames([curve.frames for curve in curves])
    return frames, np.stack([np.interp(frames, *curve, left=np.nan, right=np.nan) for curve in curves])


def _mean_curve(runs: list[Run]) -> ScoreCurve:
    frames, returns = _aligned(runs)
    return ScoreCurve(frames, np.nanmean(returns, axis=0))


def _draw_game(axes: Axes, column: Column, game: str, styles: Styles) -> None:
    colour = styles[column].colour
    if not column.has_curves:
        axes.axhline(column.means[game], color=colour, linestyle="--", linewidth=0.9)
        return
    frames, returns = _aligned(column.runs_by_game[game])
    _draw_line(axes, frames, np.nanmean(returns, axis=0), column, styles, width=1.0)
    if len(returns) > 1:
        low, high = np.nanmin(returns, axis=0), np.nanmax(returns, axis=0)
        axes.fill_between(frames, low, high, color=colour, alpha=0.15, linewidth=0)


def _draw_line(
    axes: Axes, frames: np.ndarray, values: np.ndarray, column: Column, styles: Styles, width: float = 1.5
) -> None:
    colour, line = styles[column]
    marker = "o" if len(frames) < 8 else ""  # A single evaluation makes no line.
    axes.plot(frames, values, color=colour, linestyle=line, linewidth=width, marker=marker, markersize=3)


def _label_frames(axes: Axes, ticks: int) -> None:
    axes.set_xlim(0, 1.03 * max(axes.dataLim.x1, 1))
    axes.xaxis.set_major_locator(MaxNLocator(ticks + 1, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: frame_count(frames)))


def _short_score(score: float, _position: int) -> str:
    return ("−" if score < 0 else "") + (frame_count(abs(score)) if abs(score) >= 1000 else f"{abs(score):g}")
