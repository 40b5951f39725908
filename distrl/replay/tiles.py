"""Images as tiles of 6×12 pixels. Screens repeat themselves, so most tiles are stored already."""

import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from distrl.errors import ReplayOutgrewMemory, is_out_of_memory
from distrl.replay.frames import Frames
from distrl.replay.tile_table import BYTES_A_PLACE, TILE_BYTES, TileTable, table_bytes
from distrl.system.limits import available_memory
from distrl.system.state import in_any_order

_TILE_HEIGHT, _TILE_WIDTH = 6, 12
_FULLEST = 0.95  # A fuller store would make the search for a free place long.
_GROWTH = 1.25
_SPARED_BYTES = 250_000_000  # Growth leaves this much memory, so that a checkpoint can still be saved.
_MOST_PLACES = 2**31 - 1


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return available_memory()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def tiles_in(space: Box) -> int:
    return math.ceil(space.low.nbytes / TILE_BYTES)


def tiled_bytes(slots: int, space: Box, new_share: float) -> tuple[int, int]:
    """Returns the bytes that `TiledFrames` takes on its device, and those that it takes on the host."""
    tiles = slots * tiles_in(space)
    places = round(new_share * tiles)
    return 4 * tiles + TILE_BYTES * places, table_bytes(tiles, places)


class TiledFrames(Frames):
    """The device holds a store of tiles and, for each slot, the places of its T tiles in that store.

    The store starts with room for `new_share` of a full buffer's tiles, and grows if more are different.
    """

    def __init__(self, space: Box, rounds: int, envs: int, device: torch.device, new_share: float) -> None:
        super().__init__(space, rounds, envs, device)
        self._tiles_a_round = envs * tiles_in(space)
        tiles = rounds * self._tiles_a_round
        self._most_places = tiles + 1  # Place 0 holds the blank tile.
        places = min(round(new_share * tiles) + 1, _MOST_PLACES)
        self._table = TileTable(rounds, tiles, places)
        self._next_round = self._rounds_written = 0

        # Four pixels move as one word where the rows allow it, which is several times faster.
        self._word = np.dtype(np.uint8 if space.shape[-1] % 4 else np.int32)
        self._to_tiles, from_tiles = _orders(space, self._word.itemsize)
        self._from_tiles = torch.from_numpy(from_tiles).to(device)
        blank = torch.from_numpy(np.zeros(TILE_BYTES, np.uint8).view(self._word))
        self._store_of_tiles = blank.new_empty(places, len(blank), device=device)
        self._store_of_tiles[0] = 0
        self._places = torch.zeros(self.blank_slot + 1, tiles_in(space), dtype=torch.int32, device=device)

    @property
    def room(self) -> int:
        return len(self._store_of_tiles)

    @property
    def stored_tiles(self) -> int:
        return self._table.live

    @property
    def nbytes(self) -> int:
        """The bytes taken on the device and the host together."""
        return self._store_of_tiles.nbytes + self._places.nbytes + self._table.nbytes

    def read(self, slots: Tensor) -> Tensor:
        places = self._places.index_select(0, slots)
        tiles = self._store_of_tiles.index_select(0, places.flatten()).view(len(slots), -1)
        words = tiles.gather(1, self._from_tiles.expand(len(slots), -1))
        return words.view(torch.uint8).unflatten(1, self.space.shape)

    def make_room(self, rounds: int = 1) -> None:
        needed = (self._table.live + rounds * self._tiles_a_round + 1) / _FULLEST
        if self.room >= min(needed, self._most_places):
            return
        # A buffer that is still filling may keep this pace, and one early move is cheaper than many late
        # ones. That is a guess, so it takes no more than half of the free memory.
        when_full = self._table.live / _FULLEST * self.rounds / max(self._rounds_written, 1)
        self._grow(math.ceil(max(needed, _GROWTH * self.room, min(when_full, self._fitting_places() / 2))))

    def start_with(self, room: int) -> None:
        if room > self.room:
            self._table.forget()
            self._store_of_tiles = self._store_of_tiles[:1].clone()  # So that the two are never held at once.
            self._grow(room)

    def _store(self, first_round: int, frames: np.ndarray) -> None:
        if first_round != self._next_round:
            self._table.forget()
            self._rounds_written = 0
        self.make_room(len(frames))
        words = frames.reshape(len(frames) * self.envs, -1).view(self._word)
        tiles = words.take(self._to_tiles, 1).reshape(-1, self._store_of_tiles.shape[1])
        places, is_new = self._table.place(tiles.reshape(len(frames), self._tiles_a_round, -1))
        self._write_slots(self._places, first_round, places.reshape(len(words), -1))
        if len(new := is_new.nonzero()[0]):
            new_places, new_tiles = (
                self._sendable(array).to(self.device, non_blocking=True)
                for array in (places[new].astype(np.int64), tiles[new])
            )
            with in_any_order():  # No place is given out twice.
                self._store_of_tiles.index_copy_(0, new_places, new_tiles)
        self._next_round = first_round + len(frames)
        self._rounds_written += len(frames)

    def _grow(self, places: int) -> None:
        places = min(places, self._most_places)
        if places > self._fitting_places():
            raise self._outgrown(places)
        try:
            larger = self._store_of_tiles.new_empty(places, self._store_of_tiles.shape[1])
            self._table.grow(places)
        except (RuntimeError, MemoryError) as error:  # Another process took it, or `ulimit` forbids it.
            if is_out_of_memory(error):
                raise self._outgrown(places) from None
            raise
        larger[: self.room] = self._store_of_tiles
        self._store_of_tiles = larger
        self.moves += 1
        torch.cuda.empty_cache()  # Other runs on the card may need what the old store took.

    def _fitting_places(self) -> int:
        return min((free_memory(self.device) - _SPARED_BYTES) // (TILE_BYTES + BYTES_A_PLACE), _MOST_PLACES)

    def _outgrown(self, places: int) -> ReplayOutgrewMemory:
        needed = places * (TILE_BYTES + BYTES_A_PLACE) + _SPARED_BYTES
        memory = "GPU memory" if self.device.type == "cuda" else "memory"
        return ReplayOutgrewMemory(
            f"the replay buffer has outgrown its memory, and cannot get another {needed / 1e9:,.2f} GB of "
            f"{memory}. Once that is free, the same command resumes the run"
        )


def _orders(space: Box, word_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the order that arranges a frame's words tile by tile, and the order that undoes it.

    Channels lie one below the other. Where a side is no whole number of tiles, the short tiles at that edge
    run on into the next, so only the frame's last tile is padded.
    """
    count = space.low.nbytes // word_bytes
    row, column = np.divmod(np.arange(count) * word_bytes, space.shape[-1])
    to_tiles = np.lexsort((column // _TILE_WIDTH, row // _TILE_HEIGHT))
    padding = tiles_in(space) * TILE_BYTES // word_bytes - count
    return np.pad(to_tiles, (0, padding), "edge"), to_tiles.argsort()
