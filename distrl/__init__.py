"""Distributional reinforcement learning on Atari. docs/python.md lists everything that is public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distrl.api import (
        Result,
        check_agent,
        evaluate,
        load_policy,
        make_env,
        read_metrics,
        read_results,
        train,
    )
    from distrl.configs.shipped import register_configs
    from distrl.scores.notebook import scoreboard as scores  # What calling that package does.

__all__ = [
    "Result",
    "check_agent",
    "evaluate",
    "load_policy",
    "make_env",
    "read_metrics",
    "read_results",
    "register_configs",
    "scores",
    "train",
]
_MODULES = ("agents", "errors", "extensions", "maths", "scores")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})


def __getattr__(name: str) -> Any:
    """Imports on first use, because `distrl --help` and the imputation workers must start without torch."""
    if name in _MODULES:
        return import_module(f"distrl.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'distrl' has no attribute {name!r}")
    return getattr(
        import_module("distrl.configs.shipped" if name == "register_configs" else "distrl.api"), name
    )
