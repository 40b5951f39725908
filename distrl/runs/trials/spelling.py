"""Refusing a misspelt method. It would override nothing, so the run would train without it."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from types import CodeType
from typing import Any

from distrl.agents import Agent
from distrl.errors import DistrlError
from distrl.extensions import Extension

_LEAST_LIKENESS = 0.75  # "priorities" and "priority" have 0.78.
_CODE_HOLDERS = ("__code__", "__wrapped__", "fget", "func")  # Of functions, decorators and properties.


def check_spelling(parts: Mapping[str, Agent | Extension]) -> None:
    """`parts` are by config key. A name that another of their methods uses is a helper's."""
    members = [(key, *member) for key, part in parts.items() for member in _own_members(type(part))]
    used = {found for _, name, member in members for found in _names_in(member) if found != name}
    for key, part in parts.items():
        base = Agent if isinstance(part, Agent) else Extension
        own = {name for owner, name, _ in members if owner == key}
        inherited = [name for name in vars(base) if not name.startswith("_") and name not in own]
        for name in sorted(own - used - set(dir(base))):
            if not name.startswith("_") and (meant := get_close_matches(name, inherited, 1, _LEAST_LIKENESS)):
                raise DistrlError(
                    f"{key} defines {name}, which nothing uses. Did you mean {meant[0]}? "
                    "If not, start its name with _"
                )


def _own_members(kind: type) -> Iterator[tuple[str, Any]]:
    for one in kind.__mro__:
        if not one.__module__.startswith(("distrl.", "torch.")):
            yield from vars(one).items()


def _names_in(member: Any) -> Iterator[str]:
    """Yields the names that a method or property reads, in its lambdas and comprehensions too."""
    if isinstance(member, CodeType):
        yield from member.co_names
        for constant in member.co_consts:
            yield from _names_in(constant)
    for holder in _CODE_HOLDERS:
        if (inner := getattr(member, holder, None)) is not None:
            yield from _names_in(inner)
