"""Scoring a frozen policy on environments of its own."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import EpisodeStreams, SeparateEmulators, Timestep, make_separate_emulators
from distrl.system.seeding import derive_seed
from distrl.training.actor import Actor

_REPORT_EVERY_ROUNDS = 100


@dataclass
class Scores:
    """Collects the unclipped scores of whole episodes."""

    returns: list[float] = field(default_factory=list)
    rolled_over: bool = False

    def add(self, timestep: Timestep, counted: np.ndarray | bool = True) -> None:
        # Both are rare, and counting is several times faster than indexing or `any`.
        if np.count_nonzero(timestep.last):
            self.returns += timestep.score[timestep.last & counted].tolist()
        if np.count_nonzero(timestep.reward):
            self.rolled_over |= bool((timestep.rolled_over & counted).any())

    @property
    def mean(self) -> float | None:
        return math.fsum(self.returns) / len(self.returns) if self.returns else None


class Evaluator:
    """Plays evaluation episodes. It calls `report` with its progress, as a stalling policy is slow."""

    def __init__(
        self,
        config: Config,
        action_values: Callable[[Tensor], Tensor],
        capture: bool = True,
        emulators: SeparateEmulators | None = None,
        report: Callable[[str], None] = lambda status: None,
    ) -> None:
        self._config = config
        self._report = report
        self.emulators = emulators or make_separate_emulators(
            config, min(config.eval.num_envs, config.eval.episodes or 2**31)
        )
        self._is_stepping = False
        self.actor = Actor(action_values, self.emulators, config, capture=capture)

    def play(self, seed: int) -> Iterator[tuple[Timestep, np.ndarray]]:
        """Yields each timestep, once the actor has seen it, and which environments' episodes count.

        No episode starts once the budget is spent, and every one that started is played to its end:
        dropping unfinished episodes would favour short ones. The environments play their next step while
        the caller has its turn.
        """
        if self._is_stepping:  # An earlier play was abandoned.
            self._is_stepping = False
            self.emulators.receive()
        env, budget = self._config.env, self._config.eval
        streams = EpisodeStreams(self.emulators, replace(env, reseed_every_frames=2**62), seed)
        counted = np.ones(self.emulators.count, bool)
        started, frames, rounds = self.emulators.count, 0, 0
        while counted.any():
            if rounds % _REPORT_EVERY_ROUNDS == 0:
                ended, asked = started - counted.sum(), f" of {budget.episodes:,}" if budget.episodes else ""
                self._report(f"evaluating: {ended:,}{asked} episodes ended in {frames:,} frames")
            timestep, has_counted = streams.timestep, counted.copy()
            actions = self.actor.choose(timestep, budget.epsilon, derive_seed(seed, "act", rounds))
            for index in np.flatnonzero(timestep.last & counted):
                has_budget = started < budget.episodes if budget.episodes else frames < budget.frames
                counted[index] = has_budget
                started += has_budget
                if not has_budget:
                    self.emulators.stop(int(index))
            streams.send(actions)
            self._is_stepping = True
            yield timestep, has_counted
            self._is_stepping = False
            streams.receive()
            frames += int(counted.sum()) * env.frame_skip
            rounds += 1

    def evaluate(self, seed: int) -> Scores:
        """The same seed plays the same episodes again."""
        scores = Scores()
        for timestep, counted in self.play(seed):
            scores.add(timestep, counted)
        return scores
