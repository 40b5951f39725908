"""The sentences that go with the tables: which games stand out, and how the numbers were made."""

from collections.abc import Iterator

from distrl.configs.games import GAME_SETS
from distrl.scores.analysis.board import Board
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.placement import SIGNIFICANCE
from distrl.scores.analysis.subsets import LOWEST_FITTED
from distrl.scores.columns import MEAN_OF, Column
from distrl.scores.grouping import grouped
from distrl.scores.protocol import PAPER_MEANING
from distrl.scores.tables.caveats import changed_settings, whose
from distrl.scores.wording import NOT_STATED, count, listing


def findings(board: Board) -> Iterator[tuple[Matchup, str, list[str]]]:
    """Each is the start of a sentence, and the games that end it."""
    for pairs in (pairs for line_up in board.line_ups for pairs in line_up.values()):
        if games := [game for game in pairs[0].worse if all(game in each.worse for each in pairs)]:
            share = f"{len(games)} of {count(len(pairs[0].leads), 'game')}"
            yield pairs[0], f"{pairs[0].ours.label} is below all {len(pairs)} agents on {share}", games
    for each in board.pairs:
        ours, theirs, total = each.ours.label, each.theirs.label, count(len(each.leads), "game")
        if not each.placement and each.worse:
            yield each, f"{ours} scores less than {theirs} on {len(each.worse)} of {total}", each.worse
        for place in ("below", "above"):
            if each.placement and (games := each.placement.games(place)):
                has_several = any(len(each.compared[0].scores[game]) > 1 for game in games)
                subject = f"Most or all seeds of {ours} are" if has_several else f"{ours} is"
                text = f"{subject} {place} every run of {theirs} on {len(games)} of {total}"
                yield each, f"{text}, where chance gives {each.placement.expected_outside:.1f}", games


def absences(board: Board) -> Iterator[str]:
    """These say why a report, which looks for references itself, has no verdict on a column."""
    paired = {each.ours for each in board.matchups}
    if alone := whose(c for c in board.columns if c not in paired and c.origin.kind != "shipped"):
        why = "no shipped scores are of the same agent, protocol and games. Choose others with --against"
        why = f"{board.request.against} has none of the same games" if board.request.against else why
        yield f"There is no verdict on {alone}, because {why}."


def notes(board: Board, brief: bool = False) -> list[str]:
    """The report gives the findings a place of their own."""
    lines = [
        f"{text}: {listing(map(board.request.spell, games))}."
        for each, text, games in findings(board)
        if len(each.leads) > 1 and not board.request.finds_references
    ]
    return [*lines, *_sources(board), *_aggregates(board, brief), *([] if brief else _statistics(board))]


def _sources(board: Board) -> Iterator[str]:
    def method(column: Column) -> str:
        is_mean = len(column.runs) > len(column.scores) or column.runs[0].seed.startswith(MEAN_OF)
        rule = column.rule + ", then the mean over seeds" * is_mean if column.rule else "scores as given"
        return f"{rule}. Protocol: {column.protocol or NOT_STATED}."

    for members in grouped(board.everyone, lambda column: column.source_label).values():
        names, methods = listing((str(column.origin) for column in members), 3), grouped(members, method)
        for text, group in methods.items():
            yield f"{names}{f' ({whose(group)})' * (len(methods) > 1)}: {text}"
        if members[0].origin.credit:
            yield f"{names} is from {members[0].origin.credit}"
    for settings, group in grouped(board.columns, changed_settings).items():
        yield f"Unlike the agent as it was shipped at the time, {whose(group)} had {settings}."


def _aggregates(board: Board, brief: bool) -> Iterator[str]:
    baselines = board.request.baselines
    atari = {game for game in board.games if game in baselines.human}
    if atari and (not brief or "video_pinball" in atari):
        yield (
            "Percentages are human-normalised: 100 (score - random) / (human - random), with the baselines "
            f"of Wang et al. 2016 and a Video Pinball random score of {baselines.pinball_random:g}."
        )
    if atari and (raw := [board.request.spell(game) for game in board.games if game not in atari]):
        yield f"The aggregates leave out {listing(raw, 4)}, for want of human and random baselines."
    if not brief and atari and atari not in (set(GAME_SETS["atari57"]), set(GAME_SETS["atari26"])):
        yield f"The aggregates cover {count(len(atari), 'game')}, so they are not a whole benchmark's."
    compared = (side for each in board.matchups for side in each.aggregates)
    estimates = [each.median_estimate for each in (*board.aggregates.values(), *compared)]
    if errors := listing(f"{each.subset} errs by {each.relative_error:.1%}" for each in estimates if each):
        yield (
            f"The median of 57 is estimated as by Aitchison et al. 2022: {errors} of it on average. It "
            f"cannot rank agents within about 20% of each other, and was not fitted below {LOWEST_FITTED:g}%."
        )


def _statistics(board: Board) -> Iterator[str]:
    protocols = [column.protocol for column in board.everyone if column.protocol]
    if any(str(each).startswith("paper") for each in protocols):
        yield f"The paper protocol has {PAPER_MEANING}."
    if any(each.emulator for each in protocols):
        yield "The human and random baselines are from the paper protocol, which not all of these follow."
    if any(each.placement for each in board.matchups):
        yield (
            "A game is below or above if most of its seeds are beyond all the reference's. The verdict is a "
            f"permutation test at p < {SIGNIFICANCE} of the IQM, of the ranks, and of the most extreme games."
        )
    if any(each.estimates["iqm"].interval for each in board.aggregates.values() if each.games):
        yield "Intervals are 95%, from resampling each game's seeds, and widened to hold on published runs."
    if contests := [ranking.basis for ranking in board.rankings if ranking.is_contest]:
        yield f"Columns are ranked by {'; and apart, by '.join(contests)}, which all in a ranking have."
    elif len(board.columns) > 1:
        yield "The columns are not ranked, because they share too few games."
