"""Tables of each game's scores."""

import numpy as np

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.placement import PLACES
from distrl.scores.analysis.statistics import aggregates_of
from distrl.scores.columns import Column, at_one_budget, mixes_bases, on_one_basis
from distrl.scores.tables.summaries import ESTIMATE, MOST_GAMES_IN_SUMMARY, aggregate_cells, extent_cells
from distrl.scores.tables.table import Cell, Row, ScoreTable, mark_best, number_cell
from distrl.scores.wording import NOT_STATED


def game_tables(board: Board, brief: bool = False) -> list[ScoreTable]:
    """A reference that cannot be compared yet stands beside the scores, with its frames."""
    matchups = [each for each in board.matchups if each.leads]
    waiting = [each for each in board.references if all(each is not other.theirs for other in matchups)]
    compared = {(each.ours, game) for each in matchups for game in each.leads}
    is_repeated = len(board.games) <= MOST_GAMES_IN_SUMMARY or all(
        (column, game) in compared for column in board.columns for game in column.scores
    )
    tables = []
    if waiting or not (brief and is_repeated):
        labels = [c.label for c in board.columns] + [c.label_at_frames for c in waiting]
        blocks = {game: _score_blocks(board, waiting, game, brief) for game in board.games}
        tables.append(_crossed("Scores by game", board, labels, blocks))
    if pairs := board.pairs:
        games = sorted({game for each in pairs for game in each.leads})
        blocks = {game: [_lead_block(each, game, brief) for each in pairs] for game in games}
        labels = [f"{each.ours.label} vs {each.theirs.label}" for each in pairs]
        tables.append(_crossed("Differences by game", board, labels, blocks))
    for line_up in board.line_ups:
        met = next(iter(line_up.values()))
        labels = [column.label for column in (*line_up, *(each.theirs for each in met))]
        blocks = {
            game: [{"": _own_cell(pairs, game)} for pairs in line_up.values()]
            + [{"": _their_cell(each, game, brief)} for each in met]
            for game in met[0].leads
        }
        tables.append(_crossed("Beside the reference's agents, by game", board, labels, blocks))
    return tables


def paper_table(board: Board) -> ScoreTable:
    """Like Rowland et al.'s Table 1, it has raw scores above their aggregates."""
    columns, request = board.columns + [each.only(board.games) for each in board.references], board.request
    # Over other games or frames, none is best.
    fair = len({tuple(column.scores) for column in columns}) == 1 and at_one_budget(columns, board.games)
    blocks, iqm = [], "IQM of game means" if mixes_bases(columns) else "IQM"
    for column, alike in zip(columns, on_one_basis(columns), strict=True):
        block = extent_cells(column)
        for name, cell in aggregate_cells(aggregates_of(alike, request.baselines), brief=True).items():
            block[name.replace("IQM", iqm)] = cell._replace(
                interval=cell.interval * (name == ESTIMATE), better=cell.better * fair
            )
        blocks.append(block)
    names = dict.fromkeys(name for block in blocks for name in block if block[name].text != NOT_STATED)
    rows = [(request.spell(game), _scores(columns, game, request.spread)) for game in board.games]
    rows += [(name, mark_best([block.get(name, Cell()) for block in blocks])) for name in names]
    return ScoreTable("", ["Game", *(c.label for c in columns)], rows, footer=len(names))


def _scores(columns: list[Column], game: str, with_spread: bool = False) -> list[Cell]:
    cells = [_score(column, game, with_spread) for column in columns]
    return mark_best(cells) if at_one_budget(columns, [game]) else cells


def _score(column: Column, game: str, with_spread: bool) -> Cell:
    cell, seeds = number_cell(column.means.get(game)), column.scores.get(game, np.empty(0))
    return cell._replace(interval=f"± {seeds.std(ddof=1):,.1f}") if with_spread and len(seeds) > 1 else cell


def anchor(matchup: Matchup, game: str) -> str:
    return f"{matchup.ours.name}:{matchup.theirs.name}:{game}".replace(" ", "_")


def _score_blocks(board: Board, waiting: list[Column], game: str, brief: bool) -> list[Row]:
    raws = _scores(board.columns, game)
    blocks = [{"": raw} for raw in (*raws, *(number_cell(column.means.get(game)) for column in waiting))]
    for block in blocks:
        if not brief and game in board.request.baselines.human and block[""].value is not None:
            percent = board.request.baselines.percent(game, block[""].value)
            block["% human"] = number_cell(percent)._replace(best=block[""].best)
    return blocks


def _lead_block(matchup: Matchup, game: str, brief: bool) -> Row:
    if game not in matchup.leads:
        return {}
    block = {"": _own_cell([matchup], game), "theirs": _their_cell(matchup, game, brief)}
    if matchup.placement and (place := matchup.placement.places.get(game)):
        block["place"] = Cell(place, PLACES.index(place))
    if not (brief and "place" in block):
        block["lead"] = number_cell(matchup.leads[game].score, "+z,.1f")
    return block if brief else block | {"% points": number_cell(matchup.leads[game].normalised, "+z,.1f")}


def _own_cell(matchups: list[Matchup], game: str) -> Cell:
    cell, is_worse = number_cell(matchups[0].compared[0].means[game]), all(game in m.worse for m in matchups)
    return cell._replace(anchor=anchor(matchups[0], game) * is_worse)


def _their_cell(matchup: Matchup, game: str, brief: bool) -> Cell:
    cell, seeds = number_cell(matchup.compared[1].means[game]), matchup.compared[1].scores[game]
    if len(seeds) == 1:
        return cell
    span = f"{seeds.min():z,.1f} to {seeds.max():z,.1f}"
    return Cell(span) if brief else cell._replace(interval=f"({span})")


def _crossed(title: str, board: Board, labels: list[str], blocks: dict[str, list[Row]]) -> ScoreTable:
    """`blocks` has, for each game, one a label. Games are the rows, unless they are the fewer."""
    corner, down, across, grid = "Game", [*map(board.request.spell, blocks)], labels, list(blocks.values())
    if len(down) < len(across):
        corner, down, across, grid = "Agent", across, down, [list(row) for row in zip(*grid, strict=True)]
    fields = dict.fromkeys(field for row in grid for block in row for field in block)
    cells = ([block.get(field, Cell()) for block in row for field in fields] for row in grid)
    headings = [corner, *(field or name for name in across for field in fields)]
    return ScoreTable(title, headings, list(zip(down, cells, strict=True)), len(fields))
