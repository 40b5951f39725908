"""Stable-Baselines3's monitor.csv, as a log of the mean return of the last 100 training episodes.

Each episode from the 100th on gives one evaluation. A file with fewer episodes gives a single evaluation.
"""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from distrl.errors import DistrlError
from distrl.files.numbers import StoredNumber
from distrl.games import find_game

HEADER = re.compile(rb'"?#\{[^\r\n]*\}"?,*\s+r,l,t\b')
NOTE = "The scores in {} are means of up to 100 training episodes, so they need not match an evaluation's."
_EPISODE = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?), *(\d{1,15}),.*", re.I)


def monitor_rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """`l` counts the environment's steps, which are four frames each unless its Atari id skips none."""
    env_id = match[1] if (match := re.search(r'"env_id"+: *"+(?!None")([^"]+)', text)) else ""
    skip, game = 4 if find_game(env_id) and "NoFrameskip" not in env_id else 1, [env_id] * bool(env_id)
    frames, returns, rows = 0, deque[float](maxlen=100), []
    for number, line in enumerate(text.splitlines(keepends=True), start=1):
        if episode := _EPISODE.fullmatch(line.strip()):
            frames += skip * int(episode[2])
            returns.append(float(episode[1]))
            rows.append((number, [str(frames), StoredNumber(sum(returns) / len(returns)), "training", *game]))
        elif line[-1] in "\r\n" and not re.match(r'"?#|r,l,t|[\s,]*$', line):  # The last may be half-written.
            raise DistrlError(f"{path}, row {number}: it is not an episode's r, l and t.")
    yield 1, ["frame", "eval_return", "protocol", *["game"] * bool(env_id)]
    yield from rows[99:] or rows[-1:]  # A lucky first few episodes must not pass for the best hundred.
