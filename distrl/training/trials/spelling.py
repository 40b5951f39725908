"""Refusing a misspelt method. It would override nothing, so the run would train without it."""

import inspect
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from distrl.agents import Agent
from distrl.errors import DistrlError
from distrl.extensions import Extension

_LEAST_LIKENESS = 0.75  # "priorities" and "priority" have 0.78.


def check_spelling(parts: Mapping[str, Agent | Extension]) -> None:
    """`parts` are by config key. A name that any of them uses is a helper's, however it is spelt."""
    members = {key: _own_members(type(part)) for key, part in parts.items()}
    functions = (inspect.unwrap(one) for own in members.values() for one in own.values() if callable(one))
    used = {name for one in functions if inspect.isfunction(one) for name in one.__code__.co_names}
    for key, own in members.items():
        base = Agent if isinstance(parts[key], Agent) else Extension
        inherited = [name for name in vars(base) if not name.startswith("_") and name not in own]
        for name in sorted(own.keys() - used - set(dir(base))):
            if not name.startswith("_") and (meant := get_close_matches(name, inherited, 1, _LEAST_LIKENESS)):
                raise DistrlError(
                    f"{key} defines {name}, which nothing uses. Did you mean {meant[0]}? "
                    "If not, start its name with _"
                )


def _own_members(kind: type) -> dict[str, Any]:
    own = (one for one in reversed(kind.__mro__) if not one.__module__.startswith(("distrl.", "torch.")))
    return {name: member for one in own for name, member in vars(one).items()}
