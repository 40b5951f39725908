"""A sweep's variants, which are its configs apart from game and seed, and their names in its folder."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from distrl.configs.checks import check_config
from distrl.configs.compose import Composed, compose, has_no_effect
from distrl.configs.games import find_game, module_of, sticky_actions_of, usual_preset
from distrl.configs.idle import idle_keys
from distrl.configs.layers import layers_of
from distrl.configs.overrides import as_word
from distrl.configs.resuming import BUDGET, Difference, differences, job_over
from distrl.configs.schema import Config
from distrl.configs.shipped import GROUPS
from distrl.configs.stored import foreign_classes, refuse_unnamed_code, run_config, stored_config
from distrl.errors import DistrlError
from distrl.scores.grouping import grouped
from distrl.stored import find_runs
from distrl.stored.settings import NAME_KEYS, ROUNDING_KEYS, flatten, learning_settings
from distrl.stored.sweep_folder import INDEX_FILE, Label, SweepFolder, SweepIndex
from distrl.sweeps.request.command import Request

_LONGEST_NAME = 150  # File systems stop at 255 bytes.
_Setting = tuple[str, str, str]  # A kind of variant, a key and its value.


class Variant(NamedTuple):
    composed: Composed
    games: list[str]
    seeds: list[int]
    kept: tuple[Difference, ...] = ()  # For these keys it keeps the sweep's older defaults, not today's.
    label: Label | None = None  # An experiment file may name it.
    twins: tuple[str, ...] = ()  # These agents have its settings under other names, and share its jobs.

    @property
    def title(self) -> str:
        return self.config.agent["name"] + f" with recipe={self.config.recipe}" * bool(self.config.recipe)

    @property
    def config(self) -> Config:
        return self.composed.config


def compose_variants(request: Request) -> list[Variant]:
    """Composing is slow, so it is done once for all the games that bring the same defaults."""
    axes = {key: values for key, values in request.axes.items() if key not in ("game", "seed")}
    variants = []
    for (name, own), values in product((request.variants or {"": {}}).items(), product(*axes.values())):
        overrides = [as_word(key, text) for key, text in (dict(zip(axes, values, strict=True)) | own).items()]
        all_games, seeds = _games_and_seeds(request, overrides)
        for games in grouped(all_games, lambda game: (usual_preset(game), sticky_actions_of(game))).values():
            example = next(filter(module_of, games), games[0])  # A user's game adds to `import_dirs`.
            composed = compose([*overrides, f"game={example}", f"seed={max(seeds)}"], request.files)
            if re.search("game|seed", str([*composed.as_written.values()])):
                other = compose([*overrides, f"game={games[-1]}", f"seed={min(seeds)}"], request.files)
                _check_same_for_all_jobs(composed.config, other.config)
            if (given := composed.config.given) and "checkpoint.keep_replay" not in given.keys:
                composed.config.checkpoint.keep_replay = False  # A benchmark's buffers would fill a disk.
                given.keys = sorted([*given.keys, "checkpoint.keep_replay"])
            games = list(dict.fromkeys(find_game(one) or one for one in games))
            variants.append(Variant(composed, games, seeds, label=Label(name) if name else None))
    return variants


def _games_and_seeds(request: Request, overrides: list[str]) -> tuple[list[str], list[int]]:
    axes = {key: request.axes[key] for key in ("game", "seed")}
    if request.defaulted & axes.keys():
        game = [] if "game" in request.defaulted else [f"game={axes['game'][0]}"]
        for key in (
            request.defaulted & axes.keys() & layers_of([*overrides, *game], request.files).in_files.keys()
        ):
            axes[key] = [str(getattr(compose([*overrides, *game], request.files).config, key))]
    return axes["game"], [int(seed) for seed in axes["seed"]]


def _check_same_for_all_jobs(one: Config, other: Config) -> None:
    first, second = flatten(settings_of(one)), flatten(settings_of(other))
    for key in first:
        if first[key] != second[key] and not key.startswith(("game", "given", "import_dirs")):
            raise DistrlError(
                f"{key} reads the game or the seed, but must be the same for all of a variant's jobs"
            )


def name_variants(
    variants: list[Variant], request: Request, index: SweepIndex, sweep: SweepFolder
) -> Iterator[tuple[str, Variant]]:
    """Names each variant, keeping stored names. Raises if the folder holds a sweep with none of them."""
    keys = index.swept_keys = sorted({*index.swept_keys, *request.varied_keys})
    shown = _shown_keys(variants, request.swept_keys)
    stored = _stored_variants(index, sweep, (_folder(variant, shown) for variant in variants))
    names = {_identity(config, keys): name for name, config in stored.items()}
    first_of_kind = {_kind(config): config for config in reversed(stored.values())}

    def elder(variant: Variant) -> Config | None:
        """Returns the stored variant whose defaults this one takes, so that the two stay comparable."""
        namesake, kind = stored.get(_folder(variant, shown)), _kind(variant.config)
        return namesake if namesake and _kind(namesake) == kind else first_of_kind.get(kind)

    asked = {setting for variant in variants for setting in _kind_and_settings(variant.config)}
    variants = [_over(elder(variant), variant, keys, asked, sweep) for variant in variants]
    wanted = _distinct(variants, keys, names)
    uses = Counter(_folder(one, shown).lower() for one in wanted.values())  # Some disks ignore case.
    is_another_sweep = bool(stored) and not names.keys() & wanted.keys()
    for identity, variant in wanted.items():
        config, name = variant.config, _folder(variant, shown)
        if uses[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        if identity in names:
            name = names[identity]
            _check_same_code(sweep, stored[name], config)
        elif is_another_sweep or name in stored:
            other = stored.get(name) or elder(variant) or next(iter(stored.values()))
            other = replace(other, game=config.game, seed=config.seed)
            key, theirs, ours = differences(other, config, keys)[0]
            how = "make the change in a variant with a new name" if variant.label else "list both values"
            raise DistrlError(
                f"{sweep.path} holds another sweep, with {key}={theirs} where this command has "
                f"{key}={ours}. Choose another sweep_dir, or {how} to add to that sweep"
            )
        if variant.label:
            crossed = [config.agent["name"]] * ("agent" in request.swept_keys) + _settings(config, shown)
            variant = variant._replace(label=Label(variant.label.name, ", ".join(crossed)))
        yield name, variant


def settings_of(config: Config) -> dict[str, Any]:
    """Returns the settings as sweep.json stores them. There, `game` only tells the family of games."""
    return {key: value for key, value in asdict(config).items() if key not in ("seed", "run_dir")}


def folder_name(value: Any) -> str:
    """Returns a name for the value that needs no quotes in a shell, is not hidden, and is not a path."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("._") or "none"


