"""Tables with a row an agent, or a pair of them."""

import math
from collections.abc import Iterator
from itertools import chain

from distrl.scores.analysis.board import Board, improvement
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.ranking import Ranking
from distrl.scores.analysis.statistics import FEWEST_SEEDS, MEASURES, NO_INTERVAL, Aggregates
from distrl.scores.columns import Column, at_one_budget, mixes_bases, shared_games
from distrl.scores.grouping import grouped
from distrl.scores.names import short_value
from distrl.scores.tables.caveats import caveats
from distrl.scores.tables.table import Cell, Row, ScoreTable, from_rows, mark_best, number_cell
from distrl.scores.wording import NOT_STATED, frame_count, natural_order, span

ESTIMATE = "Estimated median of 57 %"
MOST_GAMES_IN_SUMMARY = 3


def summary_tables(board: Board) -> list[ScoreTable]:
    parts = (ranking_tables, contrast_tables, verdict_tables, sweep_tables, probability_tables)
    return [table for tables in parts for table in tables(board)]


def ranking_tables(board: Board, brief: bool = False) -> Iterator[ScoreTable]:
    marks = [(each.mark, set(each.columns)) for each in caveats(board) if each.mark]
    for ranking in sorted(board.rankings, key=lambda each: min(map(board.columns.index, each.places))):
        games, rows = Column.pooled(ranking.places).scores, {}
        is_even = ranking.is_contest and list(games) == shared_games(*ranking.places)
        is_ordered = board.request.choice.names or any(column.in_sweep for column in ranking.places)
        order = board.columns if is_ordered else ranking.places
        for column in (column for column in order if column in ranking.places):
            row = {"Rank": Cell(str(ranking.places[column]))} if ranking.is_contest else {}
            if len(games) <= MOST_GAMES_IN_SUMMARY:
                row |= {board.request.spell(game): number_cell(column.means.get(game)) for game in games}
            measures = aggregate_cells(board.aggregates[column], brief, len(games))
            if ranking.is_apart:  # The columns' own aggregates are not alike.
                row[ranking.basis] = number_cell(ranking.merits[column], "z.1f")
                measures = _never_best(measures)
            row = (
                row | measures if at_one_budget(list(ranking.places), games) else _never_best(row | measures)
            )
            letters = ",".join(mark for mark, about in marks if column in about)
            row = rows[column.label + f" [{letters}]" * bool(letters)] = row | extent_cells(column)
            if is_even:  # The title has the games.
                del row["Games"]
        unranked = "Summary" if len(board.columns) == 1 else "Not ranked: no other has enough of its games"
        iqms = (board.aggregates[column].estimates.get("iqm") for column in ranking.places)
        note = NO_INTERVAL * any(iqm and not (iqm.interval or brief) for iqm in iqms)
        title = f"Ranked by {ranking.basis}" if ranking.is_contest else unranked
        yield from from_rows(title, "Agent", rows, note)


def contrast_tables(board: Board) -> Iterator[ScoreTable]:
    rows = {}
    for variant, first, frames, leads, probability in board.contrasts:
        row = {name: number_cell(lead.value, "+z,.1f", lead.interval) for name, lead in leads.items()}
        row["Probability of improvement"] = number_cell(probability.value, ".2f", probability.interval)
        rows[f"{variant.label} minus {first.label}"] = _never_best(row) | {"Frames": Cell(frames)}
    is_bare = any(not lead.interval for each in board.contrasts for lead in each.leads.values())
    note = f"A difference has an interval only with {FEWEST_SEEDS} seeds on each side." * is_bare
    return from_rows("Each variant against the first, at the same frames", "Pair", rows, note)


def verdict_tables(board: Board, brief: bool = False) -> Iterator[ScoreTable]:
    rows: dict[str, Row] = {}
    for each in board.pairs:
        row = rows[f"{each.ours.label} vs {each.theirs.label}"] = _verdict_cells(each)
        ours, theirs = (_compared_cells(each, side, brief) for side in (0, 1))
        row |= {name: Cell(f"{ours[name].text} vs {theirs[name].text}") for name in ours}
        row |= {name.title(): Cell(str(n)) for name, n in each.outcomes.items() if n or name != "ties"}
        row["Frames"] = Cell(each.compared[0].reached)
    title = "Against the reference, on the games that both have"
    yield from from_rows(title, "Pair", rows, _no_verdict(board.pairs))
    for line_up in board.line_ups:
        yield from _line_up_table(list(chain(*line_up.values())), brief)


def _line_up_table(matchups: list[Matchup], brief: bool) -> Iterator[ScoreTable]:
    """Every column has one row, the best first. A reference's row says how each of ours fares against it."""
    rows: dict[str, Row] = {}
    for each in matchups:
        for side, column in enumerate(each.compared):
            rows.setdefault(column.label, _compared_cells(each, side, brief))
        row, name, (verdict, p) = rows[each.theirs.label], each.ours.label, _verdict_cells(each).values()
        row[f"Verdict on {name}"] = verdict._replace(interval=f"(p {p.text})" if each.placement else "")
        if len(each.leads) > 1:
            row[f"{name} wins on"] = Cell(f"{each.outcomes['wins']} of {len(each.leads)}")
        if not brief and (found := improvement(*each.compared)) and not found.too_few_runs:
            value, interval = found.probability
            row[f"Probability that {name} is better"] = number_cell(value, ".2f", interval)._replace(better=0)
    ordered = sorted(rows.items(), key=lambda item: -(next(iter(item[1].values()), Cell()).value or 0))
    rows = {label: row | {"Frames": Cell(matchups[0].compared[0].reached)} for label, row in ordered}
    title = "Beside the reference's agents, on the games that all have"
    return from_rows(title, "Agent", rows, _no_verdict(matchups))


