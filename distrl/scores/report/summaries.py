"""Figures of the final scores: aggregates and performance profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import (
    HUMAN,
    MEASURES,
    NO_INTERVAL,
    aggregates_of,
    performance_profile,
)
from distrl.scores.columns import Column, mixes_bases, shared_games
from distrl.scores.report.plot import GUIDE, INTERVALS, Plot
from distrl.scores.wording import count

_MOST_EXACT_STEPS = 200


def aggregates(board: Board) -> Iterator[Plot]:
    plot = Plot(board, "aggregates", "Aggregates", "A lower gap is better.")
    if not (parts := _parts(plot, 0)):
        return
    panels = plot.rows([part.label for part in parts.values()], len(MEASURES), 34)
    for y, (column, part) in enumerate(parts.items()):
        estimates, style = aggregates_of(part, board.request.baselines).estimates, plot.styles[column]
        for axes, (measure, (value, interval)) in zip(panels, estimates.items(), strict=True):
            ends = interval or (np.nan, np.nan)
            axes.plot(ends, [y, y], color=style.colour, lw=7, alpha=0.35, solid_capstyle="butt")
            axes.plot(value, y, **style.line())
            axes.set(title=MEASURES[measure], xmargin=0.12)
            axes.locator_params("x", nbins=3)
            plot.remark(INTERVALS if interval else NO_INTERVAL)
            point = pd.DataFrame([(value, *ends)], columns=["value", "low", "high"])
            plot.add_data(point, agent=column.name, games=len(part.scores), measure=measure)
    plot.figure.supxlabel("Human-normalised score (%)")
    yield plot


def profiles(board: Board) -> Iterator[Plot]:
    plot = Plot(board, "profiles", "Profiles", "Higher is better.")
    if not (parts := _parts(plot, 0.5)):
        return
    scores = {column: [*board.request.baselines.percents(part).values()] for column, part in parts.items()}
    runs = np.concatenate([seeds for games in scores.values() for seeds in games])
    # A few games reach thousands of percent, and would squeeze the rest against the axis.
    left, right = max(min(runs.min(), 0), -HUMAN), min(max(1.1 * runs.max(), 1), 8 * HUMAN)
    # A step is drawn at the next threshold, so these make it exact where a reader can tell.
    exact = np.array([0, HUMAN, *(runs if len(runs) <= _MOST_EXACT_STEPS else [])])
    grid = np.linspace(left - 0.02 * (right - left), right, 161)
    thresholds = pd.Index(np.union1d(grid, exact[(left <= exact) & (exact <= right)]), name="threshold")
    axes = plot.figure.subplots()
    for column, games in scores.items():
        shares = performance_profile(games, thresholds.to_numpy())
        points = pd.DataFrame(shares.T, thresholds, ["share", "low", "high"])
        plot.curve(axes, column, parts[column].label, points.share, drawstyle="steps-post")
        plot.band(axes, column, points, INTERVALS, step="post")
        plot.add_data(points.reset_index(), agent=column.name)
    axes.axvline(HUMAN, **GUIDE)
    plot.remark("The upright line is the human score.", right > HUMAN)
    axes.set(xlabel="Human-normalised score τ (%)", ylabel="Share of runs above τ")
    axes.set(xlim=(thresholds[0], thresholds[-1]), ylim=(-0.02, 1.02))
    yield plot.with_legend()


def _parts(plot: Plot, least_share: float) -> dict[Column, Column]:
    """It keeps games with baselines, and only shared ones if those are most. Labels say what differs."""
    board, found = plot.board, {}
    for column in plot.columns:
        compared = {game for each in board.matchups if each.theirs is column for game in each.leads}
        games = column.scores if column in board.columns else compared
        if (part := column.only(game for game in board.request.baselines.human if game in games)).runs:
            found[column] = part
    widest = max((len(part.scores) for part in found.values()), default=0)
    parts = {column: part for column, part in found.items() if len(part.scores) >= least_share * widest}
    wide = [column for column, part in parts.items() if 2 * len(part.scores) >= widest]
    if wide and 2 * len(shared := shared_games(*(parts[column] for column in wide))) >= widest:
        parts |= {column: parts[column].only(shared) for column in wide}
    played = len(Column.pooled(parts.values()).scores)
    for part in parts.values():
        if any(other.reached != part.reached for other in parts.values()):
            part.label = part.label_at_frames
        if any(len(other.scores) < played for other in parts.values()):
            part.label += f", {len(part.scores)} of {played} games"
        elif played < widest:
            part.label += f", {count(played, 'game')}"
    plot.remark(
        "Columns with no game that has baselines are left out.", {*plot.columns} - {*found, *board.references}
    )
    plot.remark("Columns with under half of the games are left out.", len(parts) < len(found))
    plot.remark("References are hollow, and cover only the games compared.", parts.keys() & board.references)
    plot.remark("Where a column has no seeds, its game means stand for runs.", mixes_bases(parts.values()))
    return parts
