"""Reading and writing the files of one run. Reading imports nothing that they name."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock, Timeout

from distrl.errors import DistrlError
from distrl.runs.calibration import Calibration, parse_calibration
from distrl.runs.files import write_atomically
from distrl.runs.record import FORMAT_VERSION, Record
from distrl.runs.results import Result, format_results, parse_results

T = TypeVar("T")

RECORD_FILE = "run.json"
CALIBRATION_FILE = "calibration.json"
LOCK_FILE = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model_file(self) -> Path:
        return self.path / "model.pt"

    @property
    def checkpoint_dir(self) -> Path:
        return self.path / "checkpoint"

    @property
    def tensorboard_dir(self) -> Path:
        return self.path / "tensorboard"

    def holds_run(self) -> bool:
        return (self.path / RECORD_FILE).is_file()

    def create(self) -> None:
        """Makes the folder for a new run, unless that would overwrite someone else's files."""
        ours = ("config.yaml", "results.csv", "model.pt", "checkpoint", "tensorboard")
        # The lock file marks a run that was killed before it wrote its record.
        in_the_way = [name for name in ours if (self.path / name).exists()]
        if in_the_way and not (self.holds_run() or (self.path / LOCK_FILE).exists()):
            raise DistrlError(f"run_dir={self.path} holds {in_the_way[0]} but is not a run: choose another")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DistrlError(f"run_dir={self.path} cannot be created: {error.strerror}") from None

    def read_record(self) -> Record:
        return self._read(RECORD_FILE, self._parse_record)

    def write_record(self, record: Record) -> None:
        write_atomically(self.path / RECORD_FILE, json.dumps(asdict(record), indent=2) + "\n")

    def read_config(self) -> dict[str, Any]:
        return self._read("config.yaml", lambda text: dict(yaml.load(text, yaml.CSafeLoader)))

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_atomically(self.path / "config.yaml", yaml.safe_dump(dict(config), sort_keys=False))

    def read_results(self) -> list[Result]:
        return self._read("results.csv", parse_results)

    def write_results(self, results: Iterable[Result]) -> None:
        write_atomically(self.path / "results.csv", format_results(results))

    def read_calibration(self) -> Calibration | None:
        is_measured = (self.path / CALIBRATION_FILE).exists()
        return self._read(CALIBRATION_FILE, parse_calibration) if is_measured else None

    def write_calibration(self, calibration: Calibration) -> None:
        write_atomically(self.path / CALIBRATION_FILE, json.dumps(asdict(calibration), indent=2) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes this process the folder's only writer. The system frees the lock if the process dies."""
        lock = FileLock(self.path / LOCK_FILE)
        try:
            lock.acquire(timeout=1)  # Long enough to outlast another process's `is_locked`.
        except Timeout:
            raise DistrlError(f"another process is training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        if not (self.path / LOCK_FILE).exists():
            return False
        try:
            with FileLock(self.path / LOCK_FILE, timeout=0):
                return False
        except Timeout:
            return True

    def _parse_record(self, text: str) -> Record:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise DistrlError(
                f"{self.path} has run format {fields['format_version']}, and this distrl reads up to "
                f"{FORMAT_VERSION}: upgrade distrl"
            )
        return Record(**{key: fields[key] for key in Record.__dataclass_fields__ if key in fields})

    def _read(self, name: str, parse: Callable[[str], T]) -> T:
        file = self.path / name
        try:
            return parse(file.read_text(encoding="utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            raise DistrlError(f"{self.path} is not a run folder: it has no {name}") from None
        except KeyError as error:
            raise DistrlError(f"{file} is damaged: it has no {error}") from None
        except (ValueError, TypeError, csv.Error, yaml.YAMLError) as error:
            raise DistrlError(f"{file} is damaged: {' '.join(str(error).split())}") from None


def find_runs(root: Path) -> list[RunFolder]:
    """Every run at or below `root`, in order of path."""
    runs = []
    visited = set()
    for folder, children, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            children.clear()
        elif RECORD_FILE in files:
            runs.append(RunFolder(Path(folder)))
            children.clear()
        visited.add(real)
        children.sort()
    return runs
