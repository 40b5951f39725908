"""A config that a run or a sweep has stored. Anyone may have written it, so it is data and nothing more."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import msgspec

from distrl.configs.checks import check_config
from distrl.configs.games import ATARI_GAMES, is_gymnasium_id, module_of
from distrl.configs.older_formats import upgraded_config
from distrl.configs.schema import Config
from distrl.errors import DistrlError, unknown_name
from distrl.stored import RunFolder
from distrl.stored.settings import flatten

_NAMES = ("agent.name", "agent._target_", "network.torso._target_", "game", "preset")
_OUR_CLASS = re.compile(r"distrl\.(agents|extensions|networks)\.\w+")


def run_config(folder: RunFolder) -> Config:
    return stored_config(folder.read_config(), f"the config of {folder.path}")


def stored_config(stored: Mapping[str, Any], subject: str = "a stored config") -> Config:
    """Keys that were added to distrl since it was written keep the old behaviour. No text is interpolated."""
    try:
        msgspec.convert(
            {**stored, "run_dir": None}, Config
        )  # Only a config of the right shape can be upgraded.
        config = msgspec.convert(upgraded_config(stored) | {"run_dir": None}, Config)
        _check_keys(flatten(stored), flatten(asdict(config)))
        if not is_gymnasium_id(config.game) and config.game not in ATARI_GAMES:
            raise unknown_name("game", config.game, ATARI_GAMES)
        check_config(config)
    except (ValueError, TypeError, DistrlError) as error:
        raise DistrlError(f"{subject} is damaged: {error}") from None
    return config


def foreign_classes(config: Config) -> dict[str, str]:
    """The classes that the config names and distrl does not ship, by the key of their section."""
    sections = {"agent": config.agent, "network.torso": config.network.torso}
    sections |= {f"extensions.{name}": section for name, section in config.extensions.items()}
    targets = {key: str(section.get("_target_")) for key, section in sections.items()}
    return {key: target for key, target in targets.items() if not _OUR_CLASS.fullmatch(target)}


def refuse_unnamed_code(config: Config, source: object, named: Config | None = None) -> None:
    """Refuses a stored `config` that would import anything which the command's own, `named`, does not."""
    if unnamed := imports(config) - (imports(named) if named else set()):
        raise DistrlError(
            f"{source} uses {' and '.join(map(repr, sorted(unnamed)))}, which is not part of distrl. "
            "Importing it runs its code: if you trust it, pass --trust-code to `distrl train` or to the "
            "command that plays it (trust_code=True in Python)"
        )


def imports(config: Config) -> set[str]:
    return {*foreign_classes(config).values(), *([config.game] if module_of(config.game) else [])}


def _check_keys(stored: dict[str, Any], known: dict[str, Any]) -> None:
    for key in (*_NAMES, "frames", "num_envs", "env.frame_skip"):  # Every format has had these.
        if key not in stored:
            raise ValueError(f"it has no {key}")
    for key in _NAMES:
        if not (isinstance(stored[key], str) and stored[key].isprintable() and stored[key]):
            raise ValueError(f"{key} is not a name")
    for key in sorted(stored.keys() - known.keys()):
        raise ValueError(f"distrl has no key {key!r}")
