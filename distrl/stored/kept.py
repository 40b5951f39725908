"""The networks that a run keeps beside its last: its best, and one every so many frames.

A file is named by its frames, and is written before the row or checkpoint that counts it. So after a
kill, results.csv always names a best network that is there.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.stored.results import Result
from distrl.stored.run_folder import RunFolder
from distrl.stored.settings import parse_frames

_OWN_NAME = re.compile(r"(at|best)-\d{9,}(\.extras)?\.pt")


class SavedNetwork(NamedTuple):
    file: Path
    frames: int  # The network had trained for this many frames.


def periodic_file(folder: RunFolder, frames: int) -> Path:
    return folder.kept_dir / f"at-{frames:09d}.pt"


def best_file(folder: RunFolder, frames: int) -> Path:
    return folder.kept_dir / f"best-{frames:09d}.pt"


def best_of(results: Sequence[Result]) -> Result | None:
    """Returns the result with the highest score, and the earliest if several tie."""
    return max(results, key=lambda result: result.eval_return, default=None)


def find_network(folder: RunFolder, checkpoint: str | int, option: str = "--checkpoint") -> SavedNetwork:
    """Finds the network of `checkpoint`: best, last or a frame count. Errors call that choice `option`."""
    last = SavedNetwork(folder.model_file, _last_frames(folder))
    kept = [SavedNetwork(file, _frames_of(file)) for file in _files(folder, "*") if len(file.suffixes) == 1]
    offered = sorted({network.frames for network in (*kept, last) if network.file.exists()})
    listed = ", ".join(map(str, offered if len(offered) <= 8 else [*offered[:3], "…", *offered[-3:]]))
    choice = str(checkpoint).lower()
    if choice == "last":
        if last.file.exists():
            return last
        cure = (
            "its `distrl train` command restores it" if folder.read_manifest() else "a checkpoint writes it"
        )
        raise DistrlError(f"{folder.path} has no model.pt: {cure}")
    if choice == "best":
        if (best := best_of(folder.read_results())) is None:
            raise DistrlError(f"{folder.path} has no evaluation yet, so no best network: use {option} last")
        frames, lacks = best.frames, f"did not keep its best network, of {best.frames:,} frames"
    else:
        frames = parse_frames(choice, f"{option} takes best, last or")
        lacks = f"keeps no network of {frames:,} frames (checkpoint.keep_every_frames keeps more)"
    for network in (*kept, last):
        if network.frames == frames and network.file.exists():
            return network
    raise DistrlError(
        f"{folder.path} {lacks}. " + (f"Use last, or one of {listed}" if listed else "It has none")
    )


def drop_later(folder: RunFolder, frames: int) -> None:
    """Deletes a killed run's networks that are ahead of the checkpoint from which it resumes."""
    for file in _files(folder, "*"):
        if _frames_of(file) > frames:
            file.unlink()


def drop_beaten(folder: RunFolder, results: Sequence[Result], every_frames: int) -> None:
    """Deletes former best networks. An off-schedule last result may be withdrawn, so its runner-up stays."""
    lasting = results[:-1] if results and results[-1].frames % every_frames else results
    wanted = {best.frames for best in (best_of(results), best_of(lasting)) if best}
    for file in _files(folder, "best"):
        if _frames_of(file) not in wanted:
            file.unlink()


def _files(folder: RunFolder, kind: str) -> list[Path]:
    """A user's copy of a network has another name, and is left alone."""
    return sorted(file for file in folder.kept_dir.glob(f"{kind}-*") if _OWN_NAME.fullmatch(file.name))


def _frames_of(file: Path) -> int:
    return int(file.name.partition("-")[2].partition(".")[0])


def _last_frames(folder: RunFolder) -> int:
    """Returns model.pt's frames, from the checkpoint, since a running or killed run's record is ahead."""
    config, manifest = folder.read_config(), folder.read_manifest()
    if manifest is None:
        return folder.read_record().frames if folder.holds_run() else 0
    return min(manifest.rounds * config["num_envs"] * config["env"]["frame_skip"], config["frames"])
