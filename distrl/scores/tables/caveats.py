"""The warnings. Each is a sentence that says what differs, between whom, and what follows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from string import ascii_lowercase
from typing import NamedTuple

from distrl.scores.analysis.board import Board
from distrl.scores.analysis.statistics import FEWEST_SEEDS
from distrl.scores.analysis.subsets import LOWEST_FITTED
from distrl.scores.columns import Column, Run, at_one_budget, same_frames, shared_games
from distrl.scores.grouping import grouped
from distrl.scores.identity import agent_key
from distrl.scores.references.catalogue import Shipped, shipped_scores, suiting
from distrl.scores.wording import NOT_STATED, STEPS_OR_FRAMES, count, frame_count, listing, setting, span


class Caveat(NamedTuple):
    text: str
    columns: Iterable[Column] = ()  # That it is about.
    is_omission: bool = False  # Only the source knew it: it cannot be worked out again from the scores.
    mark: str = ""  # A letter that those columns carry, unless they are all there are.

    def __str__(self) -> str:
        return f"Warning{f' [{self.mark}]' if self.mark else ''}: {self.text}"


def caveats(board: Board) -> list[Caveat]:
    """The most serious come first."""
    letters, columns, found = iter(ascii_lowercase), set(board.columns), []
    for check in (
        _uncompared,
        _differences,
        _other_agents,
        _pruning,
        _faulty_runs,
        _unapplied,
        _thin_evidence,
    ):
        for each in check(board):
            is_marked = set() < columns.intersection(each.columns) < columns
            found.append(each._replace(mark=next(letters, "*")) if is_marked else each)
    return found


def whose(columns: Iterable[Column]) -> str:
    return listing((column.label for column in columns), 3)


def changed_settings(column: Column) -> str:
    """These differ from the shipped agent's, and neither the column's name nor its frames show it."""
    return listing((setting(*each) for each in column.unusual.items() if each[0] != "frames"), 4)


def _about(columns: Iterable[Column], text: str, is_omission: bool = False) -> Iterator[Caveat]:
    """The first `{}` in `text` stands for the columns. Without any, there is no warning."""
    if group := list(dict.fromkeys(columns)):
        yield Caveat(text.replace("{}", whose(group), 1), group, is_omission)


def _offer(column: Column, candidates: list[Shipped], purpose: str, board: Board) -> str:
    """It names the first of the shipped scores that has the column's frames, unless that is in use."""
    names = [each.name for each in candidates if each.reaches(min(r.frames or 0 for r in column.runs))]
    return f" Use --against {names[0]} for {purpose}." if names and names[0] != board.request.against else ""


def _uncompared(board: Board) -> Iterator[Caveat]:
    waiting = (each for each in board.matchups if each.uncompared[0].runs)
    for group in grouped(waiting, lambda each: each.theirs.origin).values():
        ours, theirs = ([each.uncompared[side] for each in group] for side in (0, 1))
        own, other, first = Column.pooled(ours), theirs[0].runs[0], ours[0]
        at = span(map(frame_count, other.curve.frames[[0, -1]] if other.curve else [other.frames or 0]))
        games = f" on {listing(map(board.request.spell, own.scores), 3)}" * any(each.leads for each in group)
        text = f"{whose(ours)} cannot be compared with {whose(theirs)}{games}"
        if not (first.has_curves or at_one_budget([first], first.scores)):
            yield Caveat(f"{text}, because the former's seeds were scored at unequal frames, {own.reached}.")
            continue
        yet = " yet" * ((own.runs[0].frames or 0) < (other.frames or 0))
        why = f"the former had {own.reached} frames and the latter was evaluated at {at}"
        wishes = product((first.protocol, None), (first.recipe or first.agent, None))  # The best come first.
        found = [each for protocol, agent in wishes for each in suiting(agent, protocol)]
        yield Caveat(f"{text}{yet}, because {why}.{_offer(first, found, 'scores at these frames', board)}")
    sides = (side for each in board.matchups for side in each.compared)
    between = (side for side in sides if any(run.interpolated for run in side.runs))
    yield from _about(between, "The scores of {} are interpolated, because the evaluation schedules differ.")


