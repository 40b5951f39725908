"""What a command asks for: the values of every training key, the folder and the launcher's options."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import MISSING

from distrl.configs.compose import compose
from distrl.configs.overrides import MOST_VALUES, as_word, bare, split, unquoted
from distrl.configs.own_files import OwnFiles
from distrl.configs.shipped import GROUPS
from distrl.errors import DistrlError
from distrl.stored.sweep_folder import Halving
from distrl.sweeps.request.dry_run_options import DryRun, is_dry_run_key, read_dry_run
from distrl.sweeps.request.experiment import find_experiment, read_experiment
from distrl.sweeps.request.options import Options, read_halving, read_options
from distrl.sweeps.request.values import checked_values, read_values, training_key
from distrl.system.paths import from_home


class Request(NamedTuple):
    axes: dict[str, list[str]]  # There is a job for every combination.
    variants: dict[str, dict[str, str]]  # By name, what each sets. They are crossed with the axes.
    halving: Halving | None  # With None, the sweep keeps its stored marks and decisions.
    sweep_dir: Path
    options: Options
    dry_run: DryRun | None
    files: OwnFiles
    defaulted: set[str]  # For these axes nobody gave values, so one in the user's own files comes first.

    @property
    def swept_keys(self) -> list[str]:
        keys = [bare(key) for key, values in self.axes.items() if len(values) > 1]
        return [key for key in keys if key not in ("game", "seed")]

    @property
    def varied_keys(self) -> list[str]:
        """These are swept, or set by a named variant."""
        return [*self.swept_keys, *(bare(key) for one in self.variants.values() for key in one)]


class Entries(NamedTuple):
    """Holds a sweep's keys as they were written."""

    # Each layer has keys, and the folder in which its paths start. The first holds the defaults.
    layers: list[tuple[Mapping[str, str | list[str]], Path]]
    variants: dict[str, dict[str, str]]
    hydra: dict[str, Any]  # Hydra's own settings, if it has composed any.
    files: OwnFiles


def read_entries(overrides: Sequence[str], defaults: Mapping[str, str], files: OwnFiles) -> Entries:
    """Later wins: `defaults`, `hydra.sweeper.params`, an experiment's file and the command line."""
    typed = dict(map(split, overrides))
    layers: list[tuple[Mapping[str, str | list[str]], Path]] = [(defaults, Path())]
    named: dict[str, dict[str, str]] = {}
    if "experiment" in typed and typed["experiment"].partition(",")[0] not in files.options("experiment"):
        file = find_experiment(unquoted(typed.pop("experiment")))
        in_file, named = read_experiment(file)
        layers = [({**defaults, "sweep_dir": f"runs/{file.stem}"}, Path()), (in_file, file.parent)]
    layers.append((typed, Path()))
    for entries, _ in layers:
        _refuse_misplaced_keys(entries)
    texts = {key: text for entries, _ in layers[1:] for key, text in entries.items() if isinstance(text, str)}
    return Entries(layers, named, files.hydra_at_first_values(texts), files)


def request_of(given: Entries) -> Request:
    (defaults, _), *layers = given.layers
    typed, folder_of_file = layers[-1][0], layers[0][1]
    named, files = given.variants, given.files
    layers.insert(0, (_of_hydra(given.hydra), Path()))
    written = {training_key(key) for entries, _ in layers for key in entries}
    defaulted = {*map(training_key, defaults)} - written

    axes: dict[str, list[str]] = {}
    settings: dict[str, str] = {}
    for entries, folder in [(defaults, Path()), *layers]:
        for key, entry in entries.items():
            if is_for_training(key):
                axes[training_key(key)] = axis(key, entry, folder, files)
            elif isinstance(entry, str):
                settings[key] = entry
            else:
                raise DistrlError(f"{key} cannot be swept")

    # The file's other keys give way to a variant's, but one that is typed or swept would go unused.
    taken = {*map(training_key, typed), *(key for key, values in axes.items() if len(values) > 1)}
    variants = {name: _variant(name, texts, taken, folder_of_file, files) for name, texts in named.items()}
    count = math.prod(map(len, axes.values())) * max(len(variants), 1)
    if count > MOST_VALUES:
        sizes = " × ".join(f"{len(values):,} of {key}" for key, values in axes.items() if len(values) > 1)
        raise DistrlError(f"that is {count:,} jobs ({sizes}), and a sweep may have {MOST_VALUES:,}")
    if "${" in (sweep_dir := unquoted(settings.pop("sweep_dir"))):
        first = axes | {key: [text] for key, text in next(iter(variants.values()), {}).items()}
        words = [as_word(key, values[0]) for key, values in first.items() if key not in defaulted]
        sweep_dir = str(compose([*words, f"run_dir={sweep_dir}"], files).config.run_dir)
    dry_run = read_dry_run({key: settings.pop(key) for key in list(settings) if is_dry_run_key(key)})
    halving = read_halving({key: settings.pop(key) for key in list(settings) if key.startswith("halving")})
    options = read_options(settings)
    return Request(
        axes, variants, halving, from_home(sweep_dir).absolute(), options, dry_run, files, defaulted
    )


def _of_hydra(hydra: Mapping[str, Any]) -> dict[str, str]:
    """Returns what Hydra's own settings mean to our launcher."""
    if not hydra:
        return {}
    unused = {
        "callbacks": hydra["callbacks"],
        "job.env_set": hydra["job"]["env_set"],
        "sweep.subdir": hydra["sweep"]["subdir"],
    }
    for key in (key for key, value in unused.items() if value not in ({}, MISSING)):
        raise DistrlError(
            f"hydra.{key} has no effect with distrl's launcher: leave it out, or add hydra/launcher=basic"
        )
    swept = {key: str(text) for key, text in (hydra["sweeper"].get("params") or {}).items()}
    return swept | ({} if hydra["sweep"]["dir"] == MISSING else {"sweep_dir": "${hydra:sweep.dir}"})


def is_for_training(key: str) -> bool:
    return key.partition(".")[0] not in ("launcher", "sweep_dir", "halving") and not is_dry_run_key(key)


def _variant(
    name: str, texts: Mapping[str, str], taken: set[str], folder: Path, files: OwnFiles
) -> dict[str, str]:
    settings = {}
    for key, text in texts.items():
        if not is_for_training(key) or training_key(key) in ("game", "seed", "run_dir"):
            raise DistrlError(f"the variant {name!r} cannot set {key}, which is the same for all variants")
        if bare(training_key(key)) in map(bare, taken):
            raise DistrlError(f"the variant {name!r} sets {key}, so it cannot be swept or typed as well")
        settings[training_key(key)], *more = axis(key, text, folder, files)
        if more:
            raise DistrlError(f"the variant {name!r} has several values of {key}: put those under sweep")
    return settings


def _refuse_misplaced_keys(entries: Mapping[str, object]) -> None:
    if "run_dir" in entries:
        raise DistrlError("a sweep names its own run folders: give sweep_dir, not run_dir")
    for key in entries:
        if training_key(key) != key and training_key(key) in entries:
            raise DistrlError(f"give {key} or {training_key(key)}, not both")


def axis(key: str, entry: str | list[str], folder: Path, files: OwnFiles) -> list[str]:
    values = read_values(key, entry, files) if isinstance(entry, str) else checked_values(key, entry)
    if training_key(key) not in GROUPS:
        return values
    return [
        str((folder / from_home(value)).absolute()) if value.endswith((".yaml", ".yml")) else value
        for value in values
    ]
