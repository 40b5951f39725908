"""The speeds that `distrl doctor` measures, kept so that a dry run can give a cost."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from distrl.errors import DistrlError
from distrl.runs.files import write_atomically


@dataclass
class Timings:
    """Under `preset=paper`, once learning has started. Speeds are frames a second."""

    device: str  # "cpu", or the card's name.
    cores: int
    precision: str
    training: dict[str, float]  # By agent, with imputation in closed form.
    evaluation: float
    solver_rows: float  # SciPy's rows a core-second.
    sharing: dict[str, float]  # By the number of runs on the device: their total speed over one run's.


def timings_file() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "distrl", "timings.json")


def read_timings() -> dict[str, Timings]:
    """By device, the latest last. A cluster's login node sees what its compute nodes saved."""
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
