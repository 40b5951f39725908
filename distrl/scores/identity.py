"""What makes two runs the same experiment, and two columns the same agent."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from distrl.configs.schema import Config
from distrl.stored.settings import ROUNDING_KEYS, flatten, learning_settings

# A new key's default keeps the earlier behaviour, so it is what a run from before that key had.
_DEFAULTS = flatten(asdict(Config()))


def one_spelling(text: str) -> str:
    """Unicode can write é as one character or as two, and macOS prefers two."""
    return unicodedata.normalize("NFC", text)


def file_stem(path: str | Path) -> str:
    """It gives "z" for z.csv, and for z.csv.gz."""
    return one_spelling(Path(str(path).removesuffix(".gz")).stem)


def agent_key(name: str) -> str:
    """It is the same for "ER-DQN" and "er_dqn"."""
    return re.sub(r"[\W_]", "", one_spelling(name).lower())


def pairing_keys(settings: Mapping[str, Any]) -> tuple[str, str]:
    """It gives a run's agent and recipe. An agent that learns from rollouts is not its replay namesake."""
    agent, recipe = (agent_key(str(settings[key] or "")) for key in ("agent.name", "recipe"))
    return (f"{agent}pqn", "pqn") if settings["rollout.steps"] and agent != "pqn" else (agent, recipe)


def scoring_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """What a run learns from, and how it is evaluated: more or shorter evaluations raise the best one."""
    flat = _DEFAULTS | flatten(config)
    settings = learning_settings(flat | {"agent": config["agent"]})
    for key in ("game", "seed", "env.any_box_is_image", *ROUNDING_KEYS):  # The third matters game by game.
        del settings[key]
    # Under a budget of frames, more environments play more episodes.
    length = ["eval.episodes"] if flat["eval.episodes"] else ["eval.frames", "eval.num_envs"]
    settings |= {key: flat.get(key) for key in ("init_from", "eval.every_frames", *length)}
    if settings["recipe"] == settings["agent.name"]:  # Only another agent's recipe makes a difference.
        settings["recipe"] = None
    if settings.get("imputation.strategy") == "closed_form":
        del settings["imputation.jacobian"]  # Only SciPy reads it.
    return settings