def _stored_variants(index: SweepIndex, sweep: SweepFolder, names: Iterable[str]) -> dict[str, Config]:
    """Returns the sweep's variants. If sweep.json is lost, they are read from the runs under `names`."""
    subject = f"a config in {sweep.path / INDEX_FILE}"
    stored = {name: stored_config(settings, subject) for name, settings in index.settings.items()}
    for name in () if stored else names:
        for run in find_runs(sweep.path / name):
            with suppress(DistrlError):
                if name not in stored and run.has_anything_to_resume():
                    stored[name] = run_config(run)
    return stored


def _over(
    stored: Config | None, variant: Variant, swept: list[str], asked: set[_Setting], sweep: SweepFolder
) -> Variant:
    if stored is None:
        return variant
    # Only outdated defaults are inherited. A stored value that one of the command's variants has too is not
    # outdated, and may depend on a swept key, as a schedule of `${frames}` does.
    current = {key for _, key, _ in _kind_and_settings(stored) & asked}
    config = job_over(stored, variant.config, {*swept, *current} - {*GROUPS})
    refuse_unnamed_code(config, sweep.path, named=variant.config)
    kept = tuple(differences(config, variant.config, BUDGET))
    return variant._replace(composed=variant.composed._replace(config=config), kept=kept)


def _distinct(variants: list[Variant], swept: list[str], stored: Container[str]) -> dict[str, Variant]:
    """Merges equal variants. A new one drops a change that it would not use, if another variant uses it."""
    distinct: dict[str, Variant] = {}
    dropped: dict[tuple[str, str], str] = {}
    used: set[tuple[str, str]] = set()
    twins = defaultdict(list)
    learnt = {_nameless(one, swept): one for one in variants if _identity(one.config, swept) in stored}
    for variant in variants:
        check_config(variant.config)
        values, idle = flatten(asdict(variant.config)), idle_keys(variant.config)
        used |= {(key, repr(value)) for key, value in values.items() if key not in idle}
        changes = {} if _identity(variant.config, swept) in stored else variant.composed.idle_changes()
        dropped |= {(key, repr(values[key])): setting for key, setting in changes.items()}
        variant = variant._replace(composed=variant.composed.without_idle_changes()) if changes else variant
        if (identity := _identity(variant.config, swept)) not in stored:
            variant.composed.checked()
        namesake = learnt.setdefault(_nameless(variant, swept), variant)
        twin = distinct.get(identity) or (None if identity in stored or namesake is variant else namesake)
        if twin and (first := twin.label) and (second := variant.label) and first != second:
            raise DistrlError(f"the variants {first.name!r} and {second.name!r} have the same config")
        if identity in distinct:
            distinct[identity] = _merged(distinct[identity], variant)
        elif twin:
            twins[_identity(twin.config, swept)].append(variant.title)
        else:
            distinct[identity] = variant
    for key, value in sorted(dropped.keys() - used):
        raise has_no_effect(key, dropped[key, value])
    return {key: one._replace(twins=tuple(twins[key])) for key, one in distinct.items()}


