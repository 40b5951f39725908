"""Numbers, settings and lists as the tables' sentences put them."""

import json
import math
from collections.abc import Iterable
from typing import Any

NOT_STATED = "not stated"


def frame_count(frames: float) -> str:
    """200M, 1.5M, 400k, 960"""
    for size, unit in ((1e6, "M"), (1e3, "k")):
        if frames >= size:
            return f"{frames / size:.7g}{unit}"
    return f"{frames:.0f}"


def setting(key: str, value: Any) -> str:
    """As it would be typed on the command line."""
    return (
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'), default=str)}"
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def natural_order(value: Any) -> tuple[float, str]:
    """A sort key: numbers by size, and then everything else as text."""
    return value if isinstance(value, int | float) else math.inf, str(value)


def one_line(text: str) -> str:
    """Line breaks and terminal control codes in a name would break out of its cell."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
