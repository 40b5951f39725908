"""Tables of each game's scores."""

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup, aggregates_of, only_games
from distrl.scores.analysis.placement import PLACES
from distrl.scores.names import game_title
from distrl.scores.tables.summaries import ESTIMATE, MOST_GAMES_IN_SUMMARY, aggregate_fields, extent_fields
from distrl.scores.tables.table import Cell, ScoreTable, mark_best, number_cell
from distrl.scores.wording import NOT_STATED


def game_tables(board: Board, brief: bool = False) -> list[ScoreTable]:
    compared = {(each.ours.column, game) for each in board.matchups for game in each.leads}
    is_repeated = len(board.games) <= MOST_GAMES_IN_SUMMARY or all(
        (column, game) in compared for column in board.columns for game in column.scores
    )
    tables = [] if brief and is_repeated else [_scores(board, brief)]
    return [*tables, _leads(board, brief)] if board.matchups else tables


def paper_table(board: Board) -> ScoreTable:
    """Like Rowland et al.'s Table 1: raw scores and nothing else, above the aggregates."""
    columns = board.columns + [only_games(column, board.games) for column in board.references]
    rows = [
        (game_title(game), mark_best([number_cell(column.means.get(game)) for column in columns]))
        for game in board.games
    ]
    aggregates = [
        board.aggregates.get(column) or aggregates_of(column, board.baselines) for column in columns
    ]
    fields = extent_fields(columns) | aggregate_fields(aggregates)
    # Over other games, the highest is not the best.
    if len({tuple(column.scores) for column in columns}) > 1:
        fields = {heading: [cell._replace(best=False) for cell in cells] for heading, cells in fields.items()}
    del fields["Optimality gap %"]
    footer = [
        (heading, [cell._replace(interval=cell.interval * (heading == ESTIMATE)) for cell in cells])
        for heading, cells in fields.items()
        if any(cell.text not in ("-", NOT_STATED) for cell in cells)
    ]
    headings = ["Game", *(column.label for column in columns)]
    return ScoreTable("Scores by game", headings, rows + footer, footer=len(footer))


def _scores(board: Board, brief: bool) -> ScoreTable:
    normalised = not brief and any(game in board.baselines for game in board.games)
    blocks = []
    for game in board.games:
        raws = mark_best([number_cell(column.means.get(game)) for column in board.columns])
        percents = [None if raw.value is None else board.baselines.percent(game, raw.value) for raw in raws]
        blocks.append(
            [
                [raw, number_cell(percent)._replace(best=raw.best and percent is not None)][: 1 + normalised]
                for raw, percent in zip(raws, percents, strict=True)
            ]
        )
    labels = [column.label for column in board.columns]
    return _crossed("Scores by game", board.games, labels, ["% human"] * normalised, blocks)


def _leads(board: Board, brief: bool) -> ScoreTable:
    games = sorted({game for each in board.matchups for game in each.leads})
    is_placed = any(each.placement for each in board.matchups)
    fields = [
        "theirs",
        *["place"] * is_placed,
        *["lead"] * (not brief or not is_placed),
        *["% points"] * (not brief),
    ]
    blocks = [
        [[cells.get(field, Cell()) for field in ("ours", *fields)] for cells in by_matchup]
        for by_matchup in ([_lead_cells(each, game, brief) for each in board.matchups] for game in games)
    ]
    labels = [f"{each.ours.column.label} vs {each.theirs.column.label}" for each in board.matchups]
    if (
        brief
        and len(board.references) == 1 < len(labels)
        and (table := _beside_one_range(board, games, blocks))
    ):
        return table
    return _crossed("Differences by game", games, labels, fields, blocks)


def _beside_one_range(board: Board, games: list[str], blocks: list[list[list[Cell]]]) -> ScoreTable | None:
    """Where a sweep's variants all meet the same seeds, their range is given once."""
    if not all(each.placement for each in board.matchups) or any(
        len({b[1] for b in row}) > 1 for row in blocks
    ):
        return None
    cells = [[*([Cell(f"{ours} {place}")] for ours, _, place in row), [row[0][1]]] for row in blocks]
    labels = [*(each.ours.column.label for each in board.matchups), board.references[0].label]
    return _crossed("Differences by game", games, labels, [], cells)


def _lead_cells(matchup: Matchup, game: str, brief: bool) -> dict[str, Cell]:
    if game not in matchup.leads:
        return {}
    cells = {
        "ours": number_cell(matchup.ours.compared.means[game]),
        "theirs": number_cell(matchup.theirs.compared.means[game]),
        "lead": number_cell(matchup.leads[game].score, "+,.1f"),
        "% points": number_cell(matchup.leads[game].points, "+,.1f"),
    }
    if matchup.placement and (place := matchup.placement.places.get(game)):
        seeds = matchup.theirs.compared.scores[game]
        span = f"{seeds.min():,.1f} to {seeds.max():,.1f}"
        cells["theirs"] = Cell(span) if brief else cells["theirs"]._replace(interval=f"({span})")
        cells["place"] = Cell(place, PLACES.index(place))
    return cells


def _crossed(
    title: str, games: list[str], labels: list[str], fields: list[str], blocks: list[list[list[Cell]]]
) -> ScoreTable:
    """`blocks` is [games, labels, 1 + fields]. Games are the rows, unless they are the fewer."""
    corner, down, across = "Game", games, labels
    if len(games) < len(labels):
        corner, down, across = "Agent", labels, games
        blocks = [list(row) for row in zip(*blocks, strict=True)]
    headings = [corner, *(heading for name in across for heading in (name, *fields))]
    rows = [(name, [cell for block in row for cell in block]) for name, row in zip(down, blocks, strict=True)]
    return ScoreTable(title, headings, rows, 1 + len(fields))