def _kind(config: Config) -> str:
    """Returns a key that is equal for variants that have the same defaults."""
    return repr((config.agent["name"], config.recipe, config.preset, foreign_classes(config)))


def _kind_and_settings(config: Config) -> set[_Setting]:
    kind = _kind(config)
    return {(kind, key, repr(value)) for key, value in flatten(asdict(config)).items()}


def _identity(config: Config, swept: list[str], *ignored: Collection[str]) -> str:
    """Returns a key that is equal for variants that learn the same and agree in every swept key."""
    settings = settings_of(config)
    swept = [*swept, *(f"given.groups.{key}" for key in swept if key not in GROUPS)]  # The user's own groups.
    keys = {*swept, *(learning_settings(settings).keys() - {"game", *ROUNDING_KEYS})}.difference(*ignored)
    return json.dumps({key: value for key, value in sorted(flatten(settings).items()) if key in keys})


def _nameless(variant: Variant, swept: list[str]) -> str:
    """Returns a key that is equal for variants that differ only in names, unless the user sweeps the name."""
    config, names = variant.config, {*NAME_KEYS} - ({"agent.name"} & {*swept})
    settings = _identity(config, [*swept, *BUDGET, *ROUNDING_KEYS], names, idle_keys(config))
    return repr((settings, variant.games, variant.seeds, sorted(_own_modules(config))))


def _merged(one: Variant, other: Variant) -> Variant:
    """Joins two variants that learn the same. They may differ only in games and an unused imputation."""
    first, second = (flatten(settings_of(each.config)) | {"seed": each.seeds} for each in (one, other))
    for key in first:
        if first[key] != second.get(key) and not key.startswith(("game", "imputation", "given", "first_")):
            raise DistrlError(
                f"two configs of {first['agent.name']} would share a folder, though one has {key}="
                f"{first[key]} and the other {second.get(key)}: give their files and modules other names"
            )
    return one._replace(games=list(dict.fromkeys([*one.games, *other.games])))


def _check_same_code(sweep: SweepFolder, stored: Config, wanted: Config) -> None:
    """Raises if the sweep's module still exists and the command imports another. Moving it is allowed."""
    if others := _own_modules(stored) - _own_modules(wanted):
        raise DistrlError(
            f"{sweep.path} holds another sweep, which imports {min(others)} where this command has "
            f"import_dirs={wanted.import_dirs}. Use that module, or choose another sweep_dir"
        )


def _own_modules(config: Config) -> set[Path]:
    packages = [target.partition(".")[0] for target in foreign_classes(config).values()]
    names = [package + suffix for package in packages for suffix in ("", ".py")]
    paths = (Path(folder, name) for folder, name in product(config.import_dirs, names))
    return {path.resolve() for path in paths if path.exists()}


def _shown_keys(variants: list[Variant], swept: list[str]) -> list[str]:
    """Returns the keys that name the folders: those that are swept, or that the games make differ."""
    configs = [variant.config for variant in variants if variant.label == variants[0].label]
    presets_differ = len({config.preset for config in configs}) > 1
    ids_differ = len({config.env.sticky_actions for config in configs}) > 1 and any(
        config.given and config.given.implied for config in configs
    )
    return sorted({*swept, *["preset"] * presets_differ, *["env.sticky_actions"] * ids_differ} - {"agent"})


def _folder(variant: Variant, keys: list[str]) -> str:
    """Returns a name such as `c51,optimizer.lr=0.0001`, or `c51,one-step` for a named variant."""
    names = [variant.config.agent["name"], *([variant.label.name] if variant.label else [])]
    return ",".join([*map(folder_name, names), *_settings(variant.config, keys)])


def _settings(config: Config, keys: list[str]) -> list[str]:
    """Returns `key=value` for each key that is in force. The value is parsed, so 1e-4 is 0.0001."""
    assert config.given
    values = {group: re.sub(r"\.ya?ml$", "", choice) for group, choice in config.given.groups.items()}
    values |= flatten(asdict(config))
    idle = idle_keys(config)
    return [f"{folder_name(key)}={folder_name(values.get(key))}" for key in keys if key not in idle]
