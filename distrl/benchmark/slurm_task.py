"""Tasks that distrl 0.1.0 left in Slurm's queue call this function, by this name and with these arguments."""

from dataclasses import asdict
from pathlib import Path

from distrl.benchmark.launchers import slurm_task
from distrl.benchmark.planning.variants import keeping_stored_defaults
from distrl.benchmark.sweep_folder import SweepFolder
from distrl.configs.compose import compose_config


def run_task(run_dir: Path, overrides: list[str], threads: int, retries: int, start_mark: Path) -> None:
    sweep, variant = SweepFolder(run_dir.parents[2]), run_dir.parents[1].name
    config = keeping_stored_defaults(compose_config(overrides), sweep, sweep.read_index(), variant).config
    slurm_task.run_task([asdict(config)], retries, start_mark)
