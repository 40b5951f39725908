"""Figures of one column's lead over another, game by game."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import match
from distrl.scores.columns import at_one_budget
from distrl.scores.report.plot import GUIDE, SMALLEST_POINTS, Plot
from distrl.scores.report.style import assign_styles

_MOST_UNASKED_PAIRS = 3
_MOST_GAMES_ACROSS = 5
_MOST_PANELS, _MOST_BARS = 3, 24  # In one figure, so that it fits a page.
_LINEAR_POINTS = 10


def improvements(board: Board) -> Iterator[Plot]:
    """It draws every comparison with a reference, and then the variants' or the best column's."""
    (best, *rivals), styles, rows = board.rankings[0].places, assign_styles(board), []
    pairs = [each[:2] for each in board.contrasts] or [(best, one) for one in rivals[:_MOST_UNASKED_PAIRS]]
    for each in board.matchups + [match(*pair, board.request) for pair in pairs]:
        title = f"{each.ours.label} minus {each.theirs.label}"
        if not at_one_budget([each.ours, each.theirs], each.leads):
            title += f" at {each.compared[0].reached} frames"
        for game, (score, points) in each.leads.items():
            leader = styles[each.ours if score > 0 else each.theirs]
            colour = (leader.colour, 1.0 if leader.is_filled else 0.45)
            rows.append((each.ours.name, each.theirs.name, game, points, title, colour))
    bars = pd.DataFrame(rows, columns=["agent", "against", "game", "points", "pair", "colour"]).dropna()
    is_wide = bars.groupby("pair").game.transform("size") > _MOST_GAMES_ACROSS
    # Pairs on the same few games share a figure with a panel a game. Any other pair has a panel.
    games = bars.groupby("pair").game.transform(" ".join).mask(is_wide, "")
    order = bars.groupby(games).pair.transform(lambda pairs: pairs.factorize()[0])
    batches = order // is_wide.map({True: _MOST_PANELS, False: _MOST_BARS})
    for number, ((few_games, _), part) in enumerate(bars.groupby([games, batches], sort=False), start=1):
        name, title = ("improvement", "Improvement") if number == 1 else (f"improvement_{number}", "")
        plot = Plot(board, name, title, "A bar is a lead in human-normalised score, in the leader's colour.")
        plot.add_data(part.drop(columns=["pair", "colour"]))
        (_by_game if few_games else _by_pair)(plot, part.assign(game=part.game.map(board.request.spell)))
        yield plot


def _by_game(plot: Plot, table: pd.DataFrame) -> None:
    games, pairs = table.groupby("game"), list(table.pair.unique())
    for axes, (game, bars) in zip(plot.rows(pairs, len(games), 48), games, strict=True):
        axes.barh(bars.pair.map(pairs.index), bars.points, 0.7, color=list(bars.colour))
        axes.axvline(0, **GUIDE)
        axes.set_title(textwrap.fill(game, 10 if len(games) > 3 else 20), size=8)
        reach = 1.1 * max(1, bars.points.abs().max())
        axes.set_xlim(-reach, reach)
        axes.locator_params("x", nbins=2 if len(games) > 2 else 5, symmetric=True)
        axes.tick_params(labelsize=SMALLEST_POINTS)
    plot.figure.supxlabel("Lead (% points)")


def _by_pair(plot: Plot, table: pd.DataFrame) -> None:
    pairs = table.groupby("pair", sort=False)
    plot.figure.set_figheight(2.2 * len(pairs))
    plot.remark(f"The scale is logarithmic beyond ±{_LINEAR_POINTS}.")
    for axes, (title, bars) in zip(plot.figure.subplots(len(pairs), squeeze=False).flat, pairs, strict=True):
        bars = bars.sort_values("points")
        axes.bar(bars.game, bars.points, color=list(bars.colour))
        axes.axhline(0, **GUIDE)
        axes.set_title(plot.wrapped(title, 84), size=8)
        axes.set_yscale("symlog", linthresh=_LINEAR_POINTS)
        reach = 1.5 * max(_LINEAR_POINTS, bars.points.abs().max())
        axes.set(xlim=(-0.7, len(bars) - 0.3), ylim=(-reach, reach), ylabel="% points")
        axes.yaxis.set_major_formatter("{x:z,.0f}")
        axes.tick_params(labelsize=SMALLEST_POINTS)
        axes.tick_params(axis="x", rotation=90, gridOn=False)
