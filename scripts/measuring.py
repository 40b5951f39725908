"""What the measuring scripts share: a stopwatch that waits for the device, and tables in Markdown."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch


def rate(advance: Callable[[], int], seconds: float) -> float:
    """Units of work a second. The first call counts only if it alone takes `seconds`."""
    started = now()
    work = advance()
    if now() - started < seconds:
        started, work = now(), 0
    while time.perf_counter() - started < seconds:
        work += advance()
    return work / (now() - started)


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median and the range."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
