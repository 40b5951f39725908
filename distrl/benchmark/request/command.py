"""What a command asks for: the values of every training key, the folder and the launcher's options."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from distrl.benchmark.request.experiment import find_experiment, read_experiment
from distrl.benchmark.request.options import Options, read_halving, read_options
from distrl.benchmark.request.values import checked_values, read_values, training_key
from distrl.configs.layers import GROUPS
from distrl.configs.overrides import MOST_VALUES, split, unquoted
from distrl.doctor.dry_run_options import DryRun, is_dry_run_key, read_dry_run
from distrl.errors import DistrlError
from distrl.files.paths import from_home
from distrl.runs.sweep import Halving


class Request(NamedTuple):
    axes: dict[str, list[str]]  # There is a job for every combination.
    variants: dict[str, dict[str, str]]  # By name, what each sets. They are crossed with the axes.
    halving: Halving | None  # With None, the sweep keeps its stored marks and decisions.
    sweep_dir: Path
    options: Options
    dry_run: DryRun | None

    @property
    def swept_keys(self) -> list[str]:
        keys = [key.lstrip("+") for key, values in self.axes.items() if len(values) > 1]
        return [key for key in keys if key not in ("game", "seed")]

    @property
    def varied_keys(self) -> list[str]:
        """These are swept, or set by a named variant."""
        return [*self.swept_keys, *(key.lstrip("+") for one in self.variants.values() for key in one)]


def read_request(overrides: Sequence[str], defaults: Mapping[str, str]) -> Request:
    """Reads a request. The command line wins over an experiment's file, and that over `defaults`."""
    typed = dict(map(split, overrides))
    layers: list[tuple[Mapping[str, str | list[str]], Path]] = [(defaults, Path())]
    named: dict[str, dict[str, str]] = {}
    if "experiment" in typed:
        file = find_experiment(unquoted(typed.pop("experiment")))
        in_file, named = read_experiment(file)
        layers.append(({"sweep_dir": f"runs/{file.stem}"} | in_file, file.parent))
    layers.append((typed, Path()))

    axes: dict[str, list[str]] = {}
    settings: dict[str, str] = {}
    for entries, folder in layers:
        _refuse_misplaced_keys(entries)
        for key, entry in entries.items():
            if _is_for_training(key):
                axes[training_key(key)] = _axis(key, entry, folder)
            elif isinstance(entry, str):
                settings[key] = entry
            else:
                raise DistrlError(f"{key} cannot be swept")

    # The file's other keys give way to a variant's, but one that is typed or swept would go unused.
    taken = {*map(training_key, typed), *(key for key, values in axes.items() if len(values) > 1)}
    variants = {name: _variant(name, texts, taken, file.parent) for name, texts in named.items()}
    count = math.prod(map(len, axes.values())) * max(len(variants), 1)
    if count > MOST_VALUES:
        sizes = " × ".join(f"{len(values):,} of {key}" for key, values in axes.items() if len(values) > 1)
        raise DistrlError(f"that is {count:,} jobs ({sizes}), and a sweep may have {MOST_VALUES:,}")
    sweep_dir = from_home(unquoted(settings.pop("sweep_dir"))).absolute()
    dry_run = read_dry_run({key: settings.pop(key) for key in list(settings) if is_dry_run_key(key)})
    halving = read_halving({key: settings.pop(key) for key in list(settings) if key.startswith("halving")})
    return Request(axes, variants, halving, sweep_dir, read_options(settings), dry_run)


def _is_for_training(key: str) -> bool:
    return key.partition(".")[0] not in ("launcher", "sweep_dir", "halving") and not is_dry_run_key(key)


def _variant(name: str, texts: Mapping[str, str], taken: set[str], folder: Path) -> dict[str, str]:
    settings = {}
    for key, text in texts.items():
        if not _is_for_training(key) or training_key(key) in ("game", "seed", "run_dir"):
            raise DistrlError(f"the variant {name!r} cannot set {key}, which is the same for all variants")
        if training_key(key).lstrip("+") in {one.lstrip("+") for one in taken}:
            raise DistrlError(f"the variant {name!r} sets {key}, so it cannot be swept or typed as well")
        settings[training_key(key)], *more = _axis(key, text, folder)
        if more:
            raise DistrlError(f"the variant {name!r} has several values of {key}: put those under sweep")
    return settings


def _refuse_misplaced_keys(entries: Mapping[str, object]) -> None:
    if "run_dir" in entries:
        raise DistrlError("a sweep names its own run folders: give sweep_dir, not run_dir")
    for key in entries:
        if training_key(key) != key and training_key(key) in entries:
            raise DistrlError(f"give {key} or {training_key(key)}, not both")


def _axis(key: str, entry: str | list[str], folder: Path) -> list[str]:
    values = read_values(key, entry) if isinstance(entry, str) else checked_values(key, entry)
    if training_key(key) not in GROUPS:
        return values
    return [
        str((folder / from_home(value)).absolute()) if value.endswith((".yaml", ".yml")) else value
        for value in values
    ]
