"""From command-line overrides, or a stored config, to a checked `Config`."""

import copy
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.checks import check_config
from distrl.configs.overrides import parse_value, split, unquoted
from distrl.configs.schema import Config, Given
from distrl.errors import DistrlError, unknown_name
from distrl.games import canonical_game, find_game, is_gymnasium_id
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

GROUPS = ("agent", "preset", "imputation", "network")
_FILE_GROUPS = ("agent", "network")  # These also take the path of a user's YAML file.
_TEXT_KEYS = ("game", "run_dir")
_MOST_FILE_BYTES = 1_000_000
_SWEEP = "sweep with `distrl train -m`"

ConfigStore.instance().store("distrl_schema", Config)


def group_options(group: str) -> list[str]:
    return sorted(file.stem for file in (Path(__file__).parent / group).glob("*.yaml"))


def compose_config(overrides: Sequence[str]) -> Config:
    """Applies the agent, then the preset, then `key=value` overrides. `+key=value` adds an argument."""
    texts = {
        key: unquoted(text) if key in GROUPS + _TEXT_KEYS else text for key, text in map(split, overrides)
    }
    choices = {group: texts.pop(group) for group in GROUPS if group in texts}
    given = Given(groups={group: Path(choice).name for group, choice in choices.items()})
    if is_gymnasium_id(texts.get("game", "")):
        choices.setdefault("preset", "control")
    files = {
        group: Path(choices[group]).expanduser().resolve()
        for group in _FILE_GROUPS
        if choices.get(group, "").endswith((".yaml", ".yml"))
    }
    for group, choice in choices.items():
        if group in files:
            choices[group], keys = _register(group, files[group])
            given.keys += keys
        elif choice not in group_options(group):
            raise _unknown_option(group, choice)

    tree = (
        _compose(tuple(choices.items())) if files else copy.deepcopy(_compose_shipped(tuple(choices.items())))
    )
    tree.import_dirs = sorted({str(file.parent) for file in files.values()})
    if "eval.frames" in texts:  # The two are alternatives, so a preset's number of games must give way.
        texts.setdefault("eval.episodes", "null")
    for key, text in texts.items():
        _override(tree, key, text)
    config = _to_config(tree)
    config.given = Given(sorted({*given.keys, *(key.lstrip("+") for key in texts)}), given.groups)
    if "," in config.game and all(map(find_game, config.game.split(","))):
        raise _several_values("game", config.game)
    if not is_gymnasium_id(config.game):
        config.game = canonical_game(config.game)
    config.run_dir = config.run_dir or _default_run_dir(config)
    check_config(config)
    return config


def stored_config(stored: Mapping[str, Any]) -> Config:
    """A run folder's config. Keys added to distrl since it was written take their defaults."""
    with _explained("the run's config.yaml"):
        tree = OmegaConf.merge(OmegaConf.structured(Config), dict(stored, run_dir=None))
    config = _to_config(cast(DictConfig, tree))
    check_config(config)
    return config


def changed_settings(config: Config) -> dict[str, Any]:
    """How an agent learns otherwise than the shipped one of its name does, under the same preset."""
    if config.agent["name"] not in group_options("agent"):
        return {}
    choices = {
        "agent": config.agent["name"],
        "preset": config.preset,
        "imputation": config.imputation.strategy,
    }
    shipped = learning_settings(asdict(_to_config(_compose_shipped(tuple(choices.items())))))
    return {
        key: value
        for key, value in learning_settings(asdict(config)).items()
        if shipped.get(key) != value
        and key.partition(".")[0] not in ("game", "seed", "env", "eval", *ROUNDING_KEYS)
    }


def _unknown_option(group: str, choice: str) -> DistrlError:
    if "," in choice:
        return _several_values(group, choice)
    error = unknown_name(group, choice, group_options(group))
    return DistrlError(f"{error} For your own, give its YAML file.") if group in _FILE_GROUPS else error


def _several_values(key: str, text: str) -> DistrlError:
    return DistrlError(f"{key}={text} is several values: {_SWEEP}")


def _register(group: str, file: Path) -> tuple[str, list[str]]:
    """Makes a user's file an option of the group, and returns its name there and the keys that it sets."""
    if not file.is_file() or file.stat().st_size > _MOST_FILE_BYTES:
        raise DistrlError(f"{group}={file} is not a file of under 1 MB")
    with _explained(str(file)), file.open("rb") as stream:
        node = OmegaConf.load(stream)
    if not isinstance(node, DictConfig) or not isinstance(node.get(group), DictConfig):
        raise DistrlError(f"{file} needs a section named {group}")
    if group == "agent":
        node.agent.setdefault("name", file.stem)
    if "defaults" in node and "_self_" not in node.defaults:
        node.defaults.append("_self_")
    name = f"distrl_{group}_file"
    ConfigStore.instance().store(name, node, group=group, package="_global_")
    return name, [key for key in _flat(node) if key != "defaults"]


def _compose(choices: tuple[tuple[str, str], ...]) -> DictConfig:
    # A script that calls us may be a Hydra application itself.
    callers_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with _explained("the config"), initialize_config_module("distrl.configs", version_base="1.3"):
            return compose("config", [f"{group}={choice}" for group, choice in choices])
    finally:
        GlobalHydra.instance().hydra = callers_hydra


_compose_shipped = cache(_compose)


def _flat(tree: DictConfig) -> dict[str, Any]:
    return flatten(cast(dict[str, Any], OmegaConf.to_container(tree)))


def _override(tree: DictConfig, key: str, text: str) -> None:
    known = {name: value for name, value in _flat(tree).items() if name != "given"}
    adding, key = key.startswith("+"), key.lstrip("+")
    if key not in known and not (adding and key.startswith(("agent.", "network.torso."))):
        same_ending = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
        raise unknown_name("key", key, same_ending or [*known, *GROUPS])
    with _explained(f"{key}={text}"):
        value = text if key in _TEXT_KEYS else parse_value(key, text, f"{_SWEEP}, or write a list [a,b]")
        OmegaConf.update(tree, key, _like(known.get(key), value, key), merge=False, force_add=adding)


def _like(default: Any, value: Any, key: str) -> Any:
    """`value` in the type of `default`. The schema cannot type an agent's or a torso's own arguments."""
    if isinstance(value, float) and not math.isfinite(value):
        raise DistrlError(f"{key} must be finite, not {value}")
    if key.endswith(("frames", "capacity")) and (count := re.fullmatch(r"([\d.]+)([kKmM])", str(value))):
        raise DistrlError(f"{key}: write {value} as {count[1]}e{3 if count[2] in 'kK' else 6}")
    if type(default) is float and type(value) is int:
        value = float(value)
    untyped = key.startswith(("agent.", "network.torso.")) or isinstance(default, list)
    if untyped and default is not None and type(value) is not type(default):
        raise DistrlError(f"{key} must be of type {type(default).__name__}, like {default}, not {value}")
    return value


def _to_config(tree: DictConfig) -> Config:
    with _explained("the config"):
        return cast(Config, OmegaConf.to_object(tree))


def _default_run_dir(config: Config) -> str:
    closed_form = config.agent.get("uses_imputation") and not config.uses_scipy
    agent = f"{config.agent['name']}_closed_form" if closed_form else config.agent["name"]
    return str(Path("runs", config.game, f"{agent}-{config.preset}-seed{config.seed}"))


@contextmanager
def _explained(subject: str) -> Iterator[None]:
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
