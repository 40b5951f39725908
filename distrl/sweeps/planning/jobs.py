"""From variants to jobs, as additions to what the sweep's folder already holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from distrl.configs.games import may_be_read_otherwise
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes, run_config
from distrl.errors import DistrlError
from distrl.scores.grouping import grouped
from distrl.stored import FORMAT_VERSION, Record, RunFolder, find_runs
from distrl.stored.identity import edited_files
from distrl.stored.settings import flatten
from distrl.stored.sweep_folder import SweepFolder, SweepIndex, has_finished
from distrl.sweeps.planning.variants import Variant, folder_name, settings_of
from distrl.system.paths import from_home

_ADJUSTABLE = ("frames", "eval", "checkpoint", "log")  # A later command may change these for the same job.


class Job(NamedTuple):
    name: str
    variant: str
    config: Config
    until: int | None = None  # Halving pauses it at these frames.

    @property
    def run(self) -> RunFolder:
        return RunFolder(from_home(str(self.config.run_dir)))

    def is_done(self) -> bool:
        """Tells if the job has finished, or is saved at the mark where it pauses."""
        with suppress(DistrlError):
            if self.until and self.run.read_record().status in ("stopped", "pruned"):
                return self.run.last_evaluation() >= self.until
        return has_finished(self.run, self.config.frames)

    def as_dict(self) -> dict[str, Any]:
        """Returns what job.yaml holds."""
        return asdict(self.config) | ({"until": self.until} if self.until else {})


def add_jobs(variants: dict[str, Variant], index: SweepIndex, sweep: SweepFolder) -> list[Job]:
    """Enters the variants and their jobs in `index`."""
    jobs = []
    labels = {name: variant.label for name, variant in variants.items() if variant.label}
    index.labels = labels | {name: label for name, label in index.labels.items() if name not in labels}
    for variant, ((config, *_), games, seeds, *_) in variants.items():
        index.settings[variant] = settings_of(config)
        # A job that has begun keeps its run's format. A new one must not repeat an older format's faults.
        config = replace(config, first_format=FORMAT_VERSION)
        if config.wandb.project and not config.wandb.group:
            config = replace(config, wandb=replace(config.wandb, group=sweep.path.name))
        for seed, game in product(seeds, games):
            name = f"{variant}/{folder_name(game)}/seed{seed}"
            index.frames[name] = config.frames
            sweep.check_may_write_in(name)
            jobs.append(
                Job(name, variant, replace(config, game=game, seed=seed, run_dir=str(sweep.path / name)))
            )
    # Whole seeds come first, so that a benchmark that is cut short has a table.
    return sorted(jobs, key=lambda job: job.config.seed)


def as_seeds_of_stored_runs(jobs: list[Job], sweep: SweepFolder) -> list[Job]:
    """Returns the jobs as seeds of their variants' runs. Raises if their code or observations differ."""
    read_as_before = set()
    for variant, its in grouped(jobs, lambda job: job.variant).items():
        config, games = its[0].config, {job.config.game for job in its}
        if not (foreign_classes(config) or any(map(may_be_read_otherwise, games))):
            continue
        for run, record, stored in _begun_runs(sweep.path / variant):
            for file in edited_files(run, record, config.import_dirs):
                raise DistrlError(
                    f"{run.path} was trained with another version of {file}. Choose another sweep_dir for "
                    "this version, or undo the edit: imported_code.zip in that run has the old one"
                )
            if stored.env.any_box_is_image:
                read_as_before.add((variant, stored.game))
    return [_read_alike(job, (job.variant, job.config.game) in read_as_before) for job in jobs]


def _begun_runs(folder: Path) -> Iterator[tuple[RunFolder, Record, Config]]:
    for run in find_runs(folder):
        with suppress(DistrlError):  # A run that cannot be read is in no table.
            if (run := run.without_damaged_files()).has_anything_to_resume():
                yield run, run.read_record(), run_config(run)


def _read_alike(job: Job, as_before: bool) -> Job:
    """Gives a new job its seeds' way of reading observations, and raises if that would lose anything."""
    is_chosen = job.config.given and "env.any_box_is_image" in job.config.given.keys
    if is_chosen or not (as_before or job.config.env.any_box_is_image) or job.run.holds_run():
        return job
    from distrl.envs import make_member  # A launcher with nothing to do does without NumPy.

    older, newer = (
        replace(job.config, env=replace(job.config.env, any_box_is_image=on)) for on in (True, False)
    )
    if as_before and make_member(older).frame_space != make_member(newer).frame_space:
        raise DistrlError(
            f"{job.name} would be no seed of its sweep's runs, which distrl 0.2.0 made: they rounded the "
            f"observations of {job.config.game} to bytes, and a new run does not. Choose another sweep_dir"
        )
    return job._replace(config=older if as_before else newer)


def check_unchanged(job: Job, before: SweepIndex) -> None:
    """Raises if the command changes a running or queued job, which would keep its old settings."""
    if job.name not in before.frames:
        return
    was: dict[str, Any] = flatten(before.settings[job.variant]) | {"frames": before.frames[job.name]}
    now = flatten(asdict(job.config))
    given: list[str] = was.get("given.keys") or []
    for key in ("frames", *given, *now["given.keys"]):
        if key.partition(".")[0] in _ADJUSTABLE and was.get(key, now.get(key)) != now.get(key):
            raise DistrlError(
                f"{job.name} is running or queued with {key}={was[key]}, and would not take "
                f"{key}={now.get(key)}: stop it first, with Ctrl-C in its launcher or with scancel"
            )
