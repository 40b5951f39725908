"""A sweep's variants, which are its configs apart from game and seed, and their names in its folder."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from distrl.benchmark.planning.request import Request
from distrl.benchmark.sweep_folder import INDEX_FILE, SweepFolder, SweepIndex
from distrl.configs.changes import Comparison, Difference, compare
from distrl.configs.checks import check_config
from distrl.configs.compose import compose_config
from distrl.configs.schema import Config
from distrl.configs.stored import refuse_unnamed_code, run_config, stored_config
from distrl.errors import DistrlError
from distrl.games import find_game, module_of, sticky_actions_of, usual_preset
from distrl.runs import find_runs
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

_CHOICES = ("agent.name", "recipe", "preset")  # Each brings defaults of its own.
_LONGEST_NAME = 150  # File systems stop at 255 bytes.


class Variant(NamedTuple):
    config: Config
    games: list[str]
    seeds: list[int]
    new_defaults: tuple[Difference, ...] = ()  # Today's, which `config` does not take as the sweep is older.


def compose_variants(request: Request) -> list[Variant]:
    """Checks every config. Composing is slow, so it is done once for all of a variant's games and seeds."""
    axes = {"checkpoint.keep_replay": ["false"]} | request.axes
    games, seeds = axes.pop("game"), [int(seed) for seed in axes.pop("seed")]
    control = next(filter(module_of, games), "CartPole-v1")  # A user's game adds to `import_dirs`.
    examples = {  # A game that stands for all those of its usual preset and its id's sticky actions.
        (None, None): "pong",
        (None, 0.0): "Pong-v4",
        (None, 0.25): "ALE/Pong-v5",
        ("control", None): control,
        ("minatar", None): "MinAtar/Breakout-v1",
    }
    families = {
        example: list(dict.fromkeys(find_game(game) or game for game in games if _family(game) == family))
        for family, example in examples.items()
    }
    variants = []
    for values, (example, members) in product(product(*axes.values()), families.items()):
        if members:
            overrides = [f"{key}={text}" for key, text in zip(axes, values, strict=True)]
            config = compose_config([*overrides, f"game={example}", f"run_dir={request.sweep_dir}"])
            check_config(replace(config, seed=max(seeds)))
            variants.append(Variant(config, members, seeds))
    return variants


