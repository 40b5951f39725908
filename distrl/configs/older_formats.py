"""Turning what earlier releases did into plain settings, as their configs are loaded."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from distrl.configs.games import may_be_read_otherwise
from distrl.configs.schema import Config, Given

_SHIPPED_SHRUNK = ["torso", "spr.transition"]


def upgraded_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = {"compile": False} | deepcopy(dict(stored))
    if config.get("first_format", 2) < 3:
        config.setdefault("env", {}).setdefault(
            "any_box_is_image", may_be_read_otherwise(config.get("game", ""))
        )
        for section in config.get("extensions", {}).values():
            is_resets = isinstance(section, dict) and section.get("_target_") == "distrl.extensions.Resets"
            if is_resets and section.get("shrunk") != _SHIPPED_SHRUNK:  # A mistyped name was not refused.
                section.setdefault("checks_names", False)
    return config


def has_counted_rollovers_as_losses(config: Config) -> bool:
    return config.first_format < 3


def as_it_took_effect(given: Given, stored: Config) -> Given:
    """Before format 3, a game's id set nothing, and shipped files could overrule a user's own."""
    if stored.first_format >= 3:
        return given
    overruled = {key for key in given.in_files if not key.startswith(("agent.", "extensions."))}
    overruled -= {*(stored.given or Given()).keys}
    return replace(given, keys=[key for key in given.keys if key not in overruled], implied=[])
