"""A board laid out as tables and notes, ready for any format that people read."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from distrl.scores.board import Board
from distrl.scores.caveats import group_by
from distrl.scores.columns import Column
from distrl.scores.protocol import PAPER_MEANING
from distrl.scores.statistics import RESAMPLES, Aggregates, Estimate
from distrl.scores.wording import NOT_STATED, frame_count

MEASURE_LABELS = {"mean": "Mean", "median": "Median", "iqm": "IQM", "optimality_gap": "Optimality gap"}


class Cell(NamedTuple):
    text: str = "-"
    value: float | None = None  # What it sorts by.
    best: bool = False
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".rstrip()


class Table(NamedTuple):
    title: str
    headings: list[str]  # The first is that of the labels.
    rows: list[tuple[str, list[Cell]]]
    span: int = 1  # Columns that belong together, and stay together when the table is split.

    def split(self, width: int, measure_heading: Callable[[str], int]) -> Iterator["Table"]:
        """Side by side parts, each at most `width` characters wide if it can be."""
        labels = max(len(label) for label in [self.headings[0], *(label for label, _ in self.rows)])
        widths = [
            2 + max(measure_heading(heading), *(len(str(cells[i])) for _, cells in self.rows))
            for i, heading in enumerate(self.headings[1:])
        ]
        start = 0
        while start < len(widths):
            stop = start + self.span
            while stop < len(widths) and labels + sum(widths[start : stop + self.span]) <= width:
                stop += self.span
            yield Table(
                self.title + (", continued" if start else ""),
                [self.headings[0], *self.headings[1 + start : 1 + stop]],
                [(label, cells[start:stop]) for label, cells in self.rows],
                self.span,
            )
            start = stop


def summary_tables(board: Board) -> list[Table]:
    tables = [_summary(board)]
    if board.comparisons:
        tables.append(_comparisons(board))
    if board.improvements:
        tables.append(_improvements(board))
    return tables


def game_tables(board: Board) -> list[Table]:
    return [_scores(board), _differences(board)] if board.comparisons else [_scores(board)]


def notes(board: Board) -> list[str]:
    """How the numbers were made."""
    columns = board.columns + board.references

    def method(column: Column) -> str:
        rule = f"{column.rule}, then the mean over seeds" if column.rule else "as given"
        return f"from {column.source}. Rule: {rule}. Protocol: {column.protocol or NOT_STATED}."

    lines = [f"{names}: {text}" for text, names in group_by(columns, method).items()]
    lines += dict.fromkeys(f"{column.source}: {column.credit}" for column in columns if column.credit)
    if any(column.protocol.startswith("paper") for column in columns):
        lines.append(f"The paper protocol: {PAPER_MEANING}.")
    if any(game in board.baselines for game in board.games):
        lines.append(
            "Percentages are human-normalised: 100 (score - random) / (human - random), with the baselines "
            f"of Wang et al. 2016 and a Video Pinball random score of {board.baselines.pinball_random:g}."
        )
    if any(len(scores) > 1 for column in columns for scores in column.scores.values()):
        lines.append(f"Intervals are 95%, from {RESAMPLES:,} bootstrap resamples of each game's seeds.")
    if board.ranks:
        lines.append(f"Ranked by {board.ranked_by}.")
    elif len(board.columns) > 1:
        lines.append("Not ranked, because no game has a score in every column.")
    return lines


def seeds_text(column: Column) -> str:
    if not column.has_seeds:
        return column.runs[0].seed or NOT_STATED
    return _range_text([len(scores) for scores in column.scores.values()], str)


def frames_text(column: Column) -> str:
    reached = [run.frames for run in column.runs if run.frames is not None]
    if not reached:
        return NOT_STATED
    short = column.frames is not None and max(reached) < column.frames
    return _range_text(reached, frame_count) + (f" of {frame_count(column.frames or 0)}" if short else "")


def _range_text(values: list[int], show: Callable[[int], str]) -> str:
    return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))


def _summary(board: Board) -> Table:
    columns = board.columns
    rows = [("Rank", [_count(board.ranks[column]) for column in columns])] if board.ranks else []
    rows.append(("Games", [_count(len(column.scores)) for column in columns]))
    rows += _extent_rows(columns) + _aggregate_rows(
        [board.aggregates[column] for column in columns], len(columns)
    )
    return Table("Summary", ["", *(column.name for column in columns)], rows)


def _comparisons(board: Board) -> Table:
    comparisons = board.comparisons
    columns = [column for pair in comparisons for column in (pair.ours, pair.theirs)]
    rows = [("Games", [_count(len(pair.differences)) for pair in comparisons for _ in range(2)])]
    rows += _extent_rows(columns)
    for ours, theirs in (("wins", "losses"), ("losses", "wins"), ("ties", "ties")):
        cells = [_count(pair.outcomes[outcome]) for pair in comparisons for outcome in (ours, theirs)]
        rows.append((ours.capitalize(), cells))
    sides = [side for pair in comparisons for side in (pair.our_aggregates, pair.their_aggregates)]
    rows += _aggregate_rows(sides, rivals=2)
    return Table(
        "In pairs, over the games that both have", ["", *(column.name for column in columns)], rows, 2
    )


def _extent_rows(columns: list[Column]) -> list[tuple[str, list[Cell]]]:
    return [
        ("Seeds", [Cell(seeds_text(column)) for column in columns]),
        ("Frames", [Cell(frames_text(column)) for column in columns]),
    ]


def _aggregate_rows(aggregates: list[Aggregates], rivals: int) -> list[tuple[str, list[Cell]]]:
    """Each run of `rivals` columns has a best of its own."""
    if not any(each.games for each in aggregates):
        return []

    def marked(cells: list[Cell], lowest: bool = False) -> list[Cell]:
        return [
            cell for i in range(0, len(cells), rivals) for cell in _mark_best(cells[i : i + rivals], lowest)
        ]

    rows = [
        (
            f"{label} %",
            marked([_estimate(each.estimates.get(name)) for each in aggregates], name == "optimality_gap"),
        )
        for name, label in MEASURE_LABELS.items()
    ]
    above_human = [_count(each.above_human) if each.games else Cell() for each in aggregates]
    return [*rows, ("Above human", marked(above_human))]


def _improvements(board: Board) -> Table:
    rows = [
        (
            f"{each.ours.name} over {each.theirs.name}",
            [_estimate(each.probability, ".2f"), _count(each.games)],
        )
        for each in board.improvements
    ]
    return Table("Probability of improvement", ["", "Probability", "Games"], rows, 2)


def _scores(board: Board) -> Table:
    normalised = any(game in board.baselines for game in board.games)
    span = 2 if normalised else 1
    rows = []
    for game in board.games:
        cells = []
        for raw in _mark_best([_number(column.means.get(game)) for column in board.columns]):
            percent = None if raw.value is None else board.baselines.percent(game, raw.value)
            cells += [raw, _number(percent)._replace(best=raw.best and percent is not None)][:span]
        rows.append((game, cells))
    headings = [heading for column in board.columns for heading in (column.name, "% human")[:span]]
    return Table("Scores by game", ["Game", *headings], rows, span)


def _differences(board: Board) -> Table:
    rows = []
    for game in sorted({game for pair in board.comparisons for game in pair.differences}):
        cells = []
        for pair in board.comparisons:
            score, points = pair.differences.get(game, (None, None))
            cells += [_number(pair.theirs.means.get(game)), _number(score, "+,.1f"), _number(points, "+,.1f")]
        rows.append((game, cells))
    headings = [
        heading
        for pair in board.comparisons
        for heading in (pair.theirs.name, f"lead of {pair.ours.name}", "% points")
    ]
    return Table("Differences by game", ["Game", *headings], rows, 3)


def _number(value: float | None, style: str = ",.1f") -> Cell:
    return Cell() if value is None else Cell(format(value + 0.0, style), value)  # Adding 0.0 unsigns -0.0.


def _count(value: int) -> Cell:
    return Cell(str(value), value)


def _estimate(estimate: Estimate | None, style: str = ".1f") -> Cell:
    if estimate is None:
        return Cell()
    interval = "[{1:{0}}, {2:{0}}]".format(style, *estimate.interval) if estimate.interval else ""
    return _number(estimate.value, style)._replace(interval=interval)


def _mark_best(cells: Sequence[Cell], lowest: bool = False) -> list[Cell]:
    """Cells that read the same as the best are best too. A lone score beats nothing."""
    filled = [cell for cell in cells if cell.value is not None]
    if len(filled) < 2:
        return list(cells)
    best = (min if lowest else max)(filled, key=lambda cell: cell.value or 0)
    return [cell._replace(best=cell.text == best.text) for cell in cells]
