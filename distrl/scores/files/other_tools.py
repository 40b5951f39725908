"""What other tools save that is no table. Each format becomes numbered rows of one, below a header."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from distrl.configs.games import find_game
from distrl.stored.numbers import StoredNumber

MONITOR = re.compile(rb'"?#\{[^\r\n]*\}"?,*\s+r,l,t\b')
_EPISODE = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?), *(\d{1,15}),.*", re.I)

Rows = Iterator[tuple[int, list[str]]]


def monitor_rows(text: str) -> Rows:
    """Stable-Baselines3's `l` counts steps. Only an Atari id says how many frames each of them is."""
    env_id = match[1] if (match := re.search(r'"env_id"+: *"+(?!None")([^"]+)', text)) else ""
    skip, game = 4 if find_game(env_id) and "NoFrameskip" not in env_id else 1, [env_id] * bool(env_id)
    frames, returns, rows = 0, deque[float](maxlen=100), []
    for number, line in enumerate(text.splitlines(keepends=True), start=1):
        if episode := _EPISODE.fullmatch(line.strip()):
            frames += skip * int(episode[2])
            returns.append(float(episode[1]))
            rows.append((number, [str(frames), StoredNumber(sum(returns) / len(returns)), "training", *game]))
        elif line[-1] in "\r\n" and not re.match(r'"?#|r,l,t|[\s,]*$', line):  # The last may be half-written.
            raise ValueError(f"row {number} is not an episode's r, l and t")
    yield 0, ["frame", "eval_return", "protocol", "game"] if game else ["step", "eval_return", "protocol"]
    yield from rows[99:] or rows[-1:]  # A lucky first few episodes must not pass for the best hundred.


def array_rows(archive: Mapping[str, Any]) -> Rows:
    arrays = {name: array for name, array in archive.items() if array.nbytes}
    if {"timesteps", "results"} <= arrays.keys():
        return _evaluation_rows(arrays["timesteps"], arrays["results"])
    return run_rows((game, array.tolist()) for game, array in arrays.items())


def _evaluation_rows(timesteps: Any, results: Any) -> Rows:
    """Stable-Baselines3 saves [evaluations] steps and [evaluations, episodes] returns."""
    if results.ndim != 2 or timesteps.shape != results.shape[:1]:
        raise ValueError("`results` must have a row of episodes for each of the `timesteps`")
    yield 0, ["timesteps", "eval_return"]
    for number, cells in enumerate(zip(timesteps, results.mean(axis=1, dtype=float), strict=True), start=1):
        yield number, list(map(StoredNumber, cells))


def run_rows(games: Iterable[tuple[str, Any]]) -> Rows:
    """Each game has a list with a score for each run, or a single score."""
    yield 0, ["game", "seed", "score"]
    for number, (game, scores) in enumerate(games, start=1):
        for seed, score in enumerate(scores) if isinstance(scores, list) else [("", scores)]:
            if isinstance(score, list | tuple):
                raise ValueError(f"{game[:40]!r} must have a list of numbers, one for each run")
            yield number, [game, str(seed), "" if score is None else StoredNumber(score)]
