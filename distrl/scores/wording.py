"""Numbers, settings and lists as the tables' sentences put them."""

import json
import math
from collections.abc import Iterable
from typing import Any

NOT_STATED = "not stated"
STEPS_OR_FRAMES = "does not say of what. Add --units steps, for four Atari frames each, or --units frames."


def frame_count(frames: float) -> str:
    """200M, 1.5M, 400k, 960"""
    for size, unit in ((1e6, "M"), (1e3, "k")):
        if frames >= size:
            return f"{frames / size:.4g}{unit}"
    return f"{frames:.0f}"


def span(ends: Iterable[str]) -> str:
    """It gives "3 to 5", or "3" where both ends read the same."""
    return " to ".join(dict.fromkeys(ends))


def setting(key: str, value: Any) -> str:
    """It is written as it would be typed on the command line."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
    return f"{key}={text}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    """It gives "a, b and c", or "a, b and 3 more"."""
    names = list(dict.fromkeys(items))
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def natural_order(value: Any) -> tuple[float, str]:
    """This sort key puts numbers by size, and then everything else as text."""
    return value if isinstance(value, int | float) else math.inf, str(value)


def one_line(text: str) -> str:
    """Line breaks and terminal control codes in a name would break out of its cell."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
