"""Playing episodes with a saved policy."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from distrl.configs.checks import check_config
from distrl.configs.compose import Composed, compose, has_no_effect
from distrl.configs.overrides import split
from distrl.configs.resuming import with_values
from distrl.envs import SeparateEmulators
from distrl.errors import DistrlError, unknown_name
from distrl.policy import calibration
from distrl.policy.evaluation import Evaluator, Scores
from distrl.policy.policy import Policy
from distrl.stored import Calibration
from distrl.stored.settings import flatten
from distrl.system.terminal import status_line
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied

_PLAYING_KEYS = (
    *("env.frame_skip", "env.max_pool", "env.sticky_actions", "env.max_noops", "env.mode", "env.difficulty"),
    *("env.max_game_frames", "env.threads"),
    *("eval.frames", "eval.episodes", "eval.epsilon", "eval.noise", "eval.num_envs"),
)


def set_evaluation(
    policy: Policy, overrides: Sequence[str], episodes: int | None, frames: int | None, epsilon: float | None
) -> None:
    """Changes how the policy is evaluated. Whatever is not given stays as in the run's own evaluations."""
    texts = dict(map(split, overrides))
    for key, value in {"eval.episodes": episodes, "eval.frames": frames, "eval.epsilon": epsilon}.items():
        if value is not None and texts.setdefault(key, str(value)) != str(value):
            raise DistrlError(f"{key} is given twice, as {texts[key]} and as {value}")
    stored = flatten(asdict(policy.config))
    for key in sorted(texts.keys() - {*_PLAYING_KEYS}):
        if key not in stored:
            raise unknown_name("key", key, _PLAYING_KEYS)
        raise DistrlError(
            f"{key} belongs to the training. A run can play with other values of {', '.join(_PLAYING_KEYS)}"
        )
    wanted = compose([f"{key}={text}" for key, text in texts.items()]).config
    assert wanted.given
    config = with_values(policy.config, wanted, wanted.given.keys)
    check_config(config, trains=False)
    for key, setting in Composed(config, stored, None).idle_changes().items():
        raise has_no_effect(key, setting)
    policy.config.env, policy.config.eval = resolve_auto(config).env, config.eval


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
