"""The reasons why a table's numbers may not be comparable, as plain sentences."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from distrl.games import ATARI_57
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Run
from distrl.scores.protocol import departs_from_baselines
from distrl.scores.rules import Rule
from distrl.scores.wording import count, frame_count, listing

_FEWEST_SEEDS = 3  # Resampling two seeds can give no interval wider than the gap between them.


def find_caveats(
    columns: list[Column], references: list[Column], rule: Rule, baselines: Baselines
) -> list[str]:
    everything = columns + references
    return [
        *_mismatches(everything),
        *_unapplied_rule(everything, rule),
        *_unfinished_runs(everything),
        *_missing_games(columns, references),
        *_unsuitable_baselines(everything, baselines),
        *_irregular_seeds(everything),
        *_too_few_seeds(everything),
    ]


def group_by(columns: Iterable[Column], describe: Callable[[Column], str]) -> dict[str, str]:
    """Description -> the names of the columns that have it. Empty descriptions are dropped."""
    groups = defaultdict(list)
    for column in columns:
        if description := describe(column):
            groups[description].append(column.name)
    return {description: listing(names) for description, names in groups.items()}


def _mismatches(columns: list[Column]) -> Iterator[str]:
    aspects: dict[str, Callable[[Column], str]] = {
        "protocol": lambda column: column.protocol,
        "frame budget": lambda column: f"{frame_count(column.frames)} frames" if column.frames else "",
        "scoring rule": lambda column: column.rule,
    }
    for aspect, describe in aspects.items():
        groups = group_by(columns, describe)
        if len(groups) > 1:
            sides = "; ".join(f"{names}: {description}" for description, names in groups.items())
            yield f"{aspect.capitalize()}s differ, so these scores are not directly comparable. {sides}."
    if len({column.source for column in columns}) > 1:
        unknown = group_by(
            columns, lambda column: listing(name for name in aspects if not aspects[name](column))
        )
        for missing, names in unknown.items():
            yield f"Not stated for {names}, and so not checked against the others: {missing}."


def _unapplied_rule(columns: list[Column], rule: Rule) -> Iterator[str]:
    fixed = [column for column in columns if not column.has_curves]
    if rule.last and (names := [column.name for column in fixed if column.rule != rule.description]):
        yield f"The rule {rule.name} was not applied to {listing(names)}: the source has one score a run."
    if rule.frames and (names := [column.name for column in columns if column.frames != rule.frames]):
        yield f"The budget of {frame_count(rule.frames)} frames does not hold for {listing(names)}."
    if short := _runs_where(
        columns, lambda run: bool(run.curve and len(run.curve.frames) < (rule.last or 0))
    ):
        yield f"Fewer than {rule.last} evaluations were averaged for {listing(short)}."


def _unfinished_runs(columns: list[Column]) -> Iterator[str]:
    if runs := _runs_where(columns, lambda run: run.unfinished):
        yield f"{count(len(runs), 'unfinished run')} scored on the evaluations so far: {listing(runs)}."
    if wrapped := _runs_where(columns, lambda run: run.score_rollover):
        yield (
            f"The game's score counter rolled over (score_rollover) in {count(len(wrapped), 'run')}, "
            f"so some returns are too low: {listing(wrapped)}."
        )


def _runs_where(columns: list[Column], condition: Callable[[Run], bool]) -> list[str]:
    return [
        f"{column.name} {game}" + (f" seed {run.seed}" if run.seed else "")
        for column in columns
        for game, runs in column.runs_by_game.items()
        for run in runs
        if condition(run)
    ]


def _missing_games(columns: list[Column], references: list[Column]) -> Iterator[str]:
    def coverage(column: Column) -> str:
        missing = [game for game in ATARI_57 if game not in column.scores]
        if len(missing) in (0, len(ATARI_57)):
            return ""
        return f"only {len(ATARI_57) - len(missing)} of the 57 scored, without {listing(missing)}"

    for covered, names in group_by(columns + references, coverage).items():
        yield f"Games are missing for {names}: {covered}. The aggregates are not Atari-57's."
    if len({frozenset(column.scores) for column in columns}) > 1:
        yield "The columns cover different games, so their aggregates are not directly comparable."


def _unsuitable_baselines(columns: list[Column], baselines: Baselines) -> Iterator[str]:
    if games := sorted({game for column in columns for game in column.scores if game not in baselines}):
        yield f"No human or random baselines for {listing(games)}: raw scores only, left out of aggregates."
    if names := [column.name for column in columns if departs_from_baselines(column.protocol)]:
        yield (
            f"The human and random baselines come from another protocol than that of {listing(names)}: "
            "30 no-op starts, no sticky actions, games of up to 30 minutes."
        )


def _irregular_seeds(columns: list[Column]) -> Iterator[str]:
    if names := [column.name for column in columns if len({*map(len, column.scores.values())}) > 1]:
        yield f"Games have unequal numbers of seeds in {listing(names)}, and IQM and gap weigh runs alike."
    seeds = Counter(_runs_where(columns, lambda run: True))
    if repeated := [run for run, times in seeds.items() if times > 1]:
        yield f"A seed counts more than once, which makes intervals too narrow: {listing(repeated)}."


def _too_few_seeds(columns: list[Column]) -> Iterator[str]:
    seeds = {column.name: max(map(len, column.scores.values())) for column in columns if column.has_seeds}
    has_intervals = any(most > 1 for most in seeds.values())
    if has_intervals and (names := [name for name, most in seeds.items() if most < _FEWEST_SEEDS]):
        yield f"Fewer than {_FEWEST_SEEDS} seeds a game in {listing(names)}, so intervals are too narrow."
