"""The host's record of which tiles are stored, and of which places in the store are free.

Tiles are compared byte for byte, so no hash can confuse two. The table remembers only recent ones, which
bounds its size: a tile that it has forgotten is merely stored again. A place is free once the last round
that used it has left the replay buffer, so a time stamp does the work of a reference count.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

TILE_BYTES = 72
BYTES_A_PLACE = 8

_WORDS = TILE_BYTES // 8
_PLACE, _LAST_USED = _WORDS, _WORDS + 1  # An entry is a tile's words, and then these two.
_WAYS = 4  # The entries among which a tile's hash lets it choose.
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing.


def table_bytes(tiles: int, places: int) -> int:
    return 8 * math.prod(_table_shape(tiles)) + places * BYTES_A_PLACE


def _table_shape(tiles: int) -> tuple[int, int, int]:
    """Gives the table about one entry for each Atari frame in the replay buffer."""
    return max(tiles // 100, 4096) // _WAYS, _WAYS, _WORDS + 2


class TileTable:
    """Assigns places to the `tiles` tiles of a buffer of `rounds` rounds. It never gives out place 0."""

    def __init__(self, rounds: int, tiles: int, places: int) -> None:
        self._entries = np.zeros(_table_shape(tiles), np.int64)
        self._last_used = np.zeros(places, np.int64)
        self._expiring = np.zeros(rounds, np.int32)  # Counts the places that each round used last.
        self._now = self._last_given = 0
        self.forget()

    @property
    def nbytes(self) -> int:
        return self._entries.nbytes + self._last_used.nbytes + self._expiring.nbytes

    def place(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns a place [R × N] for each of R rounds' N tiles [R, N, ...], and whether it is new there.

        The caller sees to it that enough places are free.
        """
        places, is_new = np.empty(tiles.shape[:2], np.int32), np.empty(tiles.shape[:2], bool)
        for round_ in zip(tiles.view(np.int64), places, is_new, strict=True):
            self._now += 1
            self.live -= int(self._expiring[self._now % len(self._expiring)])
            self._expiring[self._now % len(self._expiring)] = 0
            tables = self._entries, self._last_used, self._expiring
            self._last_given, given = _compiled_place_round()(*round_, *tables, self._now, self._last_given)
            self.live += given
        return places.ravel(), is_new.ravel()

    def grow(self, places: int) -> None:
        last_used = np.zeros(places, np.int64)
        last_used[: len(self._last_used)] = self._last_used
        self._last_used = last_used

    def forget(self) -> None:
        """Frees every place, by moving the clock on by the length of the replay buffer."""
        self._now += len(self._expiring)
        self._expiring[:] = 0
        self.live = 0  # The number of places in use.


@cache
def _compiled_place_round() -> Callable[..., tuple[int, int]]:
    import numba  # It is imported late, so that a game without images does not wait for it.

    return numba.njit(_place_round, error_model="numpy")


def _place_round(
    tiles: np.ndarray,
    places: np.ndarray,
    is_new: np.ndarray,
    entries: np.ndarray,
    last_used: np.ndarray,
    expiring: np.ndarray,
    now: int,
    last_given: int,
) -> tuple[int, int]:
    """Fills `places` and `is_new`. Returns the last place that it gave out, and how many it gave."""
    rounds, given = len(expiring), 0
    expired = now - rounds  # The round that this one replaces.
    for index in range(len(tiles)):
        mixed = np.uint64(0)
        for word in range(_WORDS):
            mixed = (mixed ^ np.uint64(tiles[index, word])) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        bucket = mixed % np.uint64(len(entries))

        # The tile's own entry if it has one, and otherwise the entry that was used longest ago.
        chosen, is_known = 0, False
        for way in range(_WAYS):
            is_known = entries[bucket, way, _LAST_USED] > expired
            for word in range(_WORDS):
                is_known &= entries[bucket, way, word] == tiles[index, word]
            if is_known or entries[bucket, way, _LAST_USED] < entries[bucket, chosen, _LAST_USED]:
                chosen = way
            if is_known:
                break

        if is_known:
            expiring[entries[bucket, chosen, _LAST_USED] % rounds] -= 1
        else:
            while last_given == 0 or last_used[last_given] > expired:
                last_given = (last_given + 1) % len(last_used)
            for word in range(_WORDS):
                entries[bucket, chosen, word] = tiles[index, word]
            entries[bucket, chosen, _PLACE] = last_given
            given += 1
        places[index], is_new[index] = entries[bucket, chosen, _PLACE], not is_known
        entries[bucket, chosen, _LAST_USED] = last_used[places[index]] = now
        expiring[now % rounds] += 1
    return last_given, given
