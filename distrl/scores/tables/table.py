"""A table of text, and the cells that numbers become."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from distrl.scores.analysis.statistics import Estimate
from distrl.scores.wording import NOT_STATED


class Cell(NamedTuple):
    text: str = "-"
    value: float | None = None  # What it sorts by.
    best: bool = False
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".rstrip()


class ScoreTable(NamedTuple):
    title: str
    headings: list[str]  # The first is that of the labels.
    rows: list[tuple[str, list[Cell]]]
    span: int = 1  # Columns that belong together, and stay together when the table is split.
    footer: int = 0  # How many of the last rows sum up the others.

    def without_constants(self, *headings: str) -> "ScoreTable":
        """Moves to the title those of `headings` under which every row reads the same."""
        texts = {i: {str(cells[i]) for _, cells in self.rows} for i in range(len(self.headings) - 1)}
        gone = [i for i in texts if self.headings[i + 1] in headings and len(texts[i]) == 1]
        facts = [f"{self.headings[i + 1]}: {text}" for i in gone for text in texts[i] - {NOT_STATED, "-", ""}]
        return ScoreTable(
            ". ".join([self.title, *facts]),
            [heading for i, heading in enumerate(self.headings, start=-1) if i not in gone],
            [(label, [cell for i, cell in enumerate(cells) if i not in gone]) for label, cells in self.rows],
        )

    def split(self, width: int, measure_heading: Callable[[str], int]) -> Iterator["ScoreTable"]:
        """Side by side parts, each at most `width` characters wide if it can be."""
        labels = max(len(label) for label in [self.headings[0], *(label for label, _ in self.rows)])
        widths = [
            2 + max(measure_heading(heading), *(len(str(cells[i])) for _, cells in self.rows))
            for i, heading in enumerate(self.headings[1:])
        ]
        room = max(width - labels, labels - width // 2)  # Very long labels are not repeated for each column.
        start = 0
        while start < len(widths):
            stop = start + self.span
            while stop < len(widths) and sum(widths[start : stop + self.span]) <= room:
                stop += self.span
            yield ScoreTable(
                self.title + (", continued" if start else ""),
                [self.headings[0], *self.headings[1 + start : 1 + stop]],
                [(label, cells[start:stop]) for label, cells in self.rows],
                self.span,
            )
            start = stop


def from_fields(title: str, corner: str, labels: list[str], fields: dict[str, list[Cell]]) -> ScoreTable:
    """`fields` gives the cells under each heading. A heading with nothing under it is dropped."""
    filled = {
        heading: cells for heading, cells in fields.items() if any(cell.text not in "-" for cell in cells)
    }
    rows = [(label, [cells[i] for cells in filled.values()]) for i, label in enumerate(labels)]
    return ScoreTable(title, [corner, *filled], rows)


def number_cell(value: float | None, style: str = ",.1f") -> Cell:
    return Cell() if value is None else Cell(format(value + 0.0, style), value)  # Adding 0.0 unsigns -0.0.


def count_cell(value: int) -> Cell:
    return Cell(str(value), value)


def estimate_cell(estimate: Estimate | None, style: str = ".1f") -> Cell:
    if estimate is None:
        return Cell()
    interval = "[{1:{0}}, {2:{0}}]".format(style, *estimate.interval) if estimate.interval else ""
    return number_cell(estimate.value, style)._replace(interval=interval)


def mark_best(cells: Sequence[Cell], lowest: bool = False) -> list[Cell]:
    """Cells that read the same as the best are best too. None is, unless one is worse."""
    filled = [cell for cell in cells if cell.value is not None]
    if len({cell.text for cell in filled}) < 2:
        return list(cells)
    best = (min if lowest else max)(filled, key=lambda cell: cell.value or 0)
    return [cell._replace(best=cell.text == best.text) for cell in cells]
