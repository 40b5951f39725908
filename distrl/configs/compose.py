"""From a command's overrides to its `Config`.

Later wins: the defaults, the agent, the recipe, the preset, the user's own files, the command line.
What the user sets takes effect, or the run is refused.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.checks import check_config
from distrl.configs.idle import idle_keys
from distrl.configs.layers import Layer, Layers, layers_of
from distrl.configs.overrides import SWEEP_ADVICE, TEXT_KEYS, bare, parse_value, several_values, unquoted
from distrl.configs.own_files import OwnFiles, hydra_settings
from distrl.configs.schema import Config, Given
from distrl.configs.shipped import GROUPS, group_options
from distrl.configs.yaml_files import dotted
from distrl.errors import DistrlError, unknown_name
from distrl.games import canonical_game, find_game, is_gymnasium_id, module_of, sticky_actions_of
from distrl.runs import FORMAT_VERSION
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

# The schema cannot type the arguments of a class or of an environment.
UNTYPED = ("agent.", "network.torso.", "extensions.", "env.kwargs.")


class Composed(NamedTuple):
    """What a command asks for. It is not checked yet, because a stored run may supply the rest."""

    config: Config
    unchanged: dict[str, Any]  # By dotted key, the values without the user's changes.
    clash: str | None
    as_written: Mapping[
        str, Any
    ] = {}  # Each value that has a `${…}`, and the user's own keys that these read.

    def idle_changes(self) -> dict[str, str]:
        """The keys that the user has changed to no effect, each with the setting that turns it off."""
        values = flatten(asdict(self.config))
        return {
            key: setting
            for key, setting in idle_keys(self.config).items()
            if key in values and values[key] != self.unchanged.get(key)
        }

    def without_idle_changes(self) -> "Composed":
        tree = asdict(self.config)
        for key in self.idle_changes():
            *sections, name = key.split(".")
            section = reduce(getitem, sections, tree)
            section.update({name: self.unchanged[key]}) if key in self.unchanged else section.pop(name)
        return self._replace(config=msgspec.convert(tree, Config))

    def checked(self) -> Config:
        """The config, if a new run may have it."""
        if self.clash:
            raise DistrlError(self.clash)
        check_config(self.config)
        for key, setting in self.idle_changes().items():
            raise has_no_effect(key, setting)
        exploration, given = self.config.exploration, self.config.given or Given()
        if exploration.final_epsilon > exploration.initial_epsilon and (
            "exploration.final_epsilon" not in given.keys
        ):
            raise DistrlError(
                f"ε would rise from exploration.initial_epsilon={exploration.initial_epsilon}: "
                f"set exploration.final_epsilon too, which is {exploration.final_epsilon}"
            )
        return self.config


def compose_config(overrides: Sequence[str], files: OwnFiles | None = None) -> Config:
    return compose(overrides, files).checked()


def compose(
    overrides: Sequence[str],
    files: OwnFiles | None = None,
    stored: Config | None = None,
    preset: str | None = None,
) -> Composed:
    """`+key=value` adds an argument. A command for a `stored` run may also name the keys of its classes."""
    files = files or OwnFiles()
    layers = layers_of(overrides, files, preset)
    hydra = hydra_settings(layers.primary, overrides)
    tree, unchanged = unresolved(layers, stored, hydra)
    values = _flat(tree)
    as_written = {key: value for key, value in values.items() if "${" in str(value) or not _is_ours(key)}
    with explained("the config"):
        config = _resolved(tree, hydra, files) if as_written else cast(Config, OmegaConf.to_object(tree))
    as_written = {
        key: OmegaConf.select(tree, key) if "${hydra" in str(value) else value
        for key, value in as_written.items()
    }

    typed = {bare(key) for key in layers.typed if _is_ours(bare(key))}
    in_files = set(filter(_is_ours, layers.in_files)) - {"recipe", "preset"}
    # These two keys are alternatives, and the one that is set later holds.
    for keys in (typed, in_files):
        if "eval.frames" in keys and "eval.episodes" not in typed | keys:
            config.eval.episodes = None
            keys.add("eval.episodes")
    groups = layers.groups | {
        bare(key): text for key, text in layers.typed.items() if not _is_ours(bare(key))
    }
    config.given = Given(sorted(typed | in_files), groups, [], sorted(in_files - typed), layers.bases)
    config.import_dirs = sorted(
        {*config.import_dirs, *(str(one) for layer in layers.own for one in layer.folders)}
    )
    _complete(config, config.given)
    return Composed(config, unchanged, layers.clash, as_written)


def unresolved(
    layers: Layers, stored: Config | None, hydra: Mapping[str, Any]
) -> tuple[DictConfig, dict[str, Any]]:
    """Returns the layers as one tree, with each `${…}` as written, and the values before the user's."""
    tree = OmegaConf.structured(Config)
    for layer in layers.shipped:
        _apply(tree, layer)
    shipped = _flat(tree) if layers.shipped else {}
    # A key of the user's own takes effect if a value reads it.
    texts = str([layers.in_files, layers.typed, hydra])
    read = set(re.findall(r"(?:\$\{\s*\.*|oc\.select:)(\w+)", texts))
    deleted = [bare(key) for key in layers.typed if key.startswith("~")]
    for layer in layers.own:
        kept = {
            key: value
            for key, value in layer.settings.items()
            if not any(_is_in(key, one) for one in deleted)
        }
        _apply(tree, layer._replace(settings=kept), read)
    unchanged = _flat(tree) | shipped
    stored_keys = flatten(asdict(stored)) if stored else {}
    for key, text in layers.typed.items():
        if key.startswith("~"):
            _delete(tree, bare(key), text, shipped | layers.in_files, layers.in_files)
        else:
            _override(tree, key, text, stored_keys, read)
    tree.recipe, tree.preset = layers.recipe and str(layers.recipe), layers.preset
    is_typed = any(word.startswith("hydra.run.dir") for word in hydra.get("overrides", {}).get("hydra", ()))
    is_free = "run_dir" not in layers.typed and (is_typed or not layers.in_files.get("run_dir"))
    if hydra and hydra["run"]["dir"] != MISSING and is_free:
        tree.run_dir = "${hydra:run.dir}"
    return tree, unchanged


