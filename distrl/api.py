"""The Python interface, for scripts and notebooks."""

import signal
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import gymnasium
from omegaconf import DictConfig

from distrl.configs.compose import compose_config
from distrl.configs.own_files import OwnFiles
from distrl.configs.resuming import config_to_train
from distrl.configs.schema import Config
from distrl.envs.stacked import StackedEnv
from distrl.errors import DistrlError, RunFailed
from distrl.policy import playback
from distrl.policy.policy import Policy
from distrl.runs import start
from distrl.runs.trials.trial import try_on_cpu
from distrl.stored import Result, RunFolder, metrics
from distrl.stored.settings import flatten
from distrl.system.paths import from_home

Overrides = Sequence[str] | Mapping[str, object] | DictConfig


def train(
    overrides: Overrides = (),
    *,
    on_evaluation: start.OnEvaluation | None = None,
    on_metrics: start.OnMetrics | None = None,
    trust_code: bool = False,
) -> Path:
    """Does what `distrl train OVERRIDES` does, and returns the run folder.

    `on_evaluation` gets each new row of the results. If it raises, the run is saved and stopped, and the
    exception passes on to the caller. After `distrl.errors.Pruned`, the run's state is `pruned`.
    `on_metrics` gets the frames and values of each TensorBoard point, and cannot stop the run.
    """
    words, files = _command(overrides)
    return train_config(config_to_train(words, trust_code, files), on_evaluation, on_metrics)


def train_config(
    config: Config, on_evaluation: start.OnEvaluation | None = None, on_metrics: start.OnMetrics | None = None
) -> Path:
    ending = start.train(config, start.Control(on_evaluation, on_metrics))
    if ending.signal is not None:
        # The run is saved; now the signal means what it did to the caller.
        signal.raise_signal(ending.signal)
        # The caller ignored or handled it, and must not take the run for a finished one.
        name = signal.Signals(ending.signal).name
        raise RunFailed(f"{name} stopped the run at {ending.frames:,} frames. The same call resumes it")
    if ending.late_signal is not None:
        signal.raise_signal(ending.late_signal)  # The run is finished, but the caller's next must not start.
    return ending.folder.path


def load_policy(
    run_dir: str | PathLike[str],
    *,
    checkpoint: str | int = "last",
    device: str = "cpu",
    trust_code: bool = False,
) -> Policy:
    """Loads the "last", the "best" or a frame count's network. Only `trust_code` imports user classes."""
    return Policy(RunFolder(from_home(run_dir)), str(device), trust_code, checkpoint)


def evaluate(
    run_dir: str | PathLike[str],
    overrides: Overrides = (),
    *,
    checkpoint: str | int = "last",
    episodes: int | None = None,
    seed: int = 0,
    epsilon: float | None = None,
    risk: str = "mean",
    device: str = "auto",
    trust_code: bool = False,
) -> list[float]:
    """Does what `distrl evaluate` does, and returns each episode's score."""
    policy = load_policy(run_dir, checkpoint=checkpoint, device=device, trust_code=trust_code)
    playback.set_evaluation(policy, _as_list(overrides), episodes, None, epsilon)
    return playback.evaluate(policy, risk, seed).returns


def make_env(source: Overrides | Policy = (), *, render_mode: str | None = None) -> gymnasium.Env:
    """Returns the environment that the overrides name, or that a policy trained on, as agents see it."""
    config = source.config if isinstance(source, Policy) else compose_config(*_command(source))
    return StackedEnv(config, render_mode)


def read_results(run_dir: str | PathLike[str]) -> list[Result]:
    """Returns one named tuple for each evaluation. `pandas.DataFrame` accepts the list as it is."""
    return RunFolder(from_home(run_dir)).read_results()


def read_metrics(run_dir: str | PathLike[str]) -> dict[str, dict[int, float]]:
    """Returns each logged metric's values, by frames. `pandas.DataFrame` accepts the dict as it is."""
    return metrics.read_metrics(RunFolder(from_home(run_dir)))


def check_agent(overrides: Overrides = ()) -> None:
    """Raises a `DistrlError` that says what to fix, unless the agent and network can be trained."""
    try_on_cpu(compose_config(*_command(overrides)), is_strict=True)


def _command(overrides: Overrides) -> tuple[list[str], OwnFiles]:
    if isinstance(overrides, DictConfig):
        return [], OwnFiles(cfg=overrides)
    return _as_list(overrides), OwnFiles()


def _as_list(overrides: Overrides) -> list[str]:
    if isinstance(overrides, str | PathLike):
        example = overrides.split() if isinstance(overrides, str) else [f"run_dir={overrides}"]
        raise DistrlError(f"overrides is a list of key=value strings, such as {example}, or a dict")
    if isinstance(overrides, Mapping):
        return [f"{key}={_as_typed(value)}" for key, value in flatten(overrides).items()]
    return list(overrides)


def _as_typed(value: object) -> str:
    if isinstance(value, list | tuple):
        items = (f"'{item}'" if isinstance(item, str | PathLike) else _as_typed(item) for item in value)
        return f"[{','.join(items)}]"
    return "null" if value is None else str(value)
