"""How a column is drawn. An agent has one colour, in every report."""

import zlib
from collections.abc import Iterable
from itertools import chain, cycle
from typing import Any, NamedTuple

from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column
from distrl.scores.grouping import grouped
from distrl.scores.identity import agent_key
from distrl.scores.names import AGENTS
from distrl.scores.wording import natural_order

_LOOKS = {agent: (look[0], look[1]) for agent, (_, *look) in AGENTS.items() if look}
_SPARE_LOOKS = (
    ("#e6194b", "s"), ("#3cb44b", "^"), ("#911eb4", "D"), ("#ff9d1e", "v"), ("#22c3d6", "P"),
    ("#f032e6", "X"), ("#9a6324", "<"), ("#000075", ">"), ("#a4b400", "p"), ("#ff8f8f", "o"),
    ("#4f7bff", "h"), ("#00564d", "d"),
)  # fmt: skip
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2)))
_MOST_VARIANTS_IN_ONE_COLOUR = 3


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: Any = "-"
    is_filled: bool = True

    def line(self, **changes: Any) -> dict[str, Any]:
        """It gives the keywords that Matplotlib's `plot` takes."""
        face = self.colour if self.is_filled else "white"
        return {"color": self.colour, "linestyle": self.dashes, "marker": self.marker, "mfc": face} | changes


def assign_styles(board: Board) -> dict[Column, Style]:
    """An agent's columns differ in their dashes. The variants of a sweep get colours of their own."""
    agents = grouped(sorted(board.columns, key=_order) + board.references, _agent)
    looks = _agent_looks(agents)
    unused = [look for look in _SPARE_LOOKS if look not in looks.values()] or _SPARE_LOOKS
    spare = ((*look, dashes) for dashes in cycle(_DASHES) for look in unused)
    is_one_agent = len({_agent(column) for column in board.columns}) == 1
    styles = {}
    for agent, columns in agents.items():
        variants = [column for column in columns if column.source_label == columns[0].source_label]
        is_sweep = is_one_agent or len(variants) > _MOST_VARIANTS_IN_ONE_COLOUR
        dashes = cycle(_DASHES)
        for column in columns:
            if column in board.references:
                styles[column] = Style(*looks[agent], (0, (1, 1.2)), is_filled=False)
            elif is_sweep and column in variants[1:]:
                styles[column] = Style(*next(spare))
            else:
                styles[column] = Style(*looks[agent], next(dashes), is_filled=column in variants)
    return styles


def _agent(column: Column) -> str:
    """A recipe or the closed form makes another agent, though it has the same counterparts."""
    return (agent_key(column.heading) if column.origin.kind == "runs" else column.agent) or column.heading


def _order(column: Column) -> tuple[Any, ...]:
    """It is not by rank, which changes from one report of a study to the next."""
    settings = [natural_order(value) for value in column.variant.values()]
    return column.order, column.source_label, settings, column.heading


def _agent_looks(agents: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The name of an agent that is not ours picks its look, or the next that is free."""
    looks: dict[str, tuple[str, str]] = {}
    taken = set()
    for agent in sorted(agents):
        first = zlib.crc32(agent.encode(errors="replace")) % len(_SPARE_LOOKS)
        choices = _SPARE_LOOKS[first:] + _SPARE_LOOKS[:first]
        remarked = ((colour, marker) for _, marker in choices for colour, _ in choices)
        free = (look for look in chain(choices, remarked) if look not in taken)
        looks[agent] = _LOOKS.get(agent) or next(free, choices[0])
        taken.add(looks[agent])
    return looks
