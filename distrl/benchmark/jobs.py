"""From a request's axes to named jobs, as additions to what the sweep's folder already holds."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from distrl.benchmark.request import Request
from distrl.benchmark.sweep_folder import Manifest, SweepFolder
from distrl.configs.checks import check_config
from distrl.configs.compose import GROUPS, compose_config, stored_config
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.games import is_gymnasium_id
from distrl.runs import RunFolder
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

_LONGEST_NAME = 150  # File systems stop at 255 bytes.
_ADJUSTABLE = ("frames", "eval", "checkpoint", "log")  # A later command may change these for the same job.


class Variant(NamedTuple):
    """A config apart from its game and seed."""

    texts: dict[str, str]
    config: Config
    games: list[str]
    seeds: list[int]


@dataclass(frozen=True)
class Job:
    name: str
    variant_name: str
    config: Config
    texts: Mapping[str, str]

    @property
    def run(self) -> RunFolder:
        return RunFolder(Path(str(self.config.run_dir)))

    def overrides(self) -> list[str]:
        """For `distrl train`: what the user asked for, and then what the launcher has added to `config`."""
        keys = (
            "game",
            "seed",
            "device",
            "precision",
            "threads",
            "env.threads",
            "imputation.workers",
            "run_dir",
        )
        settings = flatten(asdict(self.config))
        texts = {**self.texts, **{key: settings[key] for key in keys}}
        return [f"{key}={text}" for key, text in texts.items()]


def compose_variants(request: Request) -> list[Variant]:
    """Checks every config. Composing is slow, so it is done once for all of a variant's games and seeds."""
    axes = {"checkpoint.keep_replay": ["false"]} | request.axes
    games, seeds = axes.pop("game"), [int(seed) for seed in axes.pop("seed")]
    families = {  # A Gymnasium id has another default preset.
        "pong": [game for game in games if not is_gymnasium_id(game)],
        "CartPole-v1": [game for game in games if is_gymnasium_id(game)],
    }
    variants = []
    for values in product(*axes.values()):
        texts = dict(zip(axes, values, strict=True))
        for example, members in families.items():
            if members:
                overrides = [f"{key}={text}" for key, text in texts.items()]
                config = compose_config([*overrides, f"game={example}", f"run_dir={request.sweep_dir}"])
                check_config(replace(config, seed=max(seeds)))
                variants.append(Variant(texts, config, members, seeds))
    return variants


def add_jobs(variants: list[Variant], manifest: Manifest, sweep: SweepFolder) -> list[Job]:
    """Enters the variants and their jobs in `manifest`. Those that it already has keep their names."""
    swept = [key for key in variants[0].texts if len({variant.texts[key] for variant in variants}) > 1]
    manifest.swept_keys = sorted({*manifest.swept_keys, *(key.lstrip("+") for key in swept)})
    jobs = []
    for variant_name, variant in _named(variants, swept, manifest, sweep):
        manifest.settings[variant_name] = _settings(variant.config)
        for seed, game in product(variant.seeds, variant.games):
            name = f"{variant_name}/{_readable(game)}/seed{seed}"
            config = replace(variant.config, game=game, seed=seed, run_dir=str(sweep.path / name))
            manifest.frames[name] = config.frames
            jobs.append(Job(name, variant_name, config, variant.texts))
    # Whole seeds come first, so that a benchmark that is cut short has a table.
    return sorted(jobs, key=lambda job: job.config.seed)


