"""The Python interface, for scripts and notebooks."""

import signal
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import gymnasium

from distrl.configs.compose import compose_config
from distrl.envs.stacked import StackedEnv
from distrl.errors import DistrlError, RunFailed
from distrl.learning import contract
from distrl.playing.policy import Policy
from distrl.runs import Result, RunFolder
from distrl.training import run


def train(overrides: Sequence[str] = (), *, on_evaluation: run.OnEvaluation | None = None) -> Path:
    """Does what `distrl train OVERRIDES` does, and returns the run folder.

    `on_evaluation` gets each new row of the results. If it raises, the run is saved and stopped, and the
    exception passes on to the caller.
    """
    ending = run.train(compose_config(_as_list(overrides)), on_evaluation)
    if ending.signal is not None:
        # The run is saved; now the signal means what it did to the caller.
        signal.raise_signal(ending.signal)
        # The caller ignored or handled it, and must not take the run for a finished one.
        name = signal.Signals(ending.signal).name
        raise RunFailed(f"{name} stopped the run at {ending.frames:,} frames. The same call resumes it")
    return ending.folder.path


def load_policy(run_dir: str | PathLike[str], *, device: str = "cpu", trust_code: bool = False) -> Policy:
    """The run's last saved network. Classes from outside distrl are imported only with `trust_code`."""
    return Policy(RunFolder(Path(run_dir)), device, trust_code)


def make_env(source: Sequence[str] | Policy = (), *, render_mode: str | None = None) -> gymnasium.Env:
    """A game as agents see it: the one that these overrides name, or that a policy was trained on."""
    config = source.config if isinstance(source, Policy) else compose_config(_as_list(source))
    return StackedEnv(config, render_mode)


def read_results(run_dir: str | PathLike[str]) -> list[Result]:
    """A named tuple an evaluation. `pandas.DataFrame(read_results(...))` makes them a frame."""
    return RunFolder(Path(run_dir)).read_results()


def check_agent(overrides: Sequence[str] = ()) -> None:
    """Raises a `DistrlError` that says what to fix, unless the agent and network can be trained."""
    contract.check(compose_config(_as_list(overrides)))


def _as_list(overrides: Sequence[str]) -> list[str]:
    if isinstance(overrides, str):
        raise DistrlError(f"overrides is a list of key=value strings, such as {overrides.split()}")
    return list(overrides)