def name_variants(
    variants: list[Variant], swept: list[str], index: SweepIndex, sweep: SweepFolder
) -> Iterator[tuple[str, Variant]]:
    """Those that the sweep has keep their names. A command must share one with it, or it is another sweep."""
    keys = index.swept_keys = sorted({*index.swept_keys, *swept})
    # Through `stored_config`, a key that is newer than the sweep takes its default.
    subject = f"a config in {sweep.path / INDEX_FILE}"
    stored = {
        name: settings_of(stored_config(settings, subject)) for name, settings in index.settings.items()
    }
    deciding = {name: _deciding(settings, keys) for name, settings in stored.items()}
    names = {json.dumps(values): name for name, values in deciding.items()}

    def nearest(config: Config) -> str:
        values = _deciding(settings_of(config), keys)
        exact = names.get(json.dumps(values))
        return exact or min(deciding, key=lambda name: _distance(deciding[name], values, keys))

    wanted: dict[str, Variant] = {}
    for variant in variants:
        if stored:
            config, _, defaults = keeping_stored_defaults(
                variant.config, sweep, index, nearest(variant.config)
            )
            variant = variant._replace(config=config, new_defaults=tuple(defaults))
        identity = json.dumps(_deciding(settings_of(variant.config), keys))
        wanted[identity] = _merged(wanted[identity], variant) if identity in wanted else variant
    several_presets = len({variant.config.preset for variant in variants}) > 1
    ids_differ = len({one.config.env.sticky_actions for one in variants}) > 1 and any(
        one.config.given and one.config.given.implied for one in variants
    )
    shown = sorted({*swept, *["preset"] * several_presets, *["env.sticky_actions"] * ids_differ} - {"agent"})
    labels = {identity: _label(variant.config, shown) for identity, variant in wanted.items()}
    uses = Counter(label.lower() for label in labels.values())  # Some file systems ignore case.
    is_another_sweep = bool(stored) and not names.keys() & wanted.keys()

    for identity, variant in wanted.items():
        name = labels[identity]
        if uses[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        if identity in names:
            name = names[identity]
            _check_same_code(sweep, stored[name], settings_of(variant.config))
        elif is_another_sweep or name in stored:
            theirs, ours = deciding[nearest(variant.config)], json.loads(identity)
            key = _differing(theirs, ours)[0]
            raise DistrlError(
                f"{sweep.path} holds another sweep, with {key}={theirs.get(key)} where this command has "
                f"{key}={ours.get(key)}. Choose another sweep_dir, or list both values to add to that sweep"
            )
        elif not stored:  # sweep.json may have been lost, and the runs not.
            config, _, defaults = keeping_stored_defaults(variant.config, sweep, index, name)
            variant = variant._replace(config=config, new_defaults=tuple(defaults))
        yield name, variant


def keeping_stored_defaults(config: Config, sweep: SweepFolder, index: SweepIndex, name: str) -> Comparison:
    """`config`, with the values of the stored variant `name` wherever a default has changed since.

    So a seed or a learning rate that is added to an old sweep differs from its other runs in nothing else.
    """
    settings, given = index.settings.get(name), list(index.swept_keys)
    if not settings or not settings.get("given"):  # Format 1 lacks it, but its runs list unusual settings.
        for run in find_runs(sweep.path / name):
            with suppress(DistrlError):
                settings = settings or asdict(run_config(run))
                given += run.read_record().changed_settings
    if settings and not {*_CHOICES} & {*_differing(flatten(settings), flatten(asdict(config)))}:
        stored = replace(stored_config(settings), game=config.game, seed=config.seed)
        comparison = compare(stored, config, given)
        # A class's stored arguments are taken together, which must not undo one that the command sets.
        kept = flatten(asdict(comparison.config))
        if all(kept.get(key) == wanted for key, _, wanted in comparison.conflicts):
            refuse_unnamed_code(comparison.config, sweep.path / name, named=config)
            return comparison
    return Comparison(config, [], [])


def settings_of(config: Config) -> dict[str, Any]:
    """As sweep.json has them. `game` only says which family of games the variant is for."""
    return {key: value for key, value in asdict(config).items() if key not in ("seed", "run_dir")}


def folder_name(value: Any) -> str:
    """Needs no quotes in a shell, and cannot leave or hide in a folder."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("._") or "none"


def _family(game: str) -> tuple[str | None, float | None]:
    return usual_preset(game), sticky_actions_of(game)


def _deciding(settings: Mapping[str, Any], swept: list[str]) -> dict[str, Any]:
    """Equal for variants that learn the same and have the same value for every swept key."""
    keys = {*swept, *(learning_settings(settings).keys() - {"game", *ROUNDING_KEYS})}
    return {key: value for key, value in sorted(flatten(settings).items()) if key in keys}


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """The most telling first."""
    keys = dict.fromkeys((*_CHOICES, *one, *other))
    return [key for key in keys if one.get(key) != other.get(key)]


def _distance(one: Mapping[str, Any], other: Mapping[str, Any], swept: list[str]) -> tuple[int, ...]:
    keys = _differing(one, other)
    return *(key in keys for key in _CHOICES), len({*keys} & {*swept}), len(keys)


def _merged(one: Variant, other: Variant) -> Variant:
    """Two that learn the same may differ only in their games and in an imputation that neither uses."""
    first, second = (flatten(settings_of(variant.config)) for variant in (one, other))
    for key in _differing(first, second):
        if key.partition(".")[0] not in ("game", "imputation", "given", "first_format"):
            raise DistrlError(
                f"two configs of {first['agent.name']} would share a folder, though one has "
                f"{key}={first[key]} and the other {second[key]}: give their files and modules other names"
            )
    return one._replace(games=list(dict.fromkeys([*one.games, *other.games])))


def _check_same_code(sweep: SweepFolder, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """A user's module may be moved. If the old file is still there, one elsewhere is taken for other code."""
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


def _label(config: Config, keys: list[str]) -> str:
    """Such as `c51,optimizer.lr=0.0001`. Values are the config's, so 1e-4 and 0.0001 get one name."""
    assert config.given
    values = {group: Path(choice).stem for group, choice in config.given.groups.items()}
    values |= flatten(asdict(config))
    parts = [f"{folder_name(key)}={folder_name(values.get(key))}" for key in keys]
    return ",".join([folder_name(config.agent["name"]), *parts])