def _named(
    variants: list[Variant], swept: list[str], manifest: Manifest, sweep: SweepFolder
) -> Iterator[tuple[str, Variant]]:
    """A command belongs to the folder's sweep if they share a variant and disagree about no name."""
    keys = manifest.swept_keys
    # Through `stored_config`, a key that is newer than the sweep takes its default.
    stored = {
        _identity(_settings(stored_config(settings)), keys): name
        for name, settings in manifest.settings.items()
    }
    wanted: dict[str, Variant] = {}
    for variant in variants:
        identity = _identity(_settings(variant.config), keys)
        wanted[identity] = _merged(wanted[identity], variant) if identity in wanted else variant
    several_presets = len({variant.config.preset for variant in variants}) > 1
    shown = sorted({*swept, *["preset"] * several_presets} - {"agent"})
    labels = {identity: _label(variant, shown) for identity, variant in wanted.items()}
    uses = Counter(label.lower() for label in labels.values())  # Some file systems ignore case.
    is_another_sweep = bool(stored) and not stored.keys() & wanted.keys()

    for identity, variant in wanted.items():
        name = labels[identity]
        if uses[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        if identity not in stored and (is_another_sweep or name in manifest.settings):
            raise _another_sweep(sweep, json.loads(identity), [json.loads(other) for other in stored])
        if identity in stored:
            _check_same_code(sweep, manifest.settings[stored[identity]], _settings(variant.config))
        yield stored.get(identity, name), variant


def _merged(one: Variant, other: Variant) -> Variant:
    """Of one identity, they may differ only in their games and in an imputation that neither uses."""
    first, second = (flatten(_settings(variant.config)) for variant in (one, other))
    for key in first:
        if first[key] != second[key] and key.partition(".")[0] not in ("game", "imputation", "given"):
            raise DistrlError(
                f"two configs of {first['agent.name']} would share a folder, though one has "
                f"{key}={first[key]} and the other {second[key]}: give their files and modules other names"
            )
    return one._replace(games=list(dict.fromkeys([*one.games, *other.games])))


def _check_same_code(sweep: SweepFolder, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """A user's modules may move, but while the sweep's own are still there, namesakes are other code."""
    if others := _own_modules(stored) - _own_modules(wanted):
        raise DistrlError(
            f"{sweep.path} holds another sweep, which imports {min(others)} where this command has "
            f"import_dirs={wanted['import_dirs']}. Use that module, or choose another sweep_dir"
        )


def _own_modules(settings: Mapping[str, Any]) -> set[Path]:
    targets = [value for key, value in flatten(settings).items() if key.endswith("._target_")]
    names = [str(target).partition(".")[0] + suffix for target in targets for suffix in ("", ".py")]
    paths = (Path(folder, name) for folder, name in product(settings["import_dirs"], names))
    return {path.resolve() for path in paths if path.exists() and path.stem != "distrl"}


def check_unchanged(job: Job, before: Manifest) -> None:
    """A job that is running or queued keeps the settings that it was given, so a change would be lost."""
    if job.name not in before.frames:
        return
    was = flatten(before.settings[job.variant_name]) | {"frames": before.frames[job.name]}
    for key, value in flatten(asdict(job.config)).items():
        if key.partition(".")[0] in _ADJUSTABLE and was.get(key, value) != value:
            raise DistrlError(
                f"{job.name} is running or queued with {key}={was[key]}, and would not take {key}={value}: "
                "stop it first, with Ctrl-C in its launcher or with scancel"
            )


def _settings(config: Config) -> dict[str, Any]:
    """`game` only says which family of games the variant is for."""
    return {key: value for key, value in asdict(config).items() if key not in ("seed", "run_dir")}


def _identity(settings: Mapping[str, Any], swept_keys: list[str]) -> str:
    """Equal for variants that learn the same and have the same value for every swept key."""
    learning = learning_settings(settings).keys() - {"game", *ROUNDING_KEYS}
    deciding = {
        key: value for key, value in flatten(settings).items() if key in learning or key in swept_keys
    }
    return json.dumps(deciding, sort_keys=True)


def _label(variant: Variant, keys: list[str]) -> str:
    """Such as `c51,optimizer.lr=0.0001`. Values are the config's, so 1e-4 and 0.0001 get one name."""
    settings = flatten(asdict(variant.config))
    parts = [_readable(variant.config.agent["name"])]
    for key in (key.lstrip("+") for key in keys):
        value = Path(variant.texts[key]).stem if key in GROUPS and key not in settings else settings[key]
        parts.append(f"{_readable(key)}={_readable(value)}")
    return ",".join(parts)


def _readable(value: Any) -> str:
    """Needs no quotes in a shell, and cannot leave or hide in a folder."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("._") or "none"


def _another_sweep(sweep: SweepFolder, wanted: dict[str, Any], stored: list[dict[str, Any]]) -> DistrlError:
    def differences(other: dict[str, Any]) -> list[str]:
        keys = dict.fromkeys(("agent.name", "preset", *other, *wanted))
        return [key for key in keys if other.get(key) != wanted.get(key)]

    nearest = min(stored, key=lambda other: ("agent.name" in differences(other), len(differences(other))))
    key = differences(nearest)[0]
    return DistrlError(
        f"{sweep.path} holds another sweep, with {key}={nearest.get(key)} where this command has "
        f"{key}={wanted.get(key)}. Choose another sweep_dir, or list both values to add to that sweep"
    )
