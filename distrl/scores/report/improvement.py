"""Figures of one column's lead over another, game by game."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.caveats import grouped
from distrl.scores.analysis.matchups import Lead, leads
from distrl.scores.columns import Column
from distrl.scores.names import game_title
from distrl.scores.report.figure import GREY, SMALLEST_POINTS, Plot, new_figure
from distrl.scores.report.style import Styles
from distrl.scores.wording import one_line

_MOST_UNASKED_PAIRS = 3
_MOST_GAMES_ACROSS = 5
_MOST_PANELS, _MOST_BARS = 3, 24  # In one figure, so that it fits a page.
_LINEAR_POINTS = 10


class _Pair(NamedTuple):
    ours: Column
    theirs: Column
    points: dict[str, float]  # By game, the least first.

    def title(self, width: int) -> str:
        return textwrap.fill(one_line(f"{self.ours.label} minus {self.theirs.label}"), width, max_lines=4)

    def colour(self, game: str, styles: Styles) -> tuple[str, float]:
        leader = styles[self.ours if self.points[game] > 0 else self.theirs]
        return leader.colour, 1.0 if leader.is_filled else 0.45


def improvements(board: Board, styles: Styles) -> Iterator[Plot]:
    """Every comparison with a reference, and then the best column against its nearest rivals."""
    pairs = [_pair(each.ours.column, each.theirs.column, each.leads) for each in board.matchups]
    best, *rivals = board.rankings[0].places
    pairs += [
        _pair(best, rival, leads(best, rival, board.baselines)) for rival in rivals[:_MOST_UNASKED_PAIRS]
    ]
    pairs = [pair for pair in pairs if pair.points]
    narrow = grouped(
        pairs, lambda pair: tuple(sorted(pair.points)) * (len(pair.points) <= _MOST_GAMES_ACROSS)
    )
    wide = [pair for pair in pairs if len(pair.points) > _MOST_GAMES_ACROSS]
    parts = [(part, _by_game) for group in narrow.values() for part in _batches(group, _MOST_BARS)]
    parts += [(part, _by_pair) for part in _batches(wide, _MOST_PANELS)]
    for number, (part, draw) in enumerate(parts, start=1):
        data = [
            {"agent": ours.name, "against": theirs.name, "game": game, "points": value}
            for ours, theirs, points in part
            for game, value in points.items()
        ]
        caption = "The difference in human-normalised score. A bar has the colour of the side that leads."
        caption += f" The scale is logarithmic beyond ±{_LINEAR_POINTS}." * (draw is _by_pair)
        name, title = ("improvement", "Improvement") if number == 1 else (f"improvement_{number}", "")
        yield Plot(name, title, caption, draw(part, styles), data)


def _batches(pairs: list[_Pair], size: int) -> list[list[_Pair]]:
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]


def _pair(ours: Column, theirs: Column, by_game: dict[str, Lead]) -> _Pair:
    ordered = sorted((lead.points, game) for game, lead in by_game.items() if lead.points is not None)
    return _Pair(ours, theirs, {game: points for points, game in ordered})


def _by_game(pairs: list[_Pair], styles: Styles) -> Figure:
    """A panel a game, and in it a bar a pair."""
    titles, games = [pair.title(48) for pair in pairs], sorted(pairs[0].points)
    figure = new_figure(0.55 + len(pairs) * (0.05 + 0.115 * max(title.count("\n") + 1 for title in titles)))
    for axes, game in zip(figure.subplots(1, len(games), sharey=True, squeeze=False)[0], games, strict=True):
        colours = [pair.colour(game, styles) for pair in pairs]
        axes.barh(range(len(pairs)), [pair.points[game] for pair in pairs], 0.7, color=colours)
        axes.axvline(0, color=GREY, linewidth=0.6)
        reach = 1.1 * max(1, *(abs(pair.points[game]) for pair in pairs))
        axes.set_title(textwrap.fill(game_title(game), 10 if len(games) > 3 else 20), size=8)
        axes.set(xlim=(-reach, reach), ylim=(len(pairs) - 0.4, -0.6))
        axes.xaxis.set_major_locator(MaxNLocator(2 if len(games) > 2 else 5, symmetric=True))
        axes.tick_params(labelsize=SMALLEST_POINTS)
        axes.tick_params(axis="y", length=0)
        axes.grid(False, axis="y")
    figure.axes[0].set_yticks(range(len(pairs)), titles)
    figure.supxlabel("Lead (% points)")
    return figure


def _by_pair(pairs: list[_Pair], styles: Styles) -> Figure:
    figure = new_figure(2.2 * len(pairs))
    for axes, pair in zip(figure.subplots(len(pairs), squeeze=False).flat, pairs, strict=True):
        axes.set_title(pair.title(84), size=8)
        _draw_pair(axes, pair, styles)
    return figure


def _draw_pair(axes: Axes, pair: _Pair, styles: Styles) -> None:
    places = range(len(pair.points))
    axes.bar(places, list(pair.points.values()), color=[pair.colour(game, styles) for game in pair.points])
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set_xticks(places, map(game_title, pair.points), rotation=90, size=SMALLEST_POINTS)
    axes.set_yscale("symlog", linthresh=_LINEAR_POINTS)
    reach = 1.5 * max(_LINEAR_POINTS, *map(abs, pair.points.values()))
    axes.set(xlim=(-0.7, len(places) - 0.3), ylim=(-reach, reach), ylabel="% points")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda points, _: f"{points:,.0f}".replace("-", "−")))
    axes.tick_params(labelsize=SMALLEST_POINTS)
    axes.grid(False, axis="x")
