"""The columns that a table's reader does not use. Rows that differ in one are never pooled in silence."""

import re
from collections.abc import Iterator
from shlex import quote

from distrl.grouping import grouped
from distrl.scores.choice import Choice
from distrl.scores.files.entries import ScoreRows
from distrl.scores.wording import listing

NAME = re.compile(r"(?!(nan|inf)$)[^\W\d]", re.I)  # Starts with a letter, unlike a number or a date.
_IDENTIFIER = re.compile(r"(^|[\W_])(id|path|dir|host(name)?)$|^$", re.I)  # Tells runs apart, not agents.


def unread_notes(rows: ScoreRows, choice: Choice) -> Iterator[str]:
    layout, headings = rows.layout, rows.sheet.header.cells
    pooling = [] if layout.is_wide and "seed" not in layout.by_role else layout.unread
    pooled = [headings[i] or f"column {i + 1}" for i in pooling if _tells_runs_apart(rows, i, choice)]
    if ignored := [headings[i] for i in layout.unread if headings[i] and not layout.is_log] + pooled:
        yield f"The tables leave out {rows.sheet.path.name}'s columns (see --columns): {listing(ignored)}."
    if pooled:
        yield f"Rows that differ in {listing(pooled, 12)} count as one agent, so they may mix two."


def _tells_runs_apart(rows: ScoreRows, i: int, choice: Choice) -> bool:
    """A number that changes during a run is a measurement, such as the loss, and tells nothing apart."""
    ends = [(run.first.cells[i], run.last.cells[i]) for run in rows.runs.values()]
    if changing := [cell for first, last in ends if first != last for cell in (first, last)]:
        return any(map(NAME.match, changing))
    heading, stem = rows.sheet.header.cells[i], rows.sheet.stem
    has_agents = rows.layout.is_wide or "agent" in rows.layout.by_role or choice.includes(stem)
    for keys in grouped(rows.runs, lambda key: key[:2]).values():
        values = {rows.runs[key].first.cells[i][:40]: rows.runs[key].first for key in keys}
        if (
            len(values) > 1
            and any(map(NAME.match, values))
            and not (has_agents or _IDENTIFIER.search(heading))
        ):
            problem = f"{heading!r} holds {listing(map(repr, values), 2)} for one game."
            agents = f"If these are agents, add --columns {quote(f'agent={heading}')}."
            seeds = f"If they are seeds of one, add --columns {quote(stem)}."
            raise rows.sheet.error(list(values.values())[1], f"{problem} {agents} {seeds}")
    cells = {(key[0], run.first.cells[i]) for key, run in rows.runs.items()}
    return len(cells) > len(rows.agents) and bool(heading or any(NAME.match(cell) for _, cell in cells))
