"""Progress bars, which go to standard error and only to a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def bar_console() -> Console | None:
    """Returns a console for progress bars, or None where a bar cannot be redrawn in place."""
    console = Console(stderr=True, soft_wrap=True)
    return console if sys.stderr.isatty() and console.is_interactive else None


def tracked(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    console = bar_console()
    return track(items, description, total, console=console, transient=True) if console else items


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yields a function that rewrites a one-line status on the terminal."""
    if console := bar_console():
        with console.status("") as status:
            yield status.update
    else:
        yield lambda text: None
