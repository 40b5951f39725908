"""A sweep's folder: `sweep.json`, which says what it holds, and the lock that launchers take in turn."""

import json
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from distrl.errors import DistrlError
from distrl.stored.run_folder import RunFolder
from distrl.system.lock import locked
from distrl.system.paths import write_atomically

INDEX_FILE = "sweep.json"
FORMAT_VERSION = 2  # Format 1 had no labels and no halving.


@dataclass
class Label:
    """Says what a named variant is called."""

    name: str
    crossed: str = ""  # The values of the keys that are swept as well.


@dataclass
class Halving:
    frames: list[int] = field(default_factory=list)  # The marks. Without any, every job runs to its end.
    keep: float = 0.5
    passes: dict[str, list[bool]] = field(default_factory=dict)  # By variant, the decision at each mark.

    def has_dropped(self, variant: str) -> bool:
        return not all(self.passes.get(variant, []))

    @property
    def finalists(self) -> list[str]:
        """These variants have passed every mark."""
        return [variant for variant, its in self.passes.items() if sum(its) == len(self.frames) > 0]


@dataclass
class SweepIndex:
    format_version: int = FORMAT_VERSION
    swept_keys: list[str] = field(default_factory=list)
    # By variant, which is a job's config apart from its game and seed:
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)  # The config, as it was asked for.
    hardware: dict[str, dict[str, Any]] = field(default_factory=dict)  # Threads, device, precision, compile.
    labels: dict[str, Label] = field(default_factory=dict)  # They are in the experiment file's order.
    # By job, which is named by its run folder's path in the sweep's:
    frames: dict[str, int] = field(default_factory=dict)
    halving: Halving = field(default_factory=Halving)


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def reservations_dir(self) -> Path:
        return self.path / ".claims"

    @property
    def slurm_dir(self) -> Path:
        return self.path / "slurm"

    def holds_sweep(self) -> bool:
        return (self.path / INDEX_FILE).is_file()

    def create(self) -> None:
        if RunFolder(self.path).holds_run():
            raise DistrlError(f"sweep_dir={self.path} is a single run's folder: choose another")
        for folder in (self.reservations_dir, self.slurm_dir):
            if folder.is_symlink():
                raise DistrlError(
                    f"{folder} is a link, and the sweep would delete files where it leads: remove it"
                )
        try:
            self.reservations_dir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DistrlError(f"sweep_dir={self.path} cannot be created: {error.strerror}") from None

    def check_may_write_in(self, job: str) -> None:
        """Raises if a job's folder links to files other than a run, which may be on another disk."""
        run = RunFolder(self.path / job)
        if not run.path.is_dir() or run.holds_run() or not any(run.path.iterdir()):
            return
        if not run.path.resolve().is_relative_to(self.path.resolve()):
            raise DistrlError(
                f"{run.path} is a link to a folder that holds other files and no run: remove it"
            )

    def locked(self) -> AbstractContextManager[None]:
        """Returns the lock that a launcher holds while it picks jobs, so that no two take the same one."""
        return locked(self.reservations_dir / "lock")

    def read_index(self) -> SweepIndex:
        """Reads sweep.json, or returns an empty index if there is no sweep here yet."""
        if not self.holds_sweep():
            return SweepIndex()
        file = self.path / INDEX_FILE
        try:
            stored = json.loads(file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise DistrlError(f"{file} has sweep format {stored['format_version']}: upgrade distrl")
            if stored["format_version"] == 1:
                stored |= {"format_version": FORMAT_VERSION, "labels": {}, "halving": {}}
            index = msgspec.convert({key: stored[key] for key in asdict(SweepIndex())}, SweepIndex)
            if any(
                Path(name).is_absolute() or ".." in Path(name).parts
                for name in (*index.settings, *index.frames)
            ):
                raise ValueError("it names a folder outside the sweep")
            return index
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise DistrlError(
                f"{file} is damaged ({error}): move it away, and the sweep's command writes it anew"
            ) from None

    def write_index(self, index: SweepIndex) -> None:
        write_atomically(self.path / INDEX_FILE, json.dumps(asdict(index), indent=2) + "\n")


def has_finished(run: RunFolder, frames: int) -> bool:
    """Tells if the run has done `frames`. With neither a record nor a checkpoint, its last result decides."""
    with suppress(DistrlError, TypeError):
        record = run.read_record()
        is_on_record = run.record_file.exists() or run.manifest_file.exists()
        return record.frames >= frames and (record.status == "finished" or (frames > 0 and not is_on_record))
    return False
