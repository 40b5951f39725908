"""The run folder: its config, record, results and lock. Imports neither torch nor Hydra."""

from distrl.runs.calibration import Calibration
from distrl.runs.folder import RunFolder, find_runs
from distrl.runs.manifest import Manifest
from distrl.runs.record import FORMAT_VERSION, Record
from distrl.runs.results import Result

__all__ = ["FORMAT_VERSION", "Calibration", "Manifest", "Record", "Result", "RunFolder", "find_runs"]
