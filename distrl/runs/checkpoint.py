"""A checkpoint: immutable segments of replay frames, then the state, then a manifest that is renamed last.

Whenever the process dies, the manifest names a complete set of files. A checkpoint adds only the new
frames, a segment at a time, so neither saving nor loading holds a second copy of the replay buffer.
Segments hold whole frames, however the replay buffer keeps them in memory.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from distrl.replay import Frames
from distrl.stored import Manifest, RunFolder
from distrl.stored.older_formats import upgraded_state
from distrl.system.paths import write_atomically
from distrl.system.tensor_files import deserialise, readable, serialise

_SEGMENT_BYTES = 32_000_000
_OWN_NAME = re.compile(r"state-\d+\.pt\.zst|frames-\d+-\d+\.zst|\..*\.partial")


class Checkpoint:
    def __init__(self, run: RunFolder, threads: int = 1) -> None:
        self._run = run
        self._folder = run.checkpoint_dir
        self._compressor = zstandard.ZstdCompressor(
            1, write_checksum=True, threads=threads if threads > 1 else 0
        )
        self.last = run.read_manifest() or Manifest()

    def exists(self) -> bool:
        return self._run.manifest_file.exists()

    def save(self, state: dict[str, Any], frames: Frames, manifest: Manifest) -> None:
        self._folder.mkdir(exist_ok=True)
        try:
            if manifest.has_replay:
                oldest = max(manifest.rounds - frames.rounds, 0)
                kept = [segment for segment in self.last.segments if segment[1] > oldest]
                new = self._write_segments(frames, max(self.last.rounds, oldest), manifest.rounds)
                manifest = replace(manifest, segments=kept + new, room=frames.room)
            write_atomically(self._state_file(manifest.rounds), self._compressor.compress(serialise(state)))
            self._run.write_manifest(manifest)
            self.last = manifest
        except OSError:
            # The manifest on disk, old or new, says what is whole. The rest only takes space.
            Checkpoint(self._run)._delete_unlisted()
            raise
        self._delete_unlisted()

    def load_state(self) -> dict[str, Any]:
        file = self._state_file(self.last.rounds)
        with readable(file):
            return upgraded_state(deserialise(zstandard.decompress(file.read_bytes())))

    def load_frames(self, frames: Frames) -> None:
        frames.start_with(self.last.room)
        for first, last in self.last.segments:
            file = self._segment_file(first, last)
            with readable(file):
                content = np.frombuffer(
                    bytearray(zstandard.decompress(file.read_bytes())), frames.space.dtype
                )
                played = content.reshape(last - first, frames.envs, *frames.space.shape)
            frames.write(first, played)

    def _write_segments(self, frames: Frames, first_round: int, end_round: int) -> list[tuple[int, int]]:
        longest = max(_SEGMENT_BYTES // (frames.envs * frames.space.low.nbytes), 1)
        segments = list(frames.spans(first_round, end_round, longest))
        for segment in segments:
            write_atomically(
                self._segment_file(*segment), self._compressor.compress(frames.played(*segment).data)
            )
        return segments

    def _delete_unlisted(self) -> None:
        listed = {self._segment_file(*segment) for segment in self.last.segments}
        listed.add(self._state_file(self.last.rounds))
        for file in {*self._folder.iterdir()} - listed:
            if _OWN_NAME.fullmatch(file.name):
                file.unlink()

    def _state_file(self, rounds: int) -> Path:
        return self._folder / f"state-{rounds:09d}.pt.zst"

    def _segment_file(self, first: int, last: int) -> Path:
        return self._folder / f"frames-{first:09d}-{last:09d}.zst"
