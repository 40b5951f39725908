"""Tables with a row an agent, or a pair of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.placement import PLACES
from distrl.scores.analysis.ranking import Ranking
from distrl.scores.analysis.statistics import Aggregates
from distrl.scores.columns import Column
from distrl.scores.names import short_value
from distrl.scores.tables.table import (
    Cell,
    ScoreTable,
    count_cell,
    estimate_cell,
    from_fields,
    mark_best,
    number_cell,
)
from distrl.scores.wording import NOT_STATED, frame_count, natural_order

MEASURE_LABELS = {"iqm": "IQM", "median": "Median", "mean": "Mean", "optimality_gap": "Optimality gap"}
ESTIMATE = "Estimated median of 57 %"
MOST_GAMES_IN_SUMMARY = 3

Fields = dict[str, list[Cell]]


def summary_tables(board: Board) -> list[ScoreTable]:
    return [*ranking_tables(board), *sweep_tables(board), *placement_tables(board), *pair_tables(board)]


def ranking_tables(board: Board, brief: bool = False) -> Iterator[ScoreTable]:
    for ranking in board.rankings:
        columns = [column for column in board.columns if column in ranking.places]
        games = sorted({game for column in columns for game in column.scores})
        fields = {"Rank": [count_cell(ranking.places[c]) for c in columns]} if ranking.is_contest else {}
        if len(games) <= MOST_GAMES_IN_SUMMARY:
            fields |= {game: mark_best([number_cell(c.means.get(game)) for c in columns]) for game in games}
        if any(board.aggregates[c].games > len(ranking.games) for c in columns):
            # The other figures are over each column's own games, and may be in another order.
            fields[ranking.basis] = mark_best([number_cell(ranking.merits[column]) for column in columns])
        fields |= _measure_fields([board.aggregates[column] for column in columns], len(games), brief)
        fields |= extent_fields(columns)
        if ranking.is_contest and games == ranking.games:
            del fields["Games"]  # The title has them.
        unranked = "Summary" if len(board.columns) == 1 else "Not ranked: no other has enough of its games"
        title = f"Ranked by {ranking.basis}" if ranking.is_contest else unranked
        labels = [marked(board, column.label, column) for column in columns]
        yield from_fields(title, "Agent", labels, fields).without_constants("Games", "Seeds", "Frames")


def sweep_tables(board: Board) -> Iterator[ScoreTable]:
    """Where runs vary in just two things, the agent perhaps among them, a grid of what they are ranked by."""
    for ranking in board.rankings:
        swept = [column for column in ranking.places if column.origin.kind == "runs"]
        if table := _sweep_table(swept, ranking, ""):
            yield table
            continue
        for heading in dict.fromkeys(column.heading for column in swept):
            if table := _sweep_table(
                [each for each in swept if each.heading == heading], ranking, f" of {heading}"
            ):
                yield table


def placement_tables(board: Board) -> Iterator[ScoreTable]:
    if placed := [each for each in board.matchups if each.placement]:
        yield _placements(board, placed).without_constants("Frames", "Outside by chance")


def pair_tables(board: Board, brief: bool = False) -> Iterator[ScoreTable]:
    if matchups := [each for each in board.matchups if not (brief and each.placement)]:
        yield _brief_pairs(board, matchups) if brief else _pairs(board, matchups)
    if not brief and board.improvements:
        labels = [f"{each.ours.label} over {each.theirs.label}" for each in board.improvements]
        fields = {
            "Probability": [estimate_cell(each.probability, ".2f") for each in board.improvements],
            "Games": [count_cell(each.games) for each in board.improvements],
        }
        yield from_fields("Probability of improvement", "Pair", labels, fields)


def extent_fields(columns: list[Column]) -> Fields:
    return {
        "Games": [count_cell(len(column.scores)) for column in columns],
        "Seeds": [Cell(_seeds_text(column)) for column in columns],
        "Frames": [Cell(_frames_text(column)) for column in columns],
    }


def aggregate_fields(aggregates: list[Aggregates], rivals: int | None = None) -> Fields:
    """Each run of `rivals` rows has a best of its own."""
    step = rivals or len(aggregates)

    def with_best(cells: list[Cell], lowest: bool = False) -> list[Cell]:
        return [cell for i in range(0, len(cells), step) for cell in mark_best(cells[i : i + step], lowest)]

    fields = {
        f"{label} %": with_best(
            [estimate_cell(each.estimates.get(name)) for each in aggregates], name == "optimality_gap"
        )
        for name, label in MEASURE_LABELS.items()
    }
    fields["Above human"] = with_best(
        [count_cell(each.above_human) if each.games else Cell() for each in aggregates]
    )
    # No best is marked: the error is wider than most gaps between agents.
    fields[ESTIMATE] = [
        number_cell(found.value)._replace(interval=f"± {found.relative_error * found.value:.0f}")
        if found
        else Cell()
        for found in (each.median_estimate for each in aggregates)
    ]
    return fields


def marked(board: Board, label: str, *columns: Column, at_equal_frames: bool = False) -> str:
    """With the marks of the warnings that are about any of `columns`."""
    caveats = [each for each in board.caveats if not (at_equal_frames and each.is_of_extent)]
    marks = [each.mark for each in caveats if each.mark and any(c in each.columns for c in columns)]
    return f"{label} [{','.join(marks)}]" if marks else label


def _measure_fields(aggregates: list[Aggregates], games: int, brief: bool) -> Fields:
    fields = aggregate_fields(aggregates)
    if games <= (MOST_GAMES_IN_SUMMARY if brief else 1):  # The others add little to the games' own scores.
        return {heading: fields[heading] for heading in ("IQM %", ESTIMATE)}
    if brief:
        del fields["Optimality gap %"]
        for heading in ("Median %", "Mean %"):
            fields[heading] = [cell._replace(interval="") for cell in fields[heading]]
    return fields


def _seeds_text(column: Column) -> str:
    if not column.has_seeds:
        return column.runs[0].seed or NOT_STATED
    return _range_text([len(scores) for scores in column.scores.values()], str)


def _frames_text(column: Column, with_budget: bool = True) -> str:
    reached = [run.frames for run in column.runs if run.frames is not None]
    if not reached:
        return NOT_STATED
    short = with_budget and any(run.unfinished for run in column.runs) and max(reached) < (column.frames or 0)
    return _range_text(reached, frame_count) + (f" of {frame_count(column.frames or 0)}" if short else "")


def _range_text(values: list[int], show: Callable[[int], str]) -> str:
    return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))


def _sweep_table(columns: list[Column], ranking: Ranking, whose: str) -> ScoreTable | None:
    points = [{"agent": column.heading, **column.variant} for column in columns]
    keys = dict.fromkeys(key for point in points for key in point)
    axes = {key: values for key in keys if len(values := _distinct(p.get(key) for p in points)) > 1}
    if len(axes) != 2:
        return None
    (down, rows), (across, headings) = sorted(axes.items(), key=lambda axis: -len(axis[1]))
    cells = mark_best([number_cell(ranking.merits[column]) for column in columns])
    at = {(repr(p.get(down)), repr(p.get(across))): cell for p, cell in zip(points, cells, strict=True)}
    if len(at) < len(columns) or 2 * len(at) <= len(rows) * len(headings):  # Mostly empty: no sweep.
        return None
    return ScoreTable(
        f"Sweep{whose}: {ranking.basis}",
        [down, *(f"{across}={short_value(across, value)}" for value in headings)],
        [(short_value(down, a), [at.get((repr(a), repr(b)), Cell()) for b in headings]) for a in rows],
    )


def _distinct(values: Iterable[Any]) -> list[Any]:
    return sorted({repr(value): value for value in values}.values(), key=natural_order)


def _pair_fields(board: Board, matchups: list[Matchup]) -> tuple[list[str], Fields]:
    pairs = [(each.ours.column, each.theirs.column, each.is_at_equal_frames) for each in matchups]
    labels = [
        marked(board, f"{ours.label} vs {theirs.label}", ours, theirs, at_equal_frames=is_equal)
        for ours, theirs, is_equal in pairs
    ]
    reached = [[_frames_text(side.compared, False) for side in (each.ours, each.theirs)] for each in matchups]
    return labels, {"Frames": [Cell(" vs ".join(dict.fromkeys(both))) for both in reached]}


def _placements(board: Board, matchups: list[Matchup]) -> ScoreTable:
    labels, fields = _pair_fields(board, matchups)
    placements = [each.placement for each in matchups if each.placement]
    fields |= {
        "Verdict": [Cell(each.verdict) for each in placements],
        "p": [Cell(f"{each.p_value:.2f}" if each.p_value >= 0.01 else "<0.01") for each in placements],
        **{place.title(): [count_cell(each.counts[place]) for each in placements] for place in PLACES},
        "Outside by chance": [number_cell(2 * each.expected_outside) for each in placements],
    }
    return from_fields("Games against the reference's seeds", "Pair", labels, fields)


def _brief_pairs(board: Board, matchups: list[Matchup]) -> ScoreTable:
    labels, fields = _pair_fields(board, matchups)
    iqms = [
        [estimate_cell(side.aggregates.estimates.get("iqm")).text for side in each[:2]] for each in matchups
    ]
    fields |= {
        "Wins": [count_cell(each.outcomes["wins"]) for each in matchups],
        "Losses": [count_cell(each.outcomes["losses"]) for each in matchups],
        "IQM %": [Cell(" vs ".join(both) if both != ["-", "-"] else "-") for both in iqms],
    }
    return from_fields("In pairs, over the games that both have", "Pair", labels, fields)


def _pairs(board: Board, matchups: list[Matchup]) -> ScoreTable:
    sides = [side for each in matchups for side in (each.ours, each.theirs)]
    labels = [
        marked(board, prefix + side.column.label, side.column, at_equal_frames=each.is_at_equal_frames)
        for each in matchups
        for prefix, side in (("", each.ours), ("vs ", each.theirs))
    ]
    fields = extent_fields([side.compared for side in sides])
    for heading, outcomes in (("Wins", ("wins", "losses")), ("Ties", ("ties", "ties"))):
        fields[heading] = [count_cell(each.outcomes[outcome]) for each in matchups for outcome in outcomes]
    fields |= aggregate_fields([side.aggregates for side in sides], rivals=2)
    return from_fields("In pairs, over the games that both have", "Agent", labels, fields)
