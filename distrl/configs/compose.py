"""From a command's overrides to its `Config`.

Later wins: the defaults, the agent, the recipe, the preset, the user's own files, the command line.
What the user sets takes effect, or the run is refused.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.checks import check_config
from distrl.configs.idle import idle_keys
from distrl.configs.layers import GROUPS, Layer, group_options, layered
from distrl.configs.overrides import parse_value, split, unquoted
from distrl.configs.schema import Config, Given
from distrl.errors import DistrlError, unknown_name
from distrl.files.paths import from_home
from distrl.games import (
    canonical_game,
    find_game,
    is_gymnasium_id,
    module_of,
    sticky_actions_of,
    usual_preset,
)
from distrl.runs import FORMAT_VERSION
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

_TEXT_KEYS = ("game", "run_dir", "init_from", "init_checkpoint")
_UNTYPED = ("agent.", "network.torso.", "extensions.")  # The schema cannot type a class's own arguments.
_NO_RECIPE = ("recipe", "null")
_GROUP_ADVICE = {  # For a file that chooses as the command line would.
    "preset": "only an agent's file can choose a preset, with `default_preset`",
    "agent": "to build on an agent, start an agent's file with `defaults: [NAME]`",
    "network": "to choose a network, write `defaults: [/network/NAME]`",
}
_SWEEP = "sweep with `distrl train -m`"


class Composed(NamedTuple):
    """What a command asks for. It is not checked yet, because a stored run may supply the rest."""

    config: Config
    unchanged: dict[str, Any]  # By dotted key, the values without the user's changes.
    clash: str | None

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


def compose_config(overrides: Sequence[str]) -> Config:
    return compose(overrides).checked()


def compose(overrides: Sequence[str], stored: Config | None = None) -> Composed:
    """`+key=value` adds an argument. A command for a `stored` run may also name the keys of its classes."""
    texts = {
        key: unquoted(text) if key in GROUPS + _TEXT_KEYS else text for key, text in map(split, overrides)
    }
    typed_choices = {group: texts.pop(group) for group in GROUPS if group in texts}
    for group, choice in typed_choices.items():
        if "," in choice and not from_home(choice).is_file():
            raise _several_values(group, choice)
    if "imputation" in typed_choices:
        if texts.get("imputation.strategy", typed_choices["imputation"]) != typed_choices["imputation"]:
            raise DistrlError("give imputation or imputation.strategy, not both")
        texts.setdefault("imputation.strategy", typed_choices["imputation"])
    choices = {group: choice for group, choice in typed_choices.items() if (group, choice) != _NO_RECIPE}
    if preset := usual_preset(texts.get("game", "")) if stored is None else stored.preset:
        choices.setdefault("preset", preset)
    layers = layered(choices)

    tree = OmegaConf.structured(Config)
    own = [layer for layer in layers.ordered if layer.place == "own"]
    for layer in layers.ordered[: len(layers.ordered) - len(own)]:
        _apply(tree, layer)
    shipped = _flat(tree)
    for layer in own:
        _apply(tree, layer)
    unchanged = _flat(tree) | shipped
    for key, text in texts.items():
        _override(tree, key, text, flatten(asdict(stored)) if stored else {})
    tree.recipe, tree.preset = layers.recipe and str(layers.recipe), layers.preset
    with explained("the config"):
        config = cast(Config, OmegaConf.to_object(tree))

    typed = {key.lstrip("+") for key in texts}
    in_files = {key for layer in own for key in layer.settings} - {"recipe", "default_preset"}
    # These two keys are alternatives, and the one that is set later holds.
    for keys in (typed, in_files):
        if "eval.frames" in keys and "eval.episodes" not in typed | keys:
            config.eval.episodes = None
            keys.add("eval.episodes")
    groups = {group: Path(choice).name for group, choice in typed_choices.items()}
    config.given = Given(sorted(typed | in_files), groups, [], sorted(in_files - typed), layers.bases)
    config.import_dirs = sorted({*config.import_dirs, *(str(layer.file.parent) for layer in own)})
    _complete(config, config.given)
    return Composed(config, unchanged, layers.clash)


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
        if key.count(".") > 1 and key.startswith("extensions.") and not config.extensions[key.split(".")[1]]:
            raise has_no_effect(key, f"extensions.{key.split('.')[1]}=null")
    config.extensions = {name: section for name, section in config.extensions.items() if section is not None}
    if "," in config.game and all(map(find_game, config.game.split(","))):
        raise _several_values("game", config.game)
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


def _several_values(key: str, text: str) -> DistrlError:
    return DistrlError(f"{key}={text} is several values: {_SWEEP}")


def _flat(tree: DictConfig) -> dict[str, Any]:
    values = flatten(cast(dict[str, Any], OmegaConf.to_container(tree)))
    return {key: value for key, value in values.items() if key not in ("given", "first_format", *GROUPS)}


def _apply(tree: DictConfig, layer: Layer) -> None:
    # Each torso has arguments of its own, so none of another's may be left over.
    if "network.torso._target_" in layer.settings and (
        layer.place != "own" or layer.settings["network.torso._target_"] != tree.network.torso._target_
    ):
        tree.network.torso = {}
    known = _flat(tree) if layer.place == "own" else {}
    for key, value in layer.settings.items():
        if key in ("recipe", "default_preset"):  # `layered` has read these.
            continue
        if known and key not in known and not key.startswith(_UNTYPED):
            raise DistrlError(f"{layer.file}: {_GROUP_ADVICE.get(key) or _unknown_key(key, known)}")
        is_count = type(known.get(key)) is int or not key.startswith(_UNTYPED)
        if isinstance(value, float) and value.is_integer() and is_count:
            value = int(value)  # YAML reads 2e6 as a float.
        with explained(str(layer.file)):
            OmegaConf.update(tree, key, value, merge=isinstance(value, dict), force_add=True)


def _override(tree: DictConfig, key: str, text: str, stored: Mapping[str, Any]) -> None:
    known = _flat(tree) | {name: value for name, value in stored.items() if name.startswith(_UNTYPED)}
    extensions = {name.split(".")[1] for name in known if name.startswith("extensions.")}
    known |= {f"extensions.{name}": None for name in extensions}  # null takes one out.
    adding, key = key.startswith("+"), key.lstrip("+")
    if key not in known and not (adding and key.startswith(_UNTYPED)):
        raise _unknown_key(key, known)
    with explained(f"{key}={text}"):
        value = text if key in _TEXT_KEYS else parse_value(key, text, f"{_SWEEP}, or write a list [a,b]")
        OmegaConf.update(tree, key, _like(known.get(key), value, key), merge=False, force_add=True)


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
    untyped = key.startswith(_UNTYPED) or isinstance(default, list)
    if untyped and default is not None and type(value) is not type(default):
        raise DistrlError(f"{key} must be of type {type(default).__name__}, like {default}, not {value}")
    return value


def _default_run_dir(config: Config) -> str:
    closed_form = config.agent.get("uses_imputation") and not config.uses_scipy
    agent = f"{config.agent['name']}_closed_form" if closed_form else config.agent["name"]
    agent += f"_{config.recipe}" if config.recipe not in (None, agent) else ""
    agent += "_warm" if config.init_from else ""
    return str(Path("runs", config.game.replace(":", "-"), f"{agent}-{config.preset}-seed{config.seed}"))
