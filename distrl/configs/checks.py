"""Refusing impossible values before anything starts."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, is_dataclass
from typing import Any

from distrl.configs.schema import Config
from distrl.errors import DistrlError, unknown_name
from distrl.games import is_gymnasium_id

_BOUNDS = {
    "least": (operator.ge, "at least"),
    "above": (operator.gt, "above"),
    "most": (operator.le, "at most"),
    "below": (operator.lt, "below"),
}


def keys(section: Any, prefix: str = "") -> Iterator[tuple[str, Field, Any]]:
    """Each schema key's dotted name, field and value."""
    for field in fields(section):
        value = getattr(section, field.name)
        if field.name == "given":
            continue
        if is_dataclass(value):
            yield from keys(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field, value


def check_config(config: Config) -> None:
    for name, field, value in keys(config):
        for item in value if isinstance(value, list) else [value]:
            check_limits(name, item, field.metadata["limits"])
    check_device_name(config.device)
    if is_gymnasium_id(config.game) and config.env.frame_skip != 1:
        raise DistrlError(f"env.frame_skip must be 1 for {config.game}: use preset=control")
    if config.env.max_game_frames < config.env.frame_skip:
        raise DistrlError(f"env.max_game_frames must be at least env.frame_skip ({config.env.frame_skip})")

    learning = config.learning
    if learning.target_every_frames % learning.update_every_frames:
        raise DistrlError(
            "learning.target_every_frames must be a multiple of learning.update_every_frames "
            f"({learning.update_every_frames}), not {learning.target_every_frames}"
        )
    frames_to_first_transition = (config.replay.n_step + 1) * config.frames_per_round
    if learning.start_frames < frames_to_first_transition:
        raise DistrlError(
            f"learning.start_frames must be at least {frames_to_first_transition}, for the replay to hold "
            f"a transition with num_envs={config.num_envs} and replay.n_step={config.replay.n_step}"
        )
    # With one row, the replay would be empty whenever every emulator's game had just ended.
    if config.replay.capacity < 2 * config.num_envs:
        raise DistrlError(f"replay.capacity must be at least twice num_envs ({config.num_envs})")


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise DistrlError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")


def check_limits(name: str, value: Any, limits: Mapping[str, Any]) -> None:
    if value is None or (limits.get("auto") and value == "auto"):
        return
    if limits.get("auto") and type(value) is not int:
        raise DistrlError(f"{name} must be auto or a whole number, not {value!r}")
    if "choices" in limits and value not in limits["choices"]:
        raise unknown_name(name, value, limits["choices"])
    if isinstance(value, float) and not math.isfinite(value):
        raise DistrlError(f"{name} must be finite, not {value}")
    for bound, (holds, words) in _BOUNDS.items():
        if bound in limits and not holds(value, limits[bound]):
            raise DistrlError(f"{name} must be {words} {limits[bound]:,}, not {value}")
