"""A checkpoint: immutable segments of replay frames, then the state, then a manifest that is renamed last.

Whenever the process dies, the manifest names a complete set of files. A save writes only the frames that
are new, a segment at a time, so neither saving nor loading holds a second copy of the replay.
"""

import io
import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zstandard
from torch import Tensor

from distrl.errors import DistrlError
from distrl.runs.files import write_atomically

_SEGMENT_BYTES = 32_000_000


@dataclass
class Manifest:
    rounds: int = 0
    segments: list[list[int]] = field(default_factory=list)  # The [first, last) rounds of each.
    has_replay: bool = True


class Checkpoint:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._folder = folder
        self._manifest_file = folder / "manifest.json"
        self._compressor = zstandard.ZstdCompressor(
            1, write_checksum=True, threads=threads if threads > 1 else 0
        )
        self.manifest = Manifest()
        if self.exists():
            with readable(self._manifest_file):
                self.manifest = Manifest(**json.loads(self._manifest_file.read_bytes()))

    def exists(self) -> bool:
        return self._manifest_file.exists()

    def save(self, state: dict[str, Any], frames: Tensor, rounds: int, keep_replay: bool = True) -> None:
        """`frames` is the replay's ring, in which round r is row r modulo its length."""
        self._folder.mkdir(exist_ok=True)
        manifest = Manifest(rounds, [], keep_replay)
        try:
            if keep_replay:
                oldest = max(rounds - len(frames), 0)
                manifest.segments = [segment for segment in self.manifest.segments if segment[1] > oldest]
                manifest.segments += self._write_segments(frames, max(self.manifest.rounds, oldest), rounds)
            write_atomically(self._state_file(rounds), self._compressor.compress(serialise(state)))
            write_atomically(self._manifest_file, json.dumps(asdict(manifest)))
            self.manifest = manifest
        except OSError:
            # The manifest on disk, old or new, says what is whole. The rest only takes space.
            Checkpoint(self._folder)._delete_unlisted()
            raise
        self._delete_unlisted()

    def load_state(self) -> dict[str, Any]:
        file = self._state_file(self.manifest.rounds)
        with readable(file):
            return deserialise(zstandard.decompress(file.read_bytes()))

    def load_frames(self, frames: Tensor) -> None:
        for first, last in self.manifest.segments:
            file = self._segment_file(first, last)
            rows = frames[first % len(frames) :][: last - first]
            with readable(file):
                content = np.frombuffer(bytearray(zstandard.decompress(file.read_bytes())), np.uint8)
                rows.copy_(torch.from_numpy(content).view(rows.dtype).view(rows.shape))

    def _write_segments(self, frames: Tensor, first: int, end: int) -> list[list[int]]:
        segments = []
        while first < end:
            rows = frames[first % len(frames) :][
                : min(end - first, max(_SEGMENT_BYTES // frames[0].nbytes, 1))
            ]
            last = first + len(rows)
            write_atomically(
                self._segment_file(first, last), self._compressor.compress(rows.cpu().numpy().data)
            )
            segments.append([first, last])
            first = last
        return segments

    def _delete_unlisted(self) -> None:
        listed = {self._segment_file(*segment) for segment in self.manifest.segments}
        listed.add(self._state_file(self.manifest.rounds))
        for file in {*self._folder.glob("*.zst"), *self._folder.glob(".*.partial")} - listed:
            file.unlink()

    def _state_file(self, rounds: int) -> Path:
        return self._folder / f"state-{rounds:09d}.pt.zst"

    def _segment_file(self, first: int, last: int) -> Path:
        return self._folder / f"frames-{first:09d}-{last:09d}.zst"


def serialise(state: Any) -> bytes:
    """In memory first, because `torch.save` hides a full disk behind an error of its own."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def deserialise(content: bytes) -> Any:
    """Only tensors and plain data, so that loading someone's file runs no code."""
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Turns the ways in which a stored file can be wrong into one message."""
    try:
        yield
    except FileNotFoundError:
        raise DistrlError(f"{file} is missing") from None
    except pickle.UnpicklingError:
        raise DistrlError(f"{file} holds more than tensors and plain data, so it was not loaded") from None
    except (zstandard.ZstdError, RuntimeError, EOFError, ValueError, TypeError, KeyError) as error:
        raise DistrlError(f"{file} is damaged: {str(error).partition(chr(10))[0]}") from None
