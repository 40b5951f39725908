"""The memory and disk that a game's replay buffer is expected to take."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from distrl.configs.games import is_gymnasium_id
from distrl.replay.tiles import tiled_bytes

MEASURED_FILE = Path(__file__).with_name("random_play.csv")  # scripts/replay_memory.py writes it.

_BYTES_BESIDE_FRAME = 8 + 4 + 1 + 1 + 8  # Action, reward, continues, age and sampling weight.


class Shares(NamedTuple):
    """Both fields are fractions of the frames' raw size."""

    new_tiles: float
    disk: float


class ReplayBytes(NamedTuple):
    device: int
    host: int
    frames_on_disk: int
    rest_on_disk: int


def is_image(space: Box) -> bool:
    return space.dtype == np.uint8


def expected_shares(game: str) -> Shares:
    """Expects no savings for a Gymnasium game, and the worst measured for an unmeasured Atari game."""
    if is_gymnasium_id(game):
        return Shares(1, 1)
    measured = _random_play().get(game) or Shares(*map(max, *_random_play().values()))
    # An agent that has learnt sees more of a game than random play does.
    return Shares(1.25 * measured.new_tiles + 0.02, 1.25 * measured.disk)


def replay_bytes(transitions: int, frame_space: Box, game: str) -> ReplayBytes:
    shares, raw = expected_shares(game), transitions * frame_space.low.nbytes
    device, host = (
        tiled_bytes(transitions, frame_space, shares.new_tiles) if is_image(frame_space) else (raw, 0)
    )
    rest = transitions * _BYTES_BESIDE_FRAME
    return ReplayBytes(device + rest, host, round(shares.disk * raw), rest)


@cache
def _random_play() -> dict[str, Shares]:
    rows = csv.DictReader(MEASURED_FILE.read_text().splitlines())
    return {row["game"]: Shares(float(row["new_tiles"]), float(row["disk"])) for row in rows}
