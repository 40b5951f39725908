"""The reasons why a table's numbers may not be comparable: a line each, with the value first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from string import ascii_lowercase
from typing import NamedTuple, TypeVar

from distrl.games import ATARI_57, GAME_SETS
from distrl.scores.analysis.matchups import Matchup
from distrl.scores.analysis.statistics import Aggregates
from distrl.scores.analysis.subsets import LOWEST_FITTED
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Run
from distrl.scores.protocol import GameProtocol, in_words
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import count, frame_count, listing, setting

T = TypeVar("T", bound=Hashable)
Item = TypeVar("Item")

_FEWEST_SEEDS = 3  # Resampling two seeds can give no interval wider than the gap between them.
_MOST_SIDES = 4
_FRAMES_OF_100K = 400_000
_GAMES_OF_100K = set(GAME_SETS["atari26"])


class Caveat(NamedTuple):
    text: str
    columns: Iterable[Column] = ()  # That it is about.
    is_omission: bool = False  # Only the source knew it: it cannot be worked out again from the scores.
    mark: str = ""  # A letter that those columns carry, unless they are all there are.
    is_of_extent: bool = False  # Frames or games differ, which a pair at equal frames does not suffer from.


def find_caveats(
    columns: list[Column],
    matchups: list[Matchup],
    aggregates: dict[Column, Aggregates],
    omissions: list[str],
    rule: ScoringRule,
    baselines: Baselines,
) -> list[Caveat]:
    """The most serious first."""
    finder = _Finder(columns, matchups)
    caveats = [
        *finder.protocols(),
        *finder.warm_starts(),
        *(each._replace(is_of_extent=True) for each in finder.budgets()),
        *finder.rules(),
        *(each._replace(is_of_extent=True) for each in finder.games()),
        *finder.faulty_runs(),
        *(Caveat(omission, is_omission=True) for omission in omissions),
        *finder.unusual_settings(),
        *finder.unapplied(rule),
        *finder.unstated(),
        *finder.seeds(),
        *finder.narrow_aggregates(aggregates),
        *finder.unsuitable(baselines),
    ]
    letters = iter(ascii_lowercase)
    return [
        caveat._replace(mark=next(letters, "*")) if finder.tells_apart(set(caveat.columns)) else caveat
        for caveat in caveats
    ]


def grouped(items: Iterable[Item], aspect: Callable[[Item], T | None]) -> dict[T, list[Item]]:
    """Those whose aspect is empty are left out."""
    groups = defaultdict(list)
    for item in items:
        if value := aspect(item):
            groups[value].append(item)
    return groups


def whose(group: list[Column], columns: list[Column], references: list[Column]) -> str:
    """ "c51, dqn", "our 7 runs" or "the 6 published": the shortest way to point at a group of columns."""
    if len(group) <= 2:
        return listing(column.label for column in group)
    is_alone = len({column.origin for column in columns}) == 1

    def kind(column: Column) -> str:
        if column.origin.kind == "shipped" and not column.has_curves:
            return "published"
        is_ours = column.origin.kind == "runs" or (
            is_alone and column.origin.kind == "file" and column.has_seeds
        )
        return "ours" if is_ours and column not in references else f"of {column.source_label}"

    everyone, parts = grouped(columns + references, kind), []
    for name, members in grouped(group, kind).items():
        if len(members) < max(len(everyone[name]), 2):
            parts += [column.label for column in members]
        elif name == "ours":
            parts.append(f"our {sum(len(column.runs) for column in members)} runs")
        else:
            parts.append(f"the {len(members)} {name}")
    return listing(parts, 2 if len(parts) > 3 else 3)


class _Finder:
    def __init__(self, columns: list[Column], matchups: list[Matchup]) -> None:
        self.columns = columns
        self.references = list(dict.fromkeys(each.theirs.column for each in matchups))
        self.everyone = columns + self.references
        # A reference that stops where the runs do has no budget of its own to differ in.
        unequal = dict.fromkeys(each.theirs.column for each in matchups if not each.is_at_equal_frames)
        self.budgeted = [*columns, *unequal]

    def tells_apart(self, affected: set[Column]) -> bool:
        return bool(affected) and affected != set(self.columns) and affected != set(self.everyone)

    def protocols(self) -> Iterator[Caveat]:
        groups = grouped(self.everyone, lambda column: column.protocol)

        def describe(protocol: GameProtocol) -> str:
            own = [
                each for each in protocol.departures if any(each not in other.departures for other in groups)
            ]
            if protocol.base == "paper" and own:
                return f"Protocol with {listing((in_words(*each) for each in own), 4)}"
            if protocol.base == "paper":
                return "Without" if protocol.departures else "Paper protocol"
            return f"Protocol {protocol}"

        yield from self._differing(groups, describe)

    def warm_starts(self) -> Iterator[Caveat]:
        if group := [column for column in self.everyone if column.is_warm_started]:
            value = "Started from a trained network, whose frames are not counted"
            yield self._about(value, group)._replace(is_omission=True)

    def budgets(self) -> Iterator[Caveat]:
        groups = grouped(self.budgeted, lambda column: column.frames)
        first = next(iter(groups), None)
        yield from self._differing(groups, lambda frames: frame_count(frames) + " frames" * (frames == first))

    def rules(self) -> Iterator[Caveat]:
        yield from self._differing(grouped(self.everyone, lambda column: column.rule), str.capitalize)

    def games(self) -> Iterator[Caveat]:
        yield from self._differing(grouped(self.columns, lambda column: tuple(column.scores)), _coverage)

    def faulty_runs(self) -> Iterator[Caveat]:
        yield from self._runs(
            "with a score counter that rolled over, so too low", lambda run: run.score_rollover
        )
        yield from self._runs("unfinished, and scored so far", lambda run: run.unfinished)

    def unusual_settings(self) -> Iterator[Caveat]:
        """A column must not pass for a paper's agent when its name does not say how it differs."""
        groups = grouped(
            self.everyone, lambda column: listing((setting(*e) for e in column.unusual.items()), 4)
        )
        for settings, group in groups.items():
            yield self._about(f"{settings}, not as usual", group)._replace(is_omission=True)

    def unapplied(self, rule: ScoringRule) -> Iterator[Caveat]:
        if rule.last and (group := [column for column in self.everyone if column.rule != rule.description]):
            yield self._about(f"One score a run, so --rule {rule.name} was not applied", group)
        if rule.frames and (group := [column for column in self.budgeted if column.frames != rule.frames]):
            yield self._about(f"Not at {frame_count(rule.frames)} frames", group)
        yield from self._runs(
            f"with fewer than {rule.last} evaluations to average",
            lambda run: bool(run.curve and len(run.curve.frames) < (rule.last or 0)),
            self.columns,
        )

    def unstated(self) -> Iterator[Caveat]:
        def missing(column: Column) -> str:
            aspects = {"protocol": column.protocol, "frames": column.frames, "rule": column.rule}
            return ", ".join(name for name, value in aspects.items() if not value)

        if len({column.source_label for column in self.everyone}) > 1:
            for aspects, group in grouped(self.everyone, missing).items():
                yield self._about(f"{aspects.capitalize()} not stated, so not checked", group)

    def seeds(self) -> Iterator[Caveat]:
        counts = {
            column: set(map(len, column.scores.values())) for column in self.everyone if column.has_seeds
        }
        times = Counter((column, run.game, run.seed) for column in counts for run in column.runs)
        if group := list(dict.fromkeys(key[0] for key, seen in times.items() if seen > 1)):
            yield self._about("A seed counts more than once, so intervals are too narrow", group)
        if group := [column for column, seeds in counts.items() if 1 < max(seeds) < _FEWEST_SEEDS]:
            yield self._about(f"Fewer than {_FEWEST_SEEDS} seeds a game, so intervals are too narrow", group)
        if group := [column for column, seeds in counts.items() if len(seeds) > 1]:
            yield self._about("Unequal numbers of seeds, so games weigh unequally in the IQM and gap", group)

    def narrow_aggregates(self, aggregates: dict[Column, Aggregates]) -> Iterator[Caveat]:
        estimates = {column: each.median_estimate for column, each in aggregates.items()}
        if group := [column for column, each in estimates.items() if each and each.value < LOWEST_FITTED]:
            yield self._about(
                f"Under {LOWEST_FITTED:g}%, where the estimate of the median was not fitted", group
            )
        (games, *others) = {
            tuple(game for game in column.scores if game in ATARI_57) for column in self.columns
        }
        if games and not others and games not in (GAME_SETS["atari57"], GAME_SETS["atari26"]):
            is_100k = all(column.frames == _FRAMES_OF_100K for column in self.columns)
            whole, name = (26, "Atari 100k") if is_100k and set(games) < _GAMES_OF_100K else (57, "Atari-57")
            yield Caveat(f"{len(games)} of the {whole} games, so the aggregates are not {name}'s.")

    def unsuitable(self, baselines: Baselines) -> Iterator[Caveat]:
        if games := sorted(
            {game for column in self.columns for game in column.scores if game not in baselines}
        ):
            yield Caveat(f"{listing(games, 4)}: no human or random baselines, so raw scores only.")
        normalised = [column for column in self.everyone if any(game in baselines for game in column.scores)]
        if group := [each for each in normalised if each.protocol and each.protocol.departs_from_baselines]:
            yield self._about("Another protocol than the human and random baselines'", group)

    def _about(self, value: str, group: list[Column]) -> Caveat:
        return Caveat(f"{value}: {whose(group, self.columns, self.references)}.", group)

    def _differing(self, groups: dict[T, list[Column]], describe: Callable[[T], str]) -> Iterator[Caveat]:
        """It marks the columns that differ from the first."""
        if len(groups) > 1:
            sides = [self._about(describe(value), group).text for value, group in groups.items()]
            rest = [f"And {len(sides) - _MOST_SIDES} more."] * (len(sides) > _MOST_SIDES)
            _, *others = groups.values()
            yield Caveat(
                " ".join(sides[:_MOST_SIDES] + rest), [column for group in others for column in group]
            )

    def _runs(
        self, value: str, condition: Callable[[Run], bool], among: list[Column] | None = None
    ) -> Iterator[Caveat]:
        found = [
            (column, f"{column.label} {game}" + (f" seed {run.seed}" if run.seed else ""))
            for column in among or self.everyone
            for game, runs in column.runs_by_game.items()
            for run in runs
            if condition(run)
        ]
        if found:
            text = f"{count(len(found), 'run')} {value}: {listing((name for _, name in found), 2)}."
            yield Caveat(text, {column for column, _ in found})


def _coverage(games: tuple[str, ...]) -> str:
    missing = [game for game in ATARI_57 if game not in games]
    if len(games) <= 2:
        return f"{count(len(games), 'game')} ({', '.join(games)})"
    return f"{len(games)} games" + (f" (no {', '.join(missing)})" if 0 < len(missing) <= 2 else "")