def _differences(board: Board) -> Iterator[Caveat]:
    """A reference is compared on shared games at equal frames, so its own games and frames do not count."""
    protocols = {
        p: Column.pooled(group) for p, group in grouped(board.everyone, lambda c: c.protocol).items()
    }
    sides = {
        p: p.apart_from([q for q in protocols if q and shared_games(protocols[p], protocols[q])])
        for p in protocols
        if p
    }
    scored = [column for column in board.columns if not any(run.pruned for run in column.runs)]
    spell = board.request.spell
    atari = [spell(game) for game in board.games if game in board.request.baselines.human]

    def protocol(column: Column) -> str:
        return f"had {sides[column.protocol]}" if column.protocol and sides[column.protocol] else ""

    def frames(column: Column) -> str:
        return f"had {column.reached} frames" * (column.reached != NOT_STATED)

    def rule(column: Column) -> str:
        return column.rule and f"took the {column.rule}"

    def games(column: Column) -> str:
        own = [spell(game) for game in board.request.baselines.percents(column)]
        lacking = [game for game in atari if game not in own]
        if len(own) <= 2:
            return f"played {listing(own)}" * bool(own)
        return f"played {len(own)} games" + f" (not {listing(lacking, 2)})" * bool(lacking)

    yield from _differing(board.everyone, protocol, "The protocols differ, which alone can change scores")
    if not at_one_budget(scored, board.games):
        yield from _differing(scored, frames, "The frames scored differ, which favours the longer training")
    yield from _differing(board.everyone, rule, "The scoring rules differ, which alone can reorder agents")
    text = "The games differ, so the aggregates cannot be compared"
    yield from _differing(board.columns, games, text, even_apart=True)


def _differing(
    columns: list[Column], aspect: Callable[[Column], str], text: str, even_apart: bool = False
) -> Iterator[Caveat]:
    """It marks the columns that differ from the first. Those that share no game count only `even_apart`."""
    groups = grouped(columns, aspect)
    pairs = combinations(map(Column.pooled, groups.values()), 2)
    if any(even_apart or shared_games(*pair) for pair in pairs):
        sides = [f"{whose(group)} {value}" for value, group in groups.items()]
        rest = ["and so on"] * (len(sides) > 4)
        _, *others = groups.values()
        yield Caveat(f"{text}: {'; '.join(sides[:4] + rest)}.", [c for group in others for c in group])


def _other_agents(board: Board) -> Iterator[Caveat]:
    """A column must not pass for a paper's agent when its name does not say how it differs."""
    warm = (column for column in board.everyone if "init_from" in column.variant)
    yield from _about(warm, "The frames of {} leave out those of the network that it started from.", True)
    published = {column.agent for column in board.everyone if column.origin.kind == "shipped"}
    plain = (column for column in board.everyone if column.agent in published and not column.variant)
    for settings, group in grouped(plain, changed_settings).items():
        yield from _about(group, f"With {settings}, {{}} need not score as the published agent does.", True)
    for ours, theirs, *_ in board.matchups:
        is_namesake = theirs.origin.kind == "shipped" and ours.agent == agent_key(theirs.heading)
        if is_namesake and ours.agent != theirs.agent and suiting(ours.agent, None):
            why = shipped_scores()[theirs.origin.names[0]].unlike_ours[theirs.heading]
            text = f"{theirs.label} is not the same agent as {ours.label}, and need not score alike: {why}."
            yield Caveat(text + _offer(ours, suiting(ours.agent, ours.protocol), "the same agent", board))


