"""Errors that the command line shows as one short message, without a traceback, and notices."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from importlib.util import find_spec


class DistrlError(Exception):
    """The user can put this error right, and its message names the cause."""

    exit_status = 2


class RunFailed(DistrlError):
    """A run that had started cannot go on. Its last checkpoint is whole."""

    exit_status = 1


class ReplayOutgrewMemory(RunFailed):
    """The replay buffer cannot grow. This is raised between steps, so a checkpoint can still be written."""


class Pruned(Exception):
    """An `on_evaluation` callback raises this to drop a run, which is saved and can be continued later."""


class BadArgument(ValueError):
    """A class that a config names got a bad argument. The message starts with the argument's name."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise BadArgument(message)


def say(text: str, is_error: bool = False) -> None:
    stream = sys.stderr if is_error else sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # A closed terminal is no reason to leave the jobs, nor to fail when Python flushes at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def notice(text: str) -> None:
    """Tells the user something on standard error, without stopping anything."""
    with suppress(OSError):  # The terminal may be gone.
        print(f"notice: {text}", file=sys.stderr)


def first_line(error: BaseException) -> str:
    """Shortens another library's exception to one line that fits in a message of ours."""
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(":. ")


def is_out_of_memory(error: object) -> bool:
    """Checks the message as well as the class: PyTorch and Zstandard have no class for running out of RAM."""
    words = "allocate memory|out of memory|ALLOC_FAILED|not enough memory"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))


def machine_fault(error: BaseException) -> str | None:
    """Returns a message if memory ran out or the GPU failed, so that no file or agent gets the blame."""
    if is_out_of_memory(error):
        return "out of memory: free some, or choose smaller settings"
    if re.search("(CUDA|HIP)( driver)? error|cuDNN|CUDNN_STATUS|CUBLAS_STATUS", str(error)):
        return f"the GPU failed ({first_line(error)}), and `distrl doctor` may find out why"
    return None


def install_command(requirement: str) -> str:
    """Returns a pip command for this Python: after `scripts/distrl`, a bare `pip` belongs to another one."""
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])


def require_extra(extra: str, needed_by: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise DistrlError(f"{needed_by} needs {', '.join(missing)}: {install_command(f'distrl[{extra}]')}")


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> DistrlError:
    """Returns the error for a mistyped name, which offers the nearest valid ones, or all if they are few."""
    names = sorted(valid)
    nearest = get_close_matches(name.lower(), names, n=3) or get_close_matches(name, names, n=3)
    if nearest:
        hint = f"Did you mean {' or '.join(nearest)}?"
    elif len(names) <= 20:
        hint = f"Choose from {', '.join(names)}."
    else:
        hint = f"The nearest are {', '.join(get_close_matches(name.lower(), names, n=3, cutoff=0))}."
    return DistrlError(f"unknown {kind} {name!r}. {hint}")
