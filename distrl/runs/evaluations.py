"""A run's evaluations. Each plays a frozen copy of the learner, so training may go on beside it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from torch import Tensor

from distrl.configs.games import is_gymnasium_id
from distrl.configs.schema import Config
from distrl.policy.evaluation import Evaluator, Scores
from distrl.system.seeding import derive_seed
from distrl.training.learner import Learner


def has_cores_to_spare(config: Config) -> bool:
    """Tells if a run gains by evaluating beside training. No result depends on the answer."""
    if is_gymnasium_id(config.game):  # Such environments play on the trainer's own thread.
        return False
    cores = int(config.env.threads) + int(config.imputation.workers)
    if config.device == "cpu":
        cores -= int(config.threads)
    return cores >= max(min(config.num_envs, config.eval.num_envs), 2)


class Evaluations:
    """At most one is in progress. `report` hears how far it has got, while training waits for it."""

    _scores: Scores

    def __init__(self, learner: Learner, report: Callable[[str], None]) -> None:
        self.frames = 0  # The evaluation in progress belongs to these frames. It is 0 if there is none.
        self.policy: dict[str, Any] = {}  # It is the learner's `policy_state` at those frames.
        self.is_over = False
        self._learner, self._config, self._report = learner, learner.config, report
        self._is_awaited = False
        self._rounds: Iterator[Any] = iter(())

    def begin(self, frames: int, policy: dict[str, Any]) -> None:
        self._frozen.load_policy_state(policy)
        self.frames, self.policy, self._scores = frames, policy, Scores()
        self._rounds = self._evaluator.play(derive_seed(self._config.seed, "evaluation", frames))

    def take_turn(self) -> None:
        """Plays for about as long as training's environments take for one round."""
        if self.frames:
            for _ in range(max(self._config.num_envs // int(self._config.env.threads), 1)):
                self._play_round()

    def finish(self, interrupted: Callable[[], bool]) -> Scores | None:
        """Plays the rest and returns the scores, or returns None if it is interrupted."""
        self._is_awaited = True
        while not self.is_over:
            if interrupted():
                return None
            self._play_round()
        self.frames, self.is_over, self._is_awaited = 0, False, False
        return self._scores

    def _play_round(self) -> None:
        if played := next(self._rounds, None):
            self._scores.add(*played)
        else:
            self.is_over = True

    @cached_property
    def _frozen(self) -> Learner:
        return self._learner.twin()

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._config, self._action_values, report=self._report_if_awaited)

    def _action_values(self, observation: Tensor) -> Tensor:
        return self._frozen.action_values(self._frozen.statistics(observation, False), False)

    def _report_if_awaited(self, status: str) -> None:
        if self._is_awaited:
            self._report(status)
