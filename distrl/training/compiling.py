"""Whether a run compiles its update, and how."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

import torch

from distrl.configs.schema import Config

P = ParamSpec("P")
T = TypeVar("T")

# Compiling takes about half a minute, and saves a typical agent 0.4 ms a gradient step on an H100.
_STEPS_THAT_REPAY = 75_000

# Compiled code draws the same random numbers as eager code, so that the two can be compared. In PyTorch 2.11,
# the passes that reorder operations would swap the draws.
_OPTIONS = {"fallback_random": True, "reorder_for_locality": False, "reorder_for_peak_memory": False}
COMPILER: dict[str, Any] = {"backend": "inductor", "options": _OPTIONS}


def with_compile_choice(config: Config) -> Config:
    """Replaces `compile=auto`. The device has been chosen already."""
    if config.compile != "auto":
        return config
    is_long = config.schedule.updates_by(config.frames) >= _STEPS_THAT_REPAY
    return replace(config, compile=config.device != "cpu" and is_long)


def compiled(function: Callable[P, T], config: Config) -> Callable[P, T]:
    """Returns `function` itself, unless the run compiles. Then it is compiled whole, or its call raises."""
    if config.compile is not True:
        return function
    return torch.compile(function, fullgraph=True, dynamic=False, **COMPILER)
