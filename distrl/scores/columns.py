"""What every source becomes: a column of runs for each agent, or each variant of one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from distrl.scores.grouping import grouped
from distrl.scores.protocol import GameProtocol
from distrl.scores.wording import NOT_STATED, frame_count, span
from distrl.stored import RunFolder

CLOSED_FORM = "_closed_form"  # Ends the heading of an agent that imputes without SciPy.
MEAN_OF = "mean of "  # Starts the seed of a score that is already averaged.
KINDS = ("runs", "file", "shipped")  # Of sources, the user's own first.


class ScoreCurve(NamedTuple):
    frames: np.ndarray  # [evaluations], increasing
    returns: np.ndarray  # [evaluations]


class Run(NamedTuple):
    game: str
    seed: str  # Empty where the source does not say.
    score: float
    frames: int | None = None  # Of the last evaluation that counted.
    unfinished: bool = False
    pruned: bool = False
    score_rollover: bool = False
    curve: ScoreCurve | None = None
    folder: RunFolder | None = None
    interpolated: bool = False  # Whether the curve's last point lies between two evaluations.


class Origin(NamedTuple):
    kind: Literal["runs", "file", "shipped"]
    names: tuple[str, ...]  # The SOURCEs, as given.
    title: str = ""  # Of shipped scores, as a paper would cite them in a legend.
    credit: str = ""  # Their citation and provenance.

    def __str__(self) -> str:
        return ", ".join(self.names[:3]) + f" and {len(self.names) - 3} more" * (len(self.names) > 3)


class Place(NamedTuple):
    """Says where a named variant stands in its experiment's file."""

    position: int
    name: str
    crossed: str  # The values of the keys that are swept as well.


@dataclass(eq=False)
class Column:
    """Its runs have the same settings. An empty `rule`, `protocol` or `frames` means "not stated"."""

    heading: str  # What its source calls the agent.
    agent: str  # An `agent_key`, by which it finds its counterparts in other sources.
    origin: Origin
    runs: list[Run]
    rule: str = ""
    protocol: GameProtocol | None = None
    frames: int | None = None  # The budget, which an unfinished run has not reached.
    recipe: str = ""  # Another agent's, by which it was trained.
    variant: dict[str, Any] = field(default_factory=dict)  # The settings that tell it from its siblings.
    unusual: dict[str, Any] = field(default_factory=dict)  # Other settings that are not the shipped agent's.
    sweep: Path | None = None  # The folder of the sweep whose jobs its runs are.
    in_sweep: Place | None = None
    finalists: int = 0  # If halving kept it to the end, this many variants were kept.
    steps: int | None = None  # The length of a log that does not say whether it counts steps or frames.
    # names.py gives these, once it has seen all the columns.
    name: str = ""  # For programs: the key in JSON and CSV.
    label: str = ""  # For people.
    source_label: str = ""

    @staticmethod
    def pooled(columns: Iterable["Column"]) -> "Column":
        return Column("", "", Origin("runs", ()), [run for column in columns for run in column.runs])

    @cached_property
    def runs_by_game(self) -> dict[str, list[Run]]:
        in_order = sorted(self.runs, key=lambda run: (run.game, len(run.seed), run.seed))
        return grouped(in_order, lambda run: run.game)

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Game -> [seeds] raw scores."""
        return {game: np.array([run.score for run in runs]) for game, runs in self.runs_by_game.items()}

    @cached_property
    def means(self) -> dict[str, float]:
        return {game: float(scores.mean()) for game, scores in self.scores.items()}

    @cached_property
    def has_seeds(self) -> bool:
        """Whether each score is one run's, so that their spread means something."""
        return all(run.seed and not run.seed.startswith(MEAN_OF) for run in self.runs)

    @cached_property
    def has_curves(self) -> bool:
        return all(run.curve for run in self.runs)

    @property
    def order(self) -> tuple[Any, ...]:
        """The user's own come first, and named variants in the order of their file."""
        return KINDS.index(self.origin.kind), (str(self.sweep), self.in_sweep) if self.in_sweep else ()

    @property
    def reached(self) -> str:
        """It gives the frames behind the scores, such as "3M" or "1M to 3M"."""
        frames = [run.frames for run in self.runs if run.frames is not None]
        return span(map(frame_count, (min(frames), max(frames)))) if frames else NOT_STATED

    @property
    def label_at_frames(self) -> str:
        return self.label + f" at {self.reached} frames" * (self.reached != NOT_STATED)

    def only(self, games: Iterable[str]) -> "Column":
        return replace(self, runs=[run for game in games for run in self.runs_by_game.get(game, [])])


@dataclass
class Reading:
    columns: list[Column]
    omissions: list[str] = field(default_factory=list)  # What was left out, or the columns do not show.
    headings: list[str] = field(default_factory=list)  # Of its files, for `--columns` to name.


def shared_games(*columns: Column) -> list[str]:
    return sorted(set.intersection(*(set(column.scores) for column in columns)))


def same_frames(first: Any, second: Any) -> Any:
    """A log stops with its last episode, a little short of its budget, so 2% makes no difference."""
    return abs(first - second) <= 0.02 * np.maximum(first, second)


def at_one_budget(columns: list[Column], games: Iterable[str]) -> bool:
    """It tests whether, on each of the games, all the runs that state their frames had the same."""
    frames = ([run.frames for c in columns for run in c.runs_by_game.get(game, [])] for game in games)
    stated = ([each for each in of_game if each is not None] for of_game in frames)
    return all(same_frames(min(each), max(each)) for each in stated if each)


def mixes_bases(columns: Collection[Column]) -> bool:
    """Whether some have a score a game and others several, whose IQM is another statistic."""
    has_several = any(len(column.runs) > len(column.scores) for column in columns)
    return has_several and not all(column.has_seeds for column in columns)


def on_one_basis(columns: list[Column]) -> list[Column]:
    """Beside a paper's score a game, runs are averaged too."""
    if not mixes_bases(columns):
        return columns
    return [replace(c, runs=[Run(game, "", mean) for game, mean in c.means.items()]) for c in columns]
