"""The files that runs and sweeps store, and their older formats. Imports neither torch nor Hydra."""

from distrl.stored.calibration import Calibration
from distrl.stored.manifest import Manifest
from distrl.stored.record import FORMAT_VERSION, Record
from distrl.stored.results import Result
from distrl.stored.run_folder import RunFolder, find_runs

__all__ = ["FORMAT_VERSION", "Calibration", "Manifest", "Record", "Result", "RunFolder", "find_runs"]
