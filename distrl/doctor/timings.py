"""The speeds that `distrl doctor` measures, kept so that a dry run can give a cost."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from distrl.errors import DistrlError
from distrl.files.paths import write_atomically

_MOST_REPORT_BYTES = 1_000_000

Amount = Annotated[float, msgspec.Meta(gt=1e-6, lt=1e18)]
Count = Annotated[int, msgspec.Meta(ge=1, lt=10**18)]


@dataclass
class Timings:
    """Speeds are in frames a second, under `preset=paper`, once learning has started."""

    device: str  # "cpu", or the card's name.
    cores: Count
    precision: str
    training: dict[str, Amount]  # By agent, with imputation in closed form.
    evaluation: Amount
    solver_rows: Amount  # SciPy's rows a core-second.
    sharing: dict[Count, Amount]  # By the number of runs on the device: their total speed over one run's.


@dataclass
class Hardware:
    """Memory is in bytes."""

    free_memory: Count
    gpu_memory: list[Count]


@dataclass
class Report:
    """Holds what a plan takes from the output of `distrl doctor --json`."""

    timings: Timings
    hardware: Hardware


def read_report(file: Path) -> Report:
    if not file.is_file() or file.stat().st_size > _MOST_REPORT_BYTES:
        raise DistrlError(f"machine.doctor={file} is not a file of under 1 MB")
    try:
        return msgspec.convert(json.loads(file.read_bytes()), Report, str_keys=True)
    except (ValueError, RecursionError) as error:
        raise DistrlError(
            f"{file} is not a doctor's report with timings ({error}): "
            "run `distrl doctor --json > doctor.json` on that machine, with this version of distrl"
        ) from None


def timings_file() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "distrl", "timings.json")


def read_timings() -> dict[str, Timings]:
    """Returns the timings by device, the latest last. A login node sees what its compute nodes saved."""
    file = timings_file()
    try:
        return {saved.device: saved for saved in msgspec.json.decode(file.read_bytes(), type=list[Timings])}
    except FileNotFoundError:
        return {}
    except ValueError:
        raise DistrlError(f"{file} is damaged: delete it, and `distrl doctor` writes it anew") from None


def save_timings(timings: Timings) -> None:
    others = [saved for saved in read_timings().values() if saved.device != timings.device]
    timings_file().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(timings_file(), json.dumps([asdict(one) for one in (*others, timings)], indent=2))