def _pruning(board: Board) -> Iterator[Caveat]:
    pruned = [column for column in board.columns if any(run.pruned for run in column.runs)]
    yield from _about(pruned, "These were pruned, so their scores are from fewer frames: {}.")
    rankings = {column: ranking for ranking in board.rankings for column in ranking.places}
    is_whole = not (board.request.games or board.request.rule.frames)
    for finalists in grouped(rankings, lambda column: column.finalists and column.sweep).values():
        why = "flattered by having been chosen on these runs, so use new seeds to confirm"
        is_over = not any(run.unfinished for run in Column.pooled(finalists).runs)
        leaders = [column for column, place in rankings[finalists[0]].places.items() if place == 1]
        if is_whole and is_over and leaders == finalists[:1] and len(finalists) == finalists[0].finalists:
            yield from _about(finalists[:1], f"The winner is {{}}. Its score is {why} it.")
        else:
            yield from _about(finalists, f"Halving kept {{}}. The scores are {why} them.")


def _faulty_runs(board: Board) -> Iterator[Caveat]:
    last = board.request.rule.last or 0
    faults: dict[str, Callable[[Run], bool]] = {
        "The score counter rolled over in {}, so the scores are too low": lambda run: run.score_rollover,
        "Training is unfinished in {}, so the scores may still change": lambda run: run.unfinished,
        f"There are fewer than {last} evaluations to average in {{}}, so the scores are noisier": (
            lambda run: bool(run.curve and len(run.curve.frames) < last)
        ),
    }
    for text, is_faulty in faults.items():
        if found := [(c, run) for c in board.everyone for run in filter(is_faulty, c.runs)]:
            names = (
                f"{column.label} on {board.request.spell(run.game)}" + f" (seed {run.seed})" * bool(run.seed)
                for column, run in found
            )
            yield Caveat(f"{text.format(count(len(found), 'run'))}: {listing(names, 2)}.", dict(found))
    yield from (Caveat(omission, is_omission=True) for omission in board.omissions)


def _unapplied(board: Board) -> Iterator[Caveat]:
    rule = board.request.rule
    group = [column for column in board.everyone if rule.last and column.rule != rule.description]
    yield from _about(group, f"There is one score a run for {{}}, so --rule {rule.name} was not applied.")
    others = [c for c in board.columns if rule.frames and not same_frames(c.frames or 0, rule.frames)]
    for reached, group in grouped(others, lambda c: c.reached.replace(NOT_STATED, "unknown")).items():
        why = f"there are none at the {frame_count(rule.frames or 0)} that --frames asks for"
        yield from _about(group, f"The scores of {{}} are at {reached} frames, because {why}.")
    for steps, group in grouped(board.everyone, lambda c: c.steps and frame_count(c.steps)).items():
        yield from _about(group, f"The log of {{}} counts to {steps}, and {STEPS_OR_FRAMES}", True)
    mixed = board.everyone * (len({column.source_label for column in board.everyone}) > 1)
    aspects = ("protocol", "frames", "rule")
    unstated = grouped(mixed, lambda c: listing(a for a in aspects if getattr(c, a) in (None, "")))
    for missing, group in unstated.items():
        yield from _about(group, f"The file does not state the {missing} of {{}}, which may differ unseen.")


def _thin_evidence(board: Board) -> Iterator[Caveat]:
    seeds = {column: set(map(len, column.scores.values())) for column in board.everyone if column.has_seeds}
    group = [column for column in seeds if len({run[:2] for run in column.runs}) < len(column.runs)]
    yield from _about(group, "A seed counts more than once in {}, so the intervals are too narrow.")
    ranked = [c for each in board.rankings if each.is_contest for c in each.places if c in seeds]
    group = [column for column in ranked if min(seeds[column]) < FEWEST_SEEDS]
    few = "one seed" if all(max(seeds[column]) == 1 for column in group) else f"under {FEWEST_SEEDS} seeds"
    yield from _about(group, f"The ranking shows little: {{}} had {few} a game, and more could reorder it.")
    group = [column for column in board.columns if len(seeds.get(column, ())) > 1]
    yield from _about(group, "The games of {} have unequal numbers of seeds, so weigh unequally in the IQM.")
    estimates = {column: each.median_estimate for column, each in board.aggregates.items()}
    group = [column for column, each in estimates.items() if each and each.value < LOWEST_FITTED]
    yield from _about(group, f"The estimated median of {{}} is unreliable, being under {LOWEST_FITTED:g}%.")