def changed_settings(config: Config) -> dict[str, Any]:
    """How an agent learns otherwise than the shipped one of its name, with the same recipe and preset."""
    if config.agent["name"] not in group_options("agent"):
        return {}
    choices = {
        "agent": config.agent["name"],
        "recipe": config.recipe if config.recipe in group_options("recipe") else "null",
        "preset": config.preset,
        "imputation": config.imputation.strategy,
        "frames": config.frames,
    }
    shipped = learning_settings(asdict(compose([f"{key}={text}" for key, text in choices.items()]).config))
    settings = learning_settings(asdict(config))
    return {
        key: settings.get(key)
        for key in settings | shipped
        if shipped.get(key) != settings.get(key)
        and key.partition(".")[0] not in ("game", "seed", "env", "eval", *ROUNDING_KEYS)
    }


def has_no_effect(key: str, setting: str) -> DistrlError:
    return DistrlError(f"{key} has no effect with {setting}: leave it out, or change that too")


@contextmanager
def explained(subject: str) -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        key = error.full_key
        where = f"{subject}, {key}" if key and not subject.startswith(str(key)) else subject
        raise DistrlError(f"{where}: {str(error).strip().splitlines()[0]}") from None


def _complete(config: Config, given: Given) -> None:
    """Fills in what follows from the game and the other keys."""
    config.first_format = FORMAT_VERSION
    for key in ("name", "_target_"):
        if not isinstance(config.agent.get(key), str):
            raise DistrlError(
                f"agent.{key} must be text: give it, or build on an agent with `defaults: [NAME]`"
            )
    for key in {*given.keys} - {*given.in_files}:
        if (
            key.count(".") > 1
            and key.startswith("extensions.")
            and not config.extensions.get(key.split(".")[1])
        ):
            raise has_no_effect(key, f"extensions.{key.split('.')[1]}=null")
    config.extensions = {name: section for name, section in config.extensions.items() if section is not None}
    if "," in config.game and all(map(find_game, config.game.split(","))):
        raise several_values("game", config.game)
    sticky = sticky_actions_of(config.game)
    if sticky is not None and "preset" not in given.groups and "env.sticky_actions" not in given.keys:
        config.env.sticky_actions, given.implied = sticky, ["env.sticky_actions"]
    if not is_gymnasium_id(config.game):
        config.game = canonical_game(config.game)
    elif module_of(config.game):
        config.import_dirs = sorted({*config.import_dirs, str(Path.cwd())})
    config.init_from = None if config.init_from in (None, "null") else str(Path(config.init_from))
    if config.run_dir in (None, "", "null"):
        config.run_dir = _default_run_dir(config)


def _flat(tree: DictConfig) -> dict[str, Any]:
    values = flatten(cast(dict[str, Any], OmegaConf.to_container(tree)))
    return {key: value for key, value in values.items() if key not in ("given", "first_format", *GROUPS)}


def _is_ours(key: str) -> bool:
    return key.partition(".")[0] in Config.__dataclass_fields__


