"""Reading and writing the files of one run. Reading imports nothing that they name."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from bs4 import UnicodeDammit

from distrl.errors import DistrlError
from distrl.stored.calibration import Calibration, parse_calibration
from distrl.stored.manifest import Manifest
from distrl.stored.record import FORMAT_VERSION, Record, Status
from distrl.stored.results import Result, format_results, is_results_heading, parse_results
from distrl.system.lock import locked
from distrl.system.paths import write_atomically

T = TypeVar("T")

RECORD_FILE = "run.json"
CALIBRATION_FILE = "calibration.json"
WANDB_FILE = "wandb.json"
LOCK_FILE = ".lock"
EVENTS_PREFIX = "events.out.tfevents."


class Damaged(DistrlError):
    """A run's file is there, and cannot be read."""


@dataclass(frozen=True)
class RunFolder:
    path: Path
    damaged: tuple[str, ...] = ()  # The files of these names are read as if they were missing.

    @property
    def record_file(self) -> Path:
        return self.path / RECORD_FILE

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def results_file(self) -> Path:
        return self.path / "results.csv"

    @property
    def model_file(self) -> Path:
        return self.path / "model.pt"

    @property
    def kept_dir(self) -> Path:
        return self.path / "kept"

    @property
    def checkpoint_dir(self) -> Path:
        return self.path / "checkpoint"

    @property
    def code_file(self) -> Path:
        return self.path / "imported_code.zip"

    @property
    def origin_file(self) -> Path:
        """This file keeps a warm start's first network until the first checkpoint."""
        return self.path / ".origin.pt"

    @property
    def manifest_file(self) -> Path:
        return self.checkpoint_dir / "manifest.json"

    @property
    def tensorboard_dir(self) -> Path:
        return self.path / "tensorboard"

    def events_files(self) -> list[Path]:
        """Returns the run's own TensorBoard files, oldest first. Other writers put a host in the name."""
        files = self.tensorboard_dir.glob(f"{EVENTS_PREFIX}*")
        return sorted(file for file in files if file.name.removeprefix(EVENTS_PREFIX).isdecimal())

    def holds_run(self) -> bool:
        """Tells if the folder has any of the files that hold a run's scores."""
        if self.record_file.is_file() or self.manifest_file.is_file():
            return True
        with suppress(OSError), self.results_file.open("rb") as file:
            return is_results_heading(_decoded(file.read(1_000)))
        return False

    def without_damaged_files(self) -> "RunFolder":
        """Returns the run as its other files tell it. That is enough for its scores, but not for resuming."""
        readers: dict[Path, Callable[[str], object]] = {
            self.manifest_file: _parse_manifest,
            self.record_file: lambda text: self._record(json.loads(text)),
            self.results_file: parse_results,
        }
        damaged = []
        for file in filter(Path.exists, readers):
            try:
                self._read(file, readers[file])
            except Damaged:
                damaged.append(file.name)
        return RunFolder(self.path, tuple(damaged))

    def has_anything_to_resume(self) -> bool:
        """A run that failed before it saved or scored anything counts as none, so it can be replaced."""
        if not self.holds_run():
            return False
        if self.read_manifest() or self.model_file.exists() or self.last_evaluation():
            return True
        record = self.read_record()
        return record.eval_return is not None or (self.record_file.exists() and record.status != "failed")

    def last_evaluation(self) -> int:
        """Returns the last evaluation's frames, or 0. Damaged results raise, unless a checkpoint has them."""
        try:
            return max((result.frames for result in self.read_results()), default=0)
        except DistrlError:
            if self.results_file.exists() and not self.read_manifest():
                raise
            return 0

    def lost_files(self) -> list[str]:
        """Returns the names of the run's files that are missing, and that its checkpoint can write again."""
        files = (self.record_file, self.config_file, self.results_file, self.model_file)
        lost = [file.name for file in files if not file.exists()]
        if not self.events_files():
            lost.append(self.tensorboard_dir.name)
        return lost if self.manifest_file.exists() else []

    def check_free(self) -> None:
        """Raises if a new run here would overwrite anyone's files."""
        in_the_way = [
            self.results_file,
            self.model_file,
            self.kept_dir,
            self.checkpoint_dir,
            self.tensorboard_dir,
            self.code_file,
            extras_file(self.model_file),
            self.path / CALIBRATION_FILE,
            self.path / WANDB_FILE,
        ]
        if not self._was_killed_before_its_record():
            in_the_way.insert(0, self.config_file)
        if not self.holds_run() and (file := next(filter(Path.exists, in_the_way), None)):
            raise DistrlError(f"run_dir={self.path} holds {file.name} but is not a run: choose another")

    def create(self) -> None:
        self.check_free()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DistrlError(f"run_dir={self.path} cannot be created: {error.strerror}") from None

    def check_readable(self) -> None:
        """Raises if this is no run, or its format is newer. A config.yaml beside a network will do."""
        if self.holds_run() or not self.config_file.exists():
            self.read_record()

    def read_manifest(self) -> Manifest | None:
        return self._read(self.manifest_file, _parse_manifest) if self._has(self.manifest_file) else None

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.manifest_file, json.dumps(asdict(manifest)))

    def read_record(self) -> Record:
        """Reads run.json. If that is lost, it uses the checkpoint's copy, or else the other files."""
        if self._has(self.record_file) or not self.holds_run():
            return self._read(self.record_file, lambda text: self._record(json.loads(text)))
        if (manifest := self.read_manifest()) and manifest.record:
            return self._read(self.manifest_file, lambda text: self._record(json.loads(text)["record"]))
        results = self.read_results() if self.results_file.exists() else []
        frames, score = (results[-1].frames, results[-1].eval_return) if results else (0, None)
        total = self.read_config().get("frames") if self.config_file.exists() else 0
        total = total if isinstance(total, int) else 0
        status: Status = "finished" if frames and frames == total else "stopped"
        return Record(status=status, frames=frames, total_frames=total or frames, eval_return=score)

    def write_record(self, record: Record) -> None:
        write_atomically(self.record_file, json.dumps(asdict(record), indent=2) + "\n")

    def read_config(self) -> dict[str, Any]:
        """Returns the settings that made the results. config.yaml may be edited, so other copies win."""
        if (manifest := self.read_manifest()) and manifest.config:
            return manifest.config
        if self._has(self.record_file) and (config := self.read_record().config):
            return config
        return self.read_config_file()

    def read_config_file(self) -> dict[str, Any]:
        return self._read(self.config_file, parse_config)

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_atomically(self.config_file, yaml.safe_dump(dict(config), sort_keys=False))

    def read_results(self) -> list[Result]:
        """Returns the rows of results.csv or, if it has lost some, those of the checkpoint's copy."""
        copies = []
        with suppress(DistrlError):  # Without a sound checkpoint, results.csv is all there is.
            copies = [self._read(self.manifest_file, lambda text: parse_results(json.loads(text)["results"]))]
        if self._has(self.results_file) or not copies:
            copies.insert(0, self._read(self.results_file, parse_results))
        fullest = max(copies, key=len)
        return sorted(fullest, key=lambda row: row.frames)

    def write_results(self, results: Iterable[Result]) -> None:
        write_atomically(self.results_file, format_results(results))

    def read_calibration(self) -> Calibration | None:
        is_measured = (self.path / CALIBRATION_FILE).exists()
        return self._read(self.path / CALIBRATION_FILE, parse_calibration) if is_measured else None

    def write_calibration(self, calibration: Calibration) -> None:
        write_atomically(self.path / CALIBRATION_FILE, json.dumps(asdict(calibration), indent=2) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes this process the folder's only writer. The system frees the lock if the process dies."""
        for folder in (self.kept_dir, self.checkpoint_dir, self.tensorboard_dir, self.path / "wandb"):
            if folder.is_symlink():
                raise DistrlError(
                    f"{folder} is a link, and the run would replace files where it leads: put the folder "
                    "itself there. The run's whole folder may be a link"
                )
        with ExitStack() as stack:
            try:
                # The timeout outlasts another process's `is_locked`.
                stack.enter_context(locked(self.path / LOCK_FILE, timeout=1))
            except TimeoutError:
                raise DistrlError(f"another process is training in {self.path}") from None
            yield

    def is_locked(self) -> bool:
        if not (self.path / LOCK_FILE).exists():
            return False
        try:
            with locked(self.path / LOCK_FILE, timeout=0):
                return False
        except TimeoutError:
            return True
        except DistrlError:  # Nothing trains where nothing can lock.
            return False

    def _has(self, file: Path) -> bool:
        return file.name not in self.damaged and file.exists()

    def _was_killed_before_its_record(self) -> bool:
        with suppress(DistrlError):
            return (self.path / LOCK_FILE).exists() and {"agent", "num_envs", "replay"} <= {
                *self.read_config_file()
            }
        return False

    def _record(self, fields: dict[str, Any]) -> Record:
        if fields["format_version"] > FORMAT_VERSION:
            raise DistrlError(
                f"{self.path} has run format {fields['format_version']}, and this distrl reads up to "
                f"{FORMAT_VERSION}: upgrade distrl"
            )
        return msgspec.convert(fields, Record)

    def _read(self, file: Path, parse: Callable[[str], T]) -> T:
        try:
            return parse(_decoded(file.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            lacks = "has no" if self.holds_run() else "is not a run folder: it has no"
            raise DistrlError(f"{self.path} {lacks} {file.name}") from None
        except KeyError as error:
            raise Damaged(f"{file} is damaged: it has no {error}") from None
        except (ValueError, TypeError, RecursionError, csv.Error, yaml.YAMLError) as error:
            raise Damaged(f"{file} is damaged: {' '.join(str(error).split())}") from None


def find_runs(root: Path) -> list[RunFolder]:
    """Returns every run at or below `root`, in order of path."""
    return [run for run in map(RunFolder, folders_below(root)) if run.holds_run()]


def folders_below(root: Path) -> Iterator[Path]:
    """Yields `root` and every folder below it, runs' folders included, once each however links lead."""
    visited = set()
    for folder, children, _ in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            children.clear()
            continue
        visited.add(real)
        children.sort()
        yield Path(folder)


def _parse_manifest(text: str) -> Manifest:
    return msgspec.convert(json.loads(text), Manifest)


def _decoded(content: bytes) -> str:
    return (UnicodeDammit(content, user_encodings=["utf-8"]).unicode_markup or "") if content else ""


def parse_config(text: str) -> dict[str, Any]:
    # With aliases, a few lines can stand for more values than memory holds.
    if "*" in text and any(isinstance(one, yaml.AliasEvent) for one in yaml.parse(text, yaml.CSafeLoader)):
        raise ValueError("it has a YAML alias, which distrl never writes")
    return dict(yaml.load(text, yaml.CSafeLoader))


def extras_file(model_file: Path) -> Path:
    return model_file.with_suffix(".extras.pt")
