"""Writing a finished run's lost files again from its checkpoint."""

from distrl.configs.stored import run_config
from distrl.policy.policy import lacks_extras
from distrl.runs.checkpoint import Checkpoint
from distrl.runs.logger import Logger
from distrl.runs.model_file import write_model
from distrl.stored import RunFolder
from distrl.system.tensor_files import readable


def restore_lost_files(folder: RunFolder) -> list[str]:
    """Writes the lost files again, and returns their names. The caller must hold the folder's lock."""
    lost = folder.lost_files()
    if folder.read_manifest() and lacks_extras(folder, run_config(folder), folder.model_file):
        lost = sorted({*lost, folder.model_file.name})  # The two are written together.
    if not lost:
        return []
    state, logger = Checkpoint(folder).load_state(), Logger(folder)
    with readable(folder.checkpoint_dir):
        logger.load_state_dict(state["journal"])
    writers = {
        folder.record_file: lambda: folder.write_record(folder.read_record()),
        folder.config_file: lambda: folder.write_config(folder.read_config()),
        folder.results_file: lambda: folder.write_results(logger.results),
        folder.model_file: lambda: write_model(folder.model_file, state["trainer"], run_config(folder)),
        folder.tensorboard_dir: logger.rewrite_events,
    }
    for file, write in writers.items():
        if file.name in lost:
            write()
    return lost
