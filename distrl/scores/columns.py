"""What every source becomes: a column of scores for each agent, or each variant of one."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from distrl.runs import RunFolder
from distrl.scores.protocol import GameProtocol

CLOSED_FORM = "_closed_form"  # Ends the heading of an agent that imputes without SciPy.
MEAN_OF = "mean of "  # Starts the seed of a score that a paper has already averaged.


class ScoreCurve(NamedTuple):
    frames: np.ndarray  # [evaluations], increasing
    returns: np.ndarray  # [evaluations]


class Run(NamedTuple):
    game: str
    seed: str  # Empty where the source does not say.
    score: float
    frames: int | None = None  # Of the last evaluation that counted.
    unfinished: bool = False
    score_rollover: bool = False
    curve: ScoreCurve | None = None
    folder: RunFolder | None = None


class Origin(NamedTuple):
    kind: Literal["runs", "file", "shipped"]
    names: tuple[str, ...]  # The SOURCEs, as given.
    title: str = ""  # Of shipped scores, as a paper would cite them in a legend.
    credit: str = ""  # Their citation and provenance.


@dataclass(eq=False)
class Column:
    """Runs with the same settings. An empty `rule`, or no `protocol` or `frames`, means "not stated"."""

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
    # names.py gives these, once it has seen all the columns.
    name: str = ""  # For programs: the key in JSON and CSV.
    label: str = ""  # For people.
    source_label: str = ""

    @cached_property
    def runs_by_game(self) -> dict[str, list[Run]]:
        games = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: (run.game, len(run.seed), run.seed)):
            games[run.game].append(run)
        return dict(games)

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Game -> [seeds] raw scores."""
        return {game: np.array([run.score for run in runs]) for game, runs in self.runs_by_game.items()}

    @cached_property
    def means(self) -> dict[str, float]:
        """Game -> the mean raw score over seeds."""
        return {game: float(scores.mean()) for game, scores in self.scores.items()}

    @cached_property
    def has_seeds(self) -> bool:
        """Whether each score is one run's, so that their spread means something."""
        return all(run.seed and not run.seed.startswith(MEAN_OF) for run in self.runs)

    @property
    def is_warm_started(self) -> bool:
        return "init_from" in self.variant

    @cached_property
    def has_curves(self) -> bool:
        return all(run.curve for run in self.runs)


@dataclass
class Source:
    columns: list[Column]
    omissions: list[str] = field(default_factory=list)  # What was left out, or the columns do not show.
    headings: list[str] = field(default_factory=list)  # Of its files, for `--columns` to name.


def shared_games(*columns: Column) -> list[str]:
    return sorted(set.intersection(*(set(column.scores) for column in columns)))
