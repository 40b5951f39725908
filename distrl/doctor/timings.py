"""The speeds that `distrl doctor` measures, kept so that a dry run can give a cost."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

from distrl.errors import DistrlError
from distrl.runs.files import write_atomically

_MOST_REPORT_BYTES = 1_000_000


@dataclass
class Timings:
    """Speeds are in frames a second, under `preset=paper`, once learning has started."""

    device: str  # "cpu", or the card's name.
    cores: int
    precision: str
    training: dict[str, float]  # By agent, with imputation in closed form.
    evaluation: float
    solver_rows: float  # SciPy's rows a core-second.
    sharing: dict[str, float]  # By the number of runs on the device: their total speed over one run's.

    def __post_init__(self) -> None:
        self.device, self.precision = str(self.device), str(self.precision)
        if not isinstance(self.cores, int):
            raise TypeError("cores must be a whole number")
        speeds = [*dict.values(self.training), *dict.values(self.sharing), self.evaluation, self.solver_rows]
        _require_amounts(self.cores, *speeds, *map(int, self.sharing))


class Report(NamedTuple):
    """Holds what a plan takes from the output of `distrl doctor --json`. Memory is in bytes."""

    timings: Timings
    memory: int
    gpu_memory: list[int]


def read_report(file: Path) -> Report:
    if not file.is_file() or file.stat().st_size > _MOST_REPORT_BYTES:
        raise DistrlError(f"machine.doctor={file} is not a file of under 1 MB")
    try:
        report = json.loads(file.read_bytes())
        hardware, timed = report["hardware"], report["timings"]
        timings = Timings(**{field.name: timed[field.name] for field in fields(Timings)})
        _require_amounts(hardware["free_memory"], *hardware["gpu_memory"])
        return Report(timings, hardware["free_memory"], list(hardware["gpu_memory"]))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise DistrlError(
            f"{file} is not a doctor's report with timings ({cause}): "
            "run `distrl doctor --json > doctor.json` on that machine, with this version of distrl"
        ) from None


def _require_amounts(*amounts: float) -> None:
    if not all(1e-6 < amount < 1e18 for amount in amounts):
        raise ValueError("a speed, count or size in it is out of range")


def timings_file() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "distrl", "timings.json")


def read_timings() -> dict[str, Timings]:
    """Returns the timings by device, the latest last. A login node sees what its compute nodes saved."""
    file = timings_file()
    try:
        return {saved["device"]: Timings(**saved) for saved in json.loads(file.read_bytes())}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError):
        raise DistrlError(f"{file} is damaged: delete it, and `distrl doctor` writes it anew") from None


def save_timings(timings: Timings) -> None:
    others = [saved for saved in read_timings().values() if saved.device != timings.device]
    timings_file().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(timings_file(), json.dumps([asdict(one) for one in (*others, timings)], indent=2))
