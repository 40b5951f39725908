"""Playing games with a saved policy."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from distrl.configs.checks import check_config
from distrl.envs import SeparateEmulators
from distrl.hardware.settings import applied
from distrl.playing import calibration
from distrl.playing.evaluation import Evaluator, Scores
from distrl.playing.policy import Policy
from distrl.runs import Calibration
from distrl.terminal import status_line


def set_evaluation(policy: Policy, episodes: int | None, frames: int | None, epsilon: float | None) -> None:
    """Those that are None stay as in the run's own evaluations."""
    settings = policy.config.eval
    if episodes is not None or frames is not None:
        settings = replace(settings, episodes=episodes, frames=settings.frames if frames is None else frames)
    policy.config.eval = settings if epsilon is None else replace(settings, epsilon=epsilon)
    check_config(policy.config)


def evaluator_for(
    policy: Policy,
    risk: str,
    emulators: SeparateEmulators | None = None,
    report: Callable[[str], None] = lambda status: None,
) -> Evaluator:
    capture = risk == "mean"  # A risk measure imputes, which SciPy does on the host, where no graph follows.
    return Evaluator(policy.config, partial(policy.action_values, risk=risk), capture, emulators, report)


def evaluate(policy: Policy, risk: str, seed: int) -> Scores:
    with applied(policy.config), status_line() as report:
        scores = evaluator_for(policy, risk, report=report).evaluate(seed)
    assert scores is not None
    return scores


def calibrate(policy: Policy, seed: int) -> tuple[Scores, Calibration]:
    with applied(policy.config), status_line() as report:
        evaluator = evaluator_for(policy, "mean", report=report)
        config = replace(policy.config, learning=replace(policy.config.learning, discount=policy.discount))
        return calibration.calibrate(config, evaluator, policy.predict, seed, policy.frames)
