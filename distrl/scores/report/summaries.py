"""Figures of the final scores: aggregates, performance profiles and per-game improvement."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import leads
from distrl.scores.analysis.statistics import HUMAN, aggregate, performance_profile
from distrl.scores.columns import Column, shared_games
from distrl.scores.report.style import GREY, Plot, Styles, add_legend, label, new_figure
from distrl.scores.tables.summaries import MEASURE_LABELS

_MOST_IMPROVEMENT_PANELS = 8


def aggregates(board: Board, styles: Styles) -> Plot | None:
    rows = {column: board.aggregates[column] for column in board.columns if board.aggregates[column].games}
    rows |= {column: aggregate(games) for column in board.references if (games := _percents(board, column))}
    if not rows:
        return None
    labels = [label(column, 36) for column in rows]
    figure = new_figure(0.8 + len(rows) * (0.15 + 0.15 * max(text.count("\n") + 1 for text in labels)))
    panels = figure.subplots(1, len(MEASURE_LABELS), sharey=True)
    for axes, (measure, title) in zip(panels, MEASURE_LABELS.items(), strict=True):
        for y, (column, found) in enumerate(rows.items()):
            value, interval = found.estimates[measure]
            colour, line = styles[column]
            if interval:
                axes.plot(interval, [y, y], color=colour, linewidth=12, alpha=0.4, solid_capstyle="butt")
            axes.plot(value, y, "o", color=colour, markersize=5, fillstyle="full" if line == "-" else "none")
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.margins(x=0.12)
    panels[0].set_yticks(range(len(rows)), labels)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.supxlabel("Human-normalised score (%)", fontsize="medium")
    caption = "Bars are 95% bootstrap intervals, where there are several seeds. A lower gap is better."
    return Plot("aggregates", "Aggregates", caption + _reference_remark(board), figure)


def profiles(board: Board, styles: Styles) -> Plot | None:
    scores = {
        column: games for column in board.columns + board.references if (games := _percents(board, column))
    }
    if not scores:
        return None
    runs = np.concatenate([seeds for games in scores.values() for seeds in games])
    # A few games reach thousands of percent, and would squeeze the rest against the axis.
    right = min(max(1.1 * runs.max(), 1.1 * HUMAN), 8 * HUMAN)
    thresholds = np.linspace(max(min(runs.min(), 0), -HUMAN) - 0.02 * right, right, 161)
    figure = new_figure(3.2)
    axes = figure.subplots()
    for column, games in scores.items():
        share, bounds = performance_profile(games, thresholds)
        colour, line = styles[column]
        axes.plot(thresholds, share, color=colour, linestyle=line, drawstyle="steps-post")
        if bounds is not None:
            low, high = bounds
            axes.fill_between(thresholds, low, high, color=colour, alpha=0.15, linewidth=0, step="post")
    axes.axvline(HUMAN, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="Human-normalised score τ (%)", ylabel="Share of runs above τ", ylim=(-0.02, 1.02))
    axes.margins(x=0)
    add_legend(figure, list(scores), styles)
    caption = "Higher is better. The dotted line is the human score; any bands are 95% bootstrap intervals."
    return Plot("profiles", "Performance profiles", caption + _reference_remark(board), figure)


def improvements(board: Board, styles: Styles) -> Plot | None:
    pairs = [(board.columns[0], other) for other in board.columns[1:]]
    pairs += [(each.ours.column, each.theirs.column) for each in board.matchups]
    pairs = [pair for pair in pairs if any(game in board.baselines for game in shared_games(*pair))]
    if not pairs:
        return None
    shown = pairs[:_MOST_IMPROVEMENT_PANELS]
    figure = new_figure(3.1 * len(shown))
    for axes, (ours, theirs) in zip(figure.subplots(len(shown), squeeze=False).flat, shown, strict=True):
        _draw_improvement(axes, board, styles, ours, theirs)
    caption = (
        "The difference in human-normalised score, in percentage points, on a log scale beyond ±10. "
        "A bar has the colour of the side that leads, and is pale for a reference."
    )
    if len(shown) < len(pairs):
        caption += f" These are the first {len(shown)} of {len(pairs)} pairs."
    return Plot("improvement", "Improvement by game", caption, figure)


def _draw_improvement(axes: Axes, board: Board, styles: Styles, ours: Column, theirs: Column) -> None:
    gaps = leads(ours, theirs, board.baselines)
    ordered = sorted((points, game) for game, (_, points) in gaps.items() if points is not None)
    leaders = [styles[ours if points > 0 else theirs] for points, _ in ordered]
    colours = [(style.colour, 1.0 if style.line == "-" else 0.45) for style in leaders]
    axes.bar(range(len(ordered)), [points for points, _ in ordered], color=colours)
    axes.axhline(0, color=GREY, linewidth=0.8)
    few = len(ordered) <= 8
    axes.set_xticks(range(len(ordered)), [game for _, game in ordered], rotation=0 if few else 90, size=8)
    spare = max(0, 8 - len(ordered)) / 2  # Keeps a lone bar from filling the panel.
    axes.set_xlim(-0.7 - spare, len(ordered) - 0.3 + spare)
    axes.set_yscale("symlog", linthresh=10)
    reach = 1.5 * max(10, *(abs(points) for points, _ in ordered))
    axes.set(ylim=(-reach, reach), ylabel="% points", title=f"{label(ours, 60)} minus {label(theirs, 60)}")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(False, axis="x")


def _percents(board: Board, column: Column) -> list[np.ndarray]:
    """A reference counts only the games that the runs have, or one game would stand beside 57."""
    games = set(board.games)
    return [scores for game, scores in board.baselines.percents(column).items() if game in games]


def _reference_remark(board: Board) -> str:
    return (
        " References are hollow or dashed, and cover only the games scored here." if board.references else ""
    )
