"""The sentences that go with the tables: the warnings, and how the numbers were made."""

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.caveats import grouped, whose
from distrl.scores.analysis.placement import SIGNIFICANCE
from distrl.scores.analysis.statistics import RESAMPLES
from distrl.scores.analysis.subsets import LOWEST_FITTED
from distrl.scores.columns import Column
from distrl.scores.protocol import PAPER_MEANING
from distrl.scores.wording import NOT_STATED, listing


def warning_lines(board: Board) -> list[str]:
    """Each with the mark that its columns carry, if any."""
    return [f"Warning{f' [{each.mark}]' if each.mark else ''}: {each.text}" for each in board.caveats]


def notes(board: Board, brief: bool = False) -> list[str]:
    others = board.references + board.landmarks
    columns = board.columns + others

    def method(column: Column) -> str:
        rule = f"{column.rule}, then the mean over seeds" if column.rule else "scores as given"
        return f"{rule}. Protocol: {column.protocol or NOT_STATED}."

    lines = []
    for members in grouped(columns, lambda column: column.source_label).values():
        methods, origin = grouped(members, method), members[0].origin
        names = listing(dict.fromkeys(name for column in members for name in column.origin.names), 3)
        for text, group in methods.items():
            part = f" ({whose(group, board.columns, others)})" if len(methods) > 1 else ""
            lines.append(f"{names}{part}: {text}")
        if origin.credit:
            lines.append(f"{names} is from {origin.credit}")
    lines += _on_median_estimates(board)
    if any(each.placement for each in board.matchups):
        lines.append(
            "A game is below or above if most of its seeds are beyond all the reference's. One seed falls "
            f"outside five a third of the time, so go by the verdict: a rank test at p < {SIGNIFICANCE}."
        )
    pinball = f"a Video Pinball random score of {board.baselines.pinball_random:g}"
    if brief:
        return lines + [f"Percentages are human-normalised, with {pinball}."] * (
            "video_pinball" in board.games
        )
    if any(column.protocol and column.protocol.base == "paper" for column in columns):
        lines.append(f"The paper protocol: {PAPER_MEANING}.")
    if any(game in board.baselines for game in board.games):
        lines.append(
            "Percentages are human-normalised: 100 (score - random) / (human - random), with the baselines "
            f"of Wang et al. 2016 and {pinball}."
        )
    if any(len(scores) > 1 for column in columns for scores in column.scores.values()):
        lines.append(f"Intervals are 95%, from {RESAMPLES:,} bootstrap resamples of each game's seeds.")
    contests = [ranking.basis for ranking in board.rankings if ranking.is_contest]
    if contests:
        lines.append(
            f"Ranked by {'; and apart, by '.join(contests)}, which all the columns of a ranking have."
        )
    elif len(board.columns) > 1:
        lines.append("Not ranked, because the columns share too few games.")
    return lines


def _on_median_estimates(board: Board) -> list[str]:
    sides = [side.aggregates for each in board.matchups for side in (each.ours, each.theirs)]
    estimates = [each.median_estimate for each in (*board.aggregates.values(), *sides)]
    errors = dict.fromkeys(f"{each.subset} errs by {each.relative_error:.1%}" for each in estimates if each)
    return [
        f"The median of 57 is estimated as by Aitchison et al. 2022: {', '.join(errors)} of it on average. "
        f"It cannot rank agents within about 20% of each other, and was not fitted below {LOWEST_FITTED:g}%."
    ] * bool(errors)
