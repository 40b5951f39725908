"""Refusing impossible values before anything starts."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, is_dataclass, replace
from typing import Any

from distrl.configs.games import is_gymnasium_id, usual_preset
from distrl.configs.schema import Config, OptimizerConfig
from distrl.errors import DistrlError, unknown_name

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
        if field.name in ("given", "first_format"):
            continue
        if is_dataclass(value):
            yield from keys(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field, value


def check_config(config: Config, trains: bool = True) -> None:
    for name, field, value in keys(config):
        for item in value if isinstance(value, list) else [value]:
            check_limits(name, item, field.metadata["limits"])
    check_device_name(config.device)
    if config.compile not in ("auto", True, False):
        raise DistrlError(f"compile must be auto, true or false, not {config.compile!r}")
    for name, value in config.env.kwargs.items():
        if not is_gymnasium_id(config.game):
            raise DistrlError(f"env.kwargs.{name} has no effect on {config.game}, which is an Atari game")
        if not _is_plain({name: value}):
            raise DistrlError(
                f"env.kwargs.{name} must be text, a finite number, true, false, null, or a list or "
                f"section of those, not {value!r}"
            )
    if config.init_checkpoint != "last" and not config.init_from:
        raise DistrlError(f"init_checkpoint={config.init_checkpoint} needs init_from, the run that has it")
    if is_gymnasium_id(config.game) and config.env.frame_skip != 1:
        raise DistrlError(
            f"env.frame_skip must be 1 for {config.game}: use preset={usual_preset(config.game)}"
        )
    if is_gymnasium_id(config.game) and config.env.is_variation:
        raise DistrlError(f"env.mode and env.difficulty are for Atari games, and {config.game} is none")
    if config.env.max_game_frames < config.env.frame_skip:
        raise DistrlError(f"env.max_game_frames must be at least env.frame_skip ({config.env.frame_skip})")
    if not trains:
        return

    # Only building the extensions tells whether one of them moves the target network.
    check_schedules(config, target_moves=bool(config.extensions))
    own_optimizers(config)
    # With one row, the replay would be empty whenever every emulator's game had just ended.
    if config.rollout.steps is None and config.replay.capacity < 2 * config.num_envs:
        raise DistrlError(f"replay.capacity must be at least twice num_envs ({config.num_envs})")


def _is_plain(value: Any) -> bool:
    """Tells if a value comes back from a run's YAML and JSON files as it went in."""
    if isinstance(value, dict):
        return all(isinstance(name, str) and _is_plain(item) for name, item in value.items())
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def check_schedules(config: Config, later_steps: int = 0, target_moves: bool = False) -> None:
    """Target syncs must fall on updates, and learning must start with a transition and its `later_steps`."""
    learning = config.learning
    if config.rollout.steps is not None:
        _check_rollout(config, config.rollout.steps, later_steps)
        return
    if learning.target_every_frames % learning.update_every_frames and not target_moves:
        raise DistrlError(
            "learning.target_every_frames must be a multiple of learning.update_every_frames "
            f"({learning.update_every_frames}), not {learning.target_every_frames}"
        )
    steps, least = (
        config.replay.n_step,
        (max(config.replay.n_step, later_steps) + 1) * config.frames_per_round,
    )
    if config.learning.start_frames < least:
        span = (
            f"replay.n_step={steps}" if steps >= later_steps else f"an extension's {later_steps} later steps"
        )
        raise DistrlError(
            f"learning.start_frames must be at least {least}, for the replay to hold "
            f"a transition with num_envs={config.num_envs} and {span}"
        )


def _check_rollout(config: Config, steps: int, later_steps: int) -> None:
    if config.learning.double_q:
        raise DistrlError("learning.double_q makes no sense with rollout.steps: there is no target network")
    if config.replay.prioritized:
        raise DistrlError("replay.prioritized makes no sense with rollout.steps: every transition is learnt")
    if steps * config.num_envs % config.rollout.minibatches:
        raise DistrlError(
            f"rollout.minibatches must divide rollout.steps × num_envs ({steps * config.num_envs:,}), "
            f"and {config.rollout.minibatches} does not"
        )
    if config.schedule.start_frames < (least := later_steps * config.frames_per_round):
        raise DistrlError(f"learning.start_frames must be at least {least}, for an extension's later steps")


def own_optimizers(config: Config) -> dict[str, OptimizerConfig]:
    """By extension, its `optimizer` section over the run's."""
    optimizers = {}
    for name, section in config.extensions.items():
        if not isinstance(section, dict) or not isinstance(section.get("optimizer", {}), dict):
            raise DistrlError(f"extensions.{name} must be null or a section, as must its optimizer")
        if "optimizer" in section:
            prefix = f"extensions.{name}.optimizer"
            for key in section["optimizer"].keys() - vars(config.optimizer):
                raise unknown_name(f"key of {prefix}", key, vars(config.optimizer))
            optimizers[name] = replace(config.optimizer, **section["optimizer"])
            for key, field, value in keys(optimizers[name], f"{prefix}."):
                if field.type is not str and not isinstance(value, field.type | int):
                    raise DistrlError(f"{key} must be a number, not {value!r}")
                check_limits(key, value, field.metadata["limits"])
    return optimizers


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
