"""From command-line overrides, or a stored config, to a checked `Config`."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from distrl.configs.checks import check_config
from distrl.configs.layers import GROUPS, explained, flat, group_options, layered, to_config
from distrl.configs.overrides import parse_value, split, unquoted
from distrl.configs.schema import Config, Given
from distrl.errors import DistrlError, unknown_name
from distrl.games import (
    canonical_game,
    find_game,
    is_gymnasium_id,
    module_of,
    sticky_actions_of,
    usual_preset,
)
from distrl.runs import FORMAT_VERSION
from distrl.runs.files import from_home
from distrl.runs.settings import ROUNDING_KEYS, learning_settings

_TEXT_KEYS = ("game", "run_dir", "init_from", "init_checkpoint")
_UNTYPED = ("agent.", "network.torso.", "extensions.")  # The schema cannot type a class's own arguments.
_SWEEP = "sweep with `distrl train -m`"


def compose_config(overrides: Sequence[str]) -> Config:
    """Applies the groups' files, then `key=value` overrides. `+key=value` adds an argument."""
    texts = {
        key: unquoted(text) if key in GROUPS + _TEXT_KEYS else text for key, text in map(split, overrides)
    }
    for key in ("recipe", "init_from"):
        if texts.get(key) == "null":
            del texts[key]
    choices = {group: texts.pop(group) for group in GROUPS if group in texts}
    for group, choice in choices.items():
        if "," in choice and not from_home(choice).is_file():
            raise _several_values(group, choice)
    groups = {group: Path(choice).name for group, choice in choices.items()}
    if preset := usual_preset(texts.get("game", "")):
        choices.setdefault("preset", preset)
    tree, users_keys = layered(choices)
    if "eval.frames" in texts:  # The two are alternatives, so a preset's number of games must give way.
        texts.setdefault("eval.episodes", "null")
    for key, text in texts.items():
        _override(tree, key, text)
    config = to_config(tree)
    config.given = Given(sorted({*users_keys, *(key.lstrip("+") for key in texts)}), groups)
    config.first_format = FORMAT_VERSION
    _fit_defaults(config, config.given.keys)
    if "," in config.game and all(map(find_game, config.game.split(","))):
        raise _several_values("game", config.game)
    sticky = sticky_actions_of(config.game)
    if sticky is not None and "preset" not in groups and "env.sticky_actions" not in config.given.keys:
        config.env.sticky_actions, config.given.implied = sticky, ["env.sticky_actions"]
    if not is_gymnasium_id(config.game):
        config.game = canonical_game(config.game)
    elif module_of(config.game):
        config.import_dirs = sorted({*config.import_dirs, str(Path.cwd())})
    config.init_from = config.init_from and str(Path(config.init_from))
    config.run_dir = config.run_dir or _default_run_dir(config)
    check_config(config)
    return config


def changed_settings(config: Config) -> dict[str, Any]:
    """How an agent learns otherwise than the shipped one of its name, with the same recipe and preset."""
    if config.agent["name"] not in group_options("agent"):
        return {}
    choices = {
        "agent": config.agent["name"],
        "preset": config.preset,
        "imputation": config.imputation.strategy,
    }
    if config.recipe in group_options("recipe"):
        choices["recipe"] = str(config.recipe)
    shipped = learning_settings(
        asdict(compose_config([f"{group}={choice}" for group, choice in choices.items()]))
    )
    settings = learning_settings(asdict(config))
    return {
        key: settings.get(key)
        for key in settings | shipped
        if shipped.get(key) != settings.get(key)
        and key.partition(".")[0] not in ("game", "seed", "env", "eval", *ROUNDING_KEYS)
    }


def _fit_defaults(config: Config, given: list[str]) -> None:
    """Defaults give way where they would contradict what the user, or the agent, has chosen."""
    exploration, learning = config.exploration, config.learning
    if "exploration.final_epsilon" not in given:  # Or ε would rise.
        exploration.final_epsilon = min(exploration.final_epsilon, exploration.initial_epsilon)
    # A paper's protocol is never bent. Impossible values are left for `check_config` to name.
    periods = learning.update_every_frames, learning.target_every_frames
    if config.preset != "control" or min(*periods, config.frames_per_round) < 1:
        return
    if "learning.target_every_frames" not in given:
        learning.target_every_frames = math.ceil(periods[1] / periods[0]) * periods[0]
    elif "learning.update_every_frames" not in given:
        learning.update_every_frames = math.gcd(*periods)
    if "replay.n_step" not in given:
        config.replay.n_step = max(
            min(config.replay.n_step, learning.start_frames // config.frames_per_round - 1), 1
        )


def _several_values(key: str, text: str) -> DistrlError:
    return DistrlError(f"{key}={text} is several values: {_SWEEP}")


def _override(tree: DictConfig, key: str, text: str) -> None:
    not_keys = ("given", "first_format", "default_preset")
    known = {name: value for name, value in flat(tree).items() if name not in not_keys}
    known |= {f"extensions.{name}": None for name in tree.extensions}  # null takes one out.
    adding, key = key.startswith("+"), key.lstrip("+")
    if key not in known and not (adding and key.startswith(_UNTYPED)):
        same_ending = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
        raise unknown_name("key", key, same_ending or [*known, *GROUPS])
    with explained(f"{key}={text}"):
        value = text if key in _TEXT_KEYS else parse_value(key, text, f"{_SWEEP}, or write a list [a,b]")
        OmegaConf.update(tree, key, _like(known.get(key), value, key), merge=False, force_add=adding)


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