def _verdict_cells(matchup: Matchup) -> Row:
    if not (found := matchup.placement):
        return {"Verdict": Cell(), "p": Cell()}
    p = found.p_value
    return {"Verdict": Cell(found.verdict), "p": Cell(f"{p:.3f}" if p >= 0.001 else "<0.001")}


def _compared_cells(matchup: Matchup, side: int, brief: bool) -> Row:
    cells = aggregate_cells(matchup.aggregates[side], brief, len(matchup.leads))
    iqm = "IQM of game means" if mixes_bases(matchup.compared) else "IQM"
    headings = ("IQM %", "Median %", *["Mean %", ESTIMATE] * (not brief))
    return {name.replace("IQM", iqm): cells[name]._replace(interval="") for name in headings if name in cells}


def _no_verdict(matchups: list[Matchup]) -> str:
    few = [each.placement for each in matchups if each.placement and each.placement.verdict == "too few runs"]
    needed = max((each.seeds_needed for each in few), default=0)
    notes = [f"A verdict on these games takes {needed} seeds of each, or else more games."] * bool(few)
    if not all(each.placement for each in matchups):
        notes.append("There is no verdict without each side's separate runs, and several of the reference's.")
    return " ".join(notes)


def probability_tables(board: Board) -> Iterator[ScoreTable]:
    rows, found = {}, board.improvements(everything=False)
    for ours, theirs, games, (value, interval), _ in (each for each in found if not each.too_few_runs):
        probability = number_cell(value, ".2f", interval)._replace(better=0)
        rows[f"{ours.label} over {theirs.label}"] = {"Probability": probability, "Games": Cell(str(games))}
    note = "Pairs are left out if a side has only one run, or if their runs meet under four times."
    return from_rows("Probability of improvement", "Pair", rows, note * (len(rows) < len(found)))


def sweep_tables(board: Board) -> Iterator[ScoreTable]:
    """Runs that vary in just two things, the agent perhaps among them, get a grid of their merits."""
    for ranking in board.rankings:
        swept = [column for column in ranking.places if column.origin.kind == "runs"]
        agents = grouped(swept, lambda column: f"Sweep of {column.heading}")
        apart = (table for title, columns in agents.items() for table in _sweep(title, columns, ranking))
        yield from list(_sweep("Sweep", swept, ranking)) or apart


def extent_cells(column: Column) -> Row:
    counts = [len(scores) for scores in column.scores.values()]
    seeds = span(map(str, (min(counts), max(counts)))) if column.has_seeds else column.runs[0].seed
    is_short = all(run.unfinished and (run.frames or 0) < (column.frames or 0) for run in column.runs)
    frames = column.reached + f" of {frame_count(column.frames or 0)}" * is_short
    frames += ", pruned" * all(run.pruned for run in column.runs)
    return {"Games": Cell(str(len(counts))), "Seeds": Cell(seeds or NOT_STATED), "Frames": Cell(frames)}


def aggregate_cells(aggregates: Aggregates, brief: bool, games: float = math.inf) -> Row:
    """With few games, only the IQM adds much to the games' own scores."""
    row, is_plain = {}, games <= (MOST_GAMES_IN_SUMMARY if brief else 1)
    for name, (value, interval) in aggregates.estimates.items():
        if name == "iqm" or not (is_plain or (brief and name == "optimality_gap")):
            cell = number_cell(value, "z.1f", interval if name == "iqm" or not brief else None)
            row[f"{MEASURES[name]} %"] = cell._replace(better=-1 if name == "optimality_gap" else 1)
    if aggregates.games and not is_plain:
        row["Above human"] = number_cell(aggregates.above_human, ".0f")
    if found := aggregates.median_estimate:  # No best is marked: its error is wider than most gaps.
        error = f"± {found.relative_error * found.value:.0f}"
        row[ESTIMATE] = number_cell(found.value)._replace(interval=error, better=0)
    return row


def _never_best(row: Row) -> Row:
    return {heading: cell._replace(better=0) for heading, cell in row.items()}


def _sweep(title: str, columns: list[Column], ranking: Ranking) -> Iterator[ScoreTable]:
    points = [{"agent": column.heading, **column.variant} for column in columns]
    axes = {}
    for key in dict.fromkeys(key for point in points for key in point):
        values = sorted((point.get(key) for point in points), key=natural_order)
        axes[key] = list(dict.fromkeys(short_value(key, value) for value in values))
    keys = sorted((key for key in axes if len(axes[key]) > 1), key=lambda key: -len(axes[key]))
    cells = [number_cell(ranking.merits[column]) for column in columns]
    cells = mark_best(cells) if at_one_budget(columns, Column.pooled(columns).scores) else cells
    at = {tuple(short_value(k, p.get(k)) for k in keys): cell for p, cell in zip(points, cells, strict=True)}
    # A grid that is mostly empty is no sweep.
    if len(keys) == 2 and len(at) == len(columns) and 2 * len(at) > len(axes[keys[0]]) * len(axes[keys[1]]):
        down, across = keys
        rows = [(a, [at.get((a, b), Cell()) for b in axes[across]]) for a in axes[down]]
        yield ScoreTable(f"{title}: {ranking.basis}", [down, *(f"{across}={b}" for b in axes[across])], rows)
