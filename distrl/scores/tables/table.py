"""A table of text, and the cells that numbers become."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from distrl.scores.wording import NOT_STATED


class Cell(NamedTuple):
    text: str = "-"
    value: float | None = None  # What it sorts by.
    interval: str = ""
    better: int = 0  # It is 1 where more is better, and −1 where less is.
    best: bool = False
    anchor: str = ""  # A score that is worse than its reference has one, for the verdict to link to.

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".rstrip()


Row = dict[str, Cell]  # By heading.


class ScoreTable(NamedTuple):
    title: str
    headings: list[str]  # The first is that of the labels.
    rows: list[tuple[str, list[Cell]]]
    span: int = 1  # Columns that belong together, and stay together when the table is split.
    footer: int = 0  # How many of the last rows sum up the others.
    note: str = ""  # It goes below, and says why something is missing.

    def split(
        self, width: int, heading_lines: Callable[[str], list[str]] = str.split
    ) -> Iterator["ScoreTable"]:
        """It gives parts of at most `width` characters if it can."""
        labels = max(len(label) for label in [self.headings[0], *(label for label, _ in self.rows)])
        widths = [
            2 + max(map(len, [*heading_lines(heading), *(str(row[i]) for _, row in self.rows)]))
            for i, heading in enumerate(self.headings[1:])
        ]
        room = max(width - labels, labels - width // 2)  # Very long labels are not repeated for each column.
        start = 0
        while start < len(widths):
            stop = start + self.span
            while stop < len(widths) and sum(widths[start : stop + self.span]) <= room:
                stop += self.span
            yield self._replace(
                title=self.title + ", continued" * (start > 0),
                headings=[self.headings[0], *self.headings[1 + start : 1 + stop]],
                rows=[(label, cells[start:stop]) for label, cells in self.rows],
                note=self.note * (stop >= len(widths)),
            )
            start = stop


def from_rows(title: str, corner: str, rows: dict[str, Row], note: str = "") -> Iterator[ScoreTable]:
    """It marks each heading's best. The games, seeds or frames go into the title if all rows share them."""
    kept = {}
    for heading in dict.fromkeys(heading for row in rows.values() for heading in row):
        cells = [row.get(heading, Cell()) for row in rows.values()]
        texts = {cell.text for cell in cells}
        if heading in ("Games", "Seeds", "Frames") and len(texts) == 1:
            title += f". {heading}: {cells[0].text}" * (texts != {NOT_STATED})
        elif texts != {Cell().text}:
            kept[heading] = mark_best(cells)
    if rows:
        lines = [(label, [cells[i] for cells in kept.values()]) for i, label in enumerate(rows)]
        yield ScoreTable(title, [corner, *kept], lines, note=note)


def number_cell(value: float | None, style: str = "z,.1f", interval: Sequence[float] | None = None) -> Cell:
    """The z of a style keeps a small negative number from reading -0.0."""
    ends = f"[{interval[0]:{style}}, {interval[1]:{style}}]" if interval else ""
    return Cell() if value is None else Cell(format(value, style), value, ends, better=1)


def mark_best(cells: list[Cell]) -> list[Cell]:
    """Cells that read the same as the best are best too. None is, unless one is worse."""
    rivals = [cell for cell in cells if cell.better]
    if len({cell.text for cell in rivals}) < 2:
        return cells
    best = max(rivals, key=lambda cell: cell.better * (cell.value or 0))
    return [cell._replace(best=cell.text == best.text) for cell in cells]
