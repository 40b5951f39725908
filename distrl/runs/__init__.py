"""The run folder: its config, record, results and lock. Imports neither torch nor Hydra."""

from distrl.runs.calibration import Calibration
from distrl.runs.folder import RunFolder, find_runs
from distrl.runs.record import FORMAT_VERSION, Record
from distrl.runs.results import Result
from distrl.runs.save import Save

__all__ = ["FORMAT_VERSION", "Calibration", "Record", "Result", "RunFolder", "Save", "find_runs"]
