"""What every source becomes: a column of scores for each agent, or each variant of one."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from distrl.runs import RunFolder

CLOSED_FORM = "_closed_form"  # Ends the name of an agent that imputes without SciPy.
MEAN_OF = "mean of "  # Starts the seed of a score that a paper has already averaged.


class Curve(NamedTuple):
    frames: np.ndarray  # [evaluations], increasing
    returns: np.ndarray  # [evaluations]


class Run(NamedTuple):
    game: str
    seed: str  # Empty where the source does not say.
    score: float
    frames: int | None = None  # Of the last evaluation that counted.
    unfinished: bool = False
    score_rollover: bool = False
    curve: Curve | None = None
    folder: RunFolder | None = None


@dataclass(eq=False)
class Column:
    """Runs with the same settings. An empty `rule` or `protocol`, or no `frames`, means "not stated"."""

    name: str
    source: str
    runs: list[Run]
    rule: str = ""
    protocol: str = ""
    frames: int | None = None  # The budget, which an unfinished run has not reached.
    credit: str = ""  # A published table's citation and provenance.

    @property
    def agent(self) -> str:
        """The same for "ER-DQN", "er_dqn_closed_form" and "er_dqn (optimizer.lr=0.0001)"."""
        return re.sub(r"[\W_]", "", self.name.partition(" (")[0].removesuffix(CLOSED_FORM).lower())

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

    @property
    def has_seeds(self) -> bool:
        """Whether each score is one run's, so that their spread means something."""
        return all(run.seed and not run.seed.startswith(MEAN_OF) for run in self.runs)

    @property
    def has_curves(self) -> bool:
        return all(run.curve for run in self.runs)


@dataclass
class Source:
    columns: list[Column]
    omissions: list[str] = field(default_factory=list)  # What was left out, or the columns do not show.
    # What `--columns` may name: the agents before any was chosen or renamed, and the files' headings.
    agents: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
