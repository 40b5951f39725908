"""Stable-Baselines3's monitor.csv, as a log with a row a training episode."""

import re
from collections.abc import Iterable, Iterator

from distrl.errors import DistrlError
from distrl.games import find_game

HEADER = re.compile(rb'"?#\{[^\r\n]*\}"?,*\s+r,l,t\b')
NOTE = (
    "The scores in {} are single training episodes, so the best one flatters the agent, "
    "and --rule last100 gives their usual mean."
)


def monitor_rows(first_line: str, rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """`l` counts the environment's steps, which are four frames each unless its Atari id skips none."""
    env_id = match[1] if (match := re.search(r'"env_id"+: *"+(?!None")([^"]+)', first_line)) else ""
    skip = 4 if find_game(env_id) and "NoFrameskip" not in env_id else 1
    frames = 0
    for number, cells in rows:
        if cells[0] == "r":
            yield number, ["frame", "eval_return", "protocol", *["game"] * bool(env_id)]
        elif len(cells) > 2 and cells[1].isdecimal():
            frames += skip * int(cells[1])
            yield number, [str(frames), cells[0], "training", *[env_id] * bool(env_id)]
        elif not cells[0].startswith("#"):
            raise DistrlError(f"row {number} of the monitor file is not an episode's r, l and t")
