"""Grouping items by something that they share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def grouped(items: Iterable[Item], aspect: Callable[[Item], Key | None]) -> dict[Key, list[Item]]:
    """Items whose aspect is empty are left out."""
    groups = defaultdict(list)
    for item in items:
        if value := aspect(item):
            groups[value].append(item)
    return dict(groups)
