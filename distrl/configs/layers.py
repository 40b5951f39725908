"""Laying the YAML files of the agent, the recipe and the preset over the schema's defaults."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.schema import Config
from distrl.errors import DistrlError, unknown_name
from distrl.runs.files import from_home
from distrl.runs.settings import flatten

GROUPS = ("agent", "recipe", "preset", "imputation", "network")
_FILE_GROUPS = ("agent", "recipe", "network")  # These also take the path of a user's YAML file.
_PROTOCOLS = ("paper", "sticky", "atari100k")  # A recipe wins over these. The other presets win over it.
_MOST_FILE_BYTES = 1_000_000


@dataclass
class _Files(Config):
    """What a YAML file may hold beside config keys."""

    default_preset: str = "paper"
    under: dict[str, Any] = field(default_factory=dict)  # By preset, settings that apply after it.


ConfigStore.instance().store("distrl_schema", _Files)


class Layered(NamedTuple):
    tree: DictConfig
    users_keys: list[str]  # Those that the user's own files set, and no later layer has changed.


def group_options(group: str) -> list[str]:
    """A file whose name starts with _ is only a part of others."""
    return sorted(file.stem for file in (Path(__file__).parent / group).glob("[!_]*.yaml"))


def layered(choices: Mapping[str, str]) -> Layered:
    """`choices` are options or paths by group. For the groups left out, the agent's file chooses."""
    options, files = {"agent": "er_dqn"} | dict(choices), []
    users_settings: dict[str, Any] = {}
    for group, choice in choices.items():
        if group in _FILE_GROUPS and choice.endswith((".yaml", ".yml")):
            files.append(from_home(choice).resolve())
            options[group], settings = _register(group, files[-1])
            users_settings |= settings
        elif choice not in group_options(group):
            error = unknown_name(group, choice, group_options(group))
            raise (
                DistrlError(f"{error} For your own, give its YAML file.") if group in _FILE_GROUPS else error
            )
    compose_files = _compose if files else _compose_shipped

    agent = compose_files((("agent", options["agent"]),))
    preset = options.setdefault("preset", agent.default_preset)
    if preset not in group_options("preset"):
        raise unknown_name("default_preset", preset, group_options("preset"))
    if agent.recipe and options.pop("recipe", agent.recipe) != agent.recipe:
        raise DistrlError(
            f"agent={choices['agent']} has a recipe already: with recipe={choices['recipe']}, "
            "choose an agent that names only statistics, such as c51, iqn or er_dqn"
        )
    order = ["agent", "recipe"]
    order.insert(2 if preset not in _PROTOCOLS else 0 if agent.recipe else 1, "preset")
    groups = [group for group in (*order, "imputation", "network") if group in options]
    tree = copy.deepcopy(compose_files(tuple((group, options[group]) for group in groups)))

    merged = flat(tree)
    users_keys = [key for key, value in users_settings.items() if merged.get(key) == value]
    _adapt(tree, preset, users_keys)
    tree.import_dirs = sorted({str(file.parent) for file in files})
    return Layered(tree, users_keys)


def to_config(tree: DictConfig) -> Config:
    with explained("the config"):
        files = OmegaConf.to_object(tree)
    config = Config(**{key.name: getattr(files, key.name) for key in fields(Config)})
    config.extensions = {name: section for name, section in config.extensions.items() if section is not None}
    return config


def flat(tree: DictConfig) -> dict[str, Any]:
    return flatten(cast(dict[str, Any], OmegaConf.to_container(tree)))


@contextmanager
def explained(subject: str) -> Iterator[None]:
    try:
        yield
    except (OmegaConfBaseException, HydraException) as error:
        cause = error.__context__ if isinstance(error.__context__, OmegaConfBaseException) else error
        key = getattr(cause, "full_key", None)
        where = f"{subject}, {key}" if key and not subject.startswith(str(key)) else subject
        text = str(error if isinstance(error, OmegaConfBaseException) else cause)
        raise DistrlError(f"{where}: {text.strip().splitlines()[0]}") from None
    except yaml.YAMLError as error:
        raise DistrlError(f"{subject}: {' '.join(str(error).split())}") from None


def _adapt(tree: DictConfig, preset: str, users_keys: list[str]) -> None:
    """Applies `under`, but for keys that the user has set, or that the chosen network or agent lacks."""
    present, prefix = flat(tree), f"under.{preset}."
    settings = {key.removeprefix(prefix): value for key, value in present.items() if key.startswith(prefix)}
    for key, value in settings.items():
        if key in present and key not in users_keys:
            with explained(prefix + key):
                OmegaConf.update(tree, key, value, merge=False)
    tree.under = {}


def _register(group: str, file: Path) -> tuple[str, dict[str, Any]]:
    """Makes a user's file an option of the group, and returns its name there and what it sets."""
    if not file.is_file() or file.stat().st_size > _MOST_FILE_BYTES:
        raise DistrlError(f"{group}={file} is not a file of under 1 MB")
    with explained(str(file)), file.open("rb") as stream:
        node = OmegaConf.load(stream)
    if not isinstance(node, DictConfig) or not (group == "recipe" or isinstance(node.get(group), DictConfig)):
        raise DistrlError(
            f"{file} needs {'config keys' if group == 'recipe' else f'a section named {group}'}"
        )
    if group == "agent":
        node.agent.setdefault("name", file.stem)
        if node.get("recipe"):
            raise DistrlError(f"{file}: to build on a recipe, write defaults: [/recipe/{node.recipe}]")
    elif group == "recipe":
        node.setdefault("recipe", file.stem)
    if "defaults" in node and "_self_" not in node.defaults:
        node.defaults.append("_self_")
    name = f"distrl_{group}_file"
    ConfigStore.instance().store(name, node, group=group, package="_global_")
    return name, {key: value for key, value in flat(node).items() if key != "defaults"}


def _compose(options: tuple[tuple[str, str], ...]) -> DictConfig:
    """Later options win. `imputation` and `network` have their place in config.yaml, before all others."""
    overrides = [
        f"{'' if group in ('imputation', 'network') else '+'}{group}={name}" for group, name in options
    ]
    # A script that calls us may be a Hydra application itself.
    callers_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with explained("the config"), initialize_config_module("distrl.configs", version_base="1.3"):
            return compose("config", overrides)
    finally:
        GlobalHydra.instance().hydra = callers_hydra


_compose_shipped = cache(_compose)
