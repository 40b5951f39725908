"""From a command's overrides to its `Config`.

Later wins: the defaults, the agent, the recipe, the preset, the user's own files, the command line.
What the user sets takes effect, or the run is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from distrl.configs.checks import check_config
from distrl.configs.games import canonical_game, find_game, is_gymnasium_id, module_of, sticky_actions_of
from distrl.configs.idle import idle_keys
from distrl.configs.layers import layers_of
from distrl.configs.overrides import bare, several_values
from distrl.configs.own_files import OwnFiles, hydra_settings
from distrl.configs.schema import Config, Given
from distrl.configs.shipped import group_options
from distrl.configs.tree import as_config, is_ours, resolved, unresolved
from distrl.errors import DistrlError
from distrl.stored import FORMAT_VERSION
from distrl.stored.settings import ROUNDING_KEYS, flatten, learning_settings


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
    whole = resolved(tree, hydra, files.resolver_cache)
    config = as_config(whole)
    as_written = {
        key: flatten(whole).get(key) if "${hydra" in str(value) else value
        for key, value in flatten(tree).items()
        if "${" in str(value) or not is_ours(key)
    }

    typed = {bare(key) for key in layers.typed if is_ours(bare(key))}
    in_files = set(filter(is_ours, layers.in_files)) - {"recipe", "preset"}
    # These two keys are alternatives, and the one that is set later holds.
    for keys in (typed, in_files):
        if "eval.frames" in keys and "eval.episodes" not in typed | keys:
            config.eval.episodes = None
            keys.add("eval.episodes")
    groups = layers.groups | {bare(key): text for key, text in layers.typed.items() if not is_ours(bare(key))}
    config.given = Given(sorted(typed | in_files), groups, [], sorted(in_files - typed), layers.bases)
    config.import_dirs = sorted(
        {*config.import_dirs, *(str(one) for layer in layers.own for one in layer.folders)}
    )
    _complete(config, config.given)
    return Composed(config, unchanged, layers.clash, as_written)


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


def _default_run_dir(config: Config) -> str:
    closed_form = config.agent.get("uses_imputation") and not config.uses_scipy
    agent = f"{config.agent['name']}_closed_form" if closed_form else config.agent["name"]
    agent += f"_{config.recipe}" if config.recipe not in (None, agent) else ""
    agent += "_warm" if config.init_from else ""
    return str(Path("runs", config.game.replace(":", "-"), f"{agent}-{config.preset}-seed{config.seed}"))