def _is_in(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def _resolved(tree: DictConfig, hydra: Mapping[str, Any], files: OwnFiles) -> Config:
    if not OmegaConf.has_resolver("now"):
        setup_globals()
    if hydra and not HydraConfig.initialized():  # Outside a job, `${hydra:…}` has nothing to look in.
        OmegaConf.update(tree, "hydra", hydra, force_add=True)
        for key, value in _flat(tree).items():
            if isinstance(value, str) and "${hydra:" in value:
                OmegaConf.update(tree, key, value.replace("${hydra:", "${hydra."))
    OmegaConf.set_cache(tree, files.resolver_cache)
    ours = {key: OmegaConf.select(tree, key, throw_on_missing=True) for key in Config.__dataclass_fields__}
    ours = {
        key: OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
        for key, value in ours.items()
    }
    files.resolver_cache = OmegaConf.get_cache(tree)
    return Config(**ours)


def _apply(tree: DictConfig, layer: Layer, read: Collection[str] = ()) -> None:
    # Each torso has arguments of its own, so none of another's may be left over.
    if "network.torso._target_" in layer.settings and (
        layer.place != "own" or layer.settings["network.torso._target_"] != tree.network.torso.get("_target_")
    ):
        tree.network.torso = {}
    known = _flat(tree) if layer.place == "own" else {}
    for key, value in layer.settings.items():
        if key in ("recipe", "preset", "default_preset"):  # `layers_of` has read these.
            continue
        if known and key not in known and not _may_add(key, read):
            raise DistrlError(f"{layer.name}: {_unknown_key(key, known)}")
        if (
            isinstance(value, str)
            and type(known.get(key)) in (int, float)
            and "${" not in value
            and key.startswith(UNTYPED)
        ):
            raise DistrlError(f"{layer.name}: {key} must be a number, not {value!r}")
        is_count = type(known.get(key)) is int or not key.startswith(UNTYPED)
        if isinstance(value, float) and value.is_integer() and is_count:
            value = int(value)  # YAML reads 2e6 as a float.
        with explained(layer.name):
            OmegaConf.update(tree, key, value, merge=isinstance(value, dict), force_add=True)


def _may_add(key: str, read: Collection[str]) -> bool:
    return key.startswith(UNTYPED) or (not _is_ours(key) and key.partition(".")[0] in read)


def _override(
    tree: DictConfig, key: str, text: str, stored: Mapping[str, Any], read: Collection[str]
) -> None:
    known = _flat(tree) | {name: value for name, value in stored.items() if name.startswith(UNTYPED)}
    extensions = {name.split(".")[1] for name in known if name.startswith("extensions.")}
    known |= {f"extensions.{name}": None for name in extensions}  # null takes one out.
    adding, key = key.startswith(("+", "env.kwargs.")), bare(key)
    is_section = text.startswith("{") and (
        key in ("extensions", "env.kwargs") or any(_is_in(name, key) for name in known)
    )
    if key not in known and not is_section and not (adding and _may_add(key, read)):
        hint = " For a group of your own, add --config-dir." * (adding and "." not in key)
        raise DistrlError(f"{_unknown_key(key, known)}{hint}")
    with explained(f"{key}={text}"):
        if key in TEXT_KEYS:
            value = None if text == "null" else unquoted(text)
        else:
            value = parse_value(key, text, f"{SWEEP_ADVICE}, or write a list [a,b]")
        if isinstance(value, dict) and "_target_" not in value and is_section:  # As in Hydra, it is merged.
            _apply(tree, Layer(f"{key}={text}", "own", dict(dotted(value, f"{key}."))))
        else:
            OmegaConf.update(tree, key, _like(known.get(key), value, key), merge=False, force_add=True)


def _delete(
    tree: DictConfig, key: str, text: str, known: Mapping[str, Any], in_files: Collection[str]
) -> None:
    """`~key` takes out an extension or an argument. Any other key goes back to its shipped value."""
    if not any(_is_in(name, key) for name in known):
        raise _unknown_key(key, known)
    if text and known.get(key) != (text if key in TEXT_KEYS else parse_value(key, text)):
        raise DistrlError(f"~{key}={text} deletes nothing, because {key} is {known.get(key)}")
    section, _, name = key.rpartition(".")
    if key.startswith(UNTYPED):
        (OmegaConf.select(tree, section) or {}).pop(name, None)
    elif not any(_is_in(name, key) for name in in_files):
        raise DistrlError(f"~{key} deletes nothing: your files do not set it, and every run needs a value")


def _unknown_key(key: str, known: Mapping[str, Any]) -> DistrlError:
    same_ending = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
    return unknown_name("key", key, same_ending or [*known, *GROUPS])


def _like(default: Any, value: Any, key: str) -> Any:
    """`value` in the type of `default`."""
    if isinstance(value, float) and not math.isfinite(value):
        raise DistrlError(f"{key} must be finite, not {value}")
    if key.endswith(("frames", "capacity")) and (count := re.fullmatch(r"([\d.]+)([kKmM])", str(value))):
        raise DistrlError(f"{key}: write {value} as {count[1]}e{3 if count[2] in 'kK' else 6}")
    if type(default) is float and type(value) is int:
        value = float(value)
    untyped = key.startswith(UNTYPED) or isinstance(default, list)
    is_interpolated = "${" in f"{value}{default}"
    if untyped and default is not None and type(value) is not type(default) and not is_interpolated:
        raise DistrlError(f"{key} must be of type {type(default).__name__}, like {default}, not {value}")
    return value


def _default_run_dir(config: Config) -> str:
    closed_form = config.agent.get("uses_imputation") and not config.uses_scipy
    agent = f"{config.agent['name']}_closed_form" if closed_form else config.agent["name"]
    agent += f"_{config.recipe}" if config.recipe not in (None, agent) else ""
    agent += "_warm" if config.init_from else ""
    return str(Path("runs", config.game.replace(":", "-"), f"{agent}-{config.preset}-seed{config.seed}"))
