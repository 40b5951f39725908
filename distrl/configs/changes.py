"""Telling what a user has changed since a run began from what distrl's defaults have."""

import copy
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from distrl.configs.schema import Config, Given
from distrl.runs.settings import ROUNDING_KEYS, flatten, learning_settings

# No default moves these: a command with another value means another run.
_IDENTITY = (
    "agent.name",
    "recipe",
    "game",
    "preset",
    "seed",
    "init_from",
    "agent._target_",
    "imputation.strategy",
)
# A command may change these in a run under way.
_BUDGET = ("frames", "eval.every_frames", "eval.frames", "eval.episodes", "eval.num_envs")


class Difference(NamedTuple):
    key: str
    stored: Any
    wanted: Any


class Comparison(NamedTuple):
    config: Config  # The command's, with the stored values of `new_defaults`.
    conflicts: list[Difference]  # The user's own changes to what is learnt, the most telling first.
    new_defaults: list[Difference]


def compare(stored: Config, wanted: Config, known_given: Iterable[str] = ()) -> Comparison:
    """Format 1 did not store what its command gave, so `known_given` is what other records say of that."""
    now = wanted.given or Given()
    was_flat, now_flat = flatten(asdict(stored)), flatten(asdict(wanted))
    # Of the defaults under `env` and in the budget, only `control`'s frames have changed since format 1.
    presumed = [*known_given, *_BUDGET, *(key for key in was_flat if key.startswith("env."))]
    presumed = [key for key in presumed if key not in now.implied]
    if (stored.preset, stored.frames) == ("control", 100_000):
        presumed.remove("frames")
    then = stored.given or Given(presumed)

    # Before format 3 an id implied nothing, and such a run keeps what it had.
    chosen = [
        *_IDENTITY,
        *then.keys,
        *now.keys,
        *([] if stored.predates_format_3 else then.implied + now.implied),
    ]

    def is_given(key: str) -> bool:
        is_within = any(f"{key}.".startswith(f"{given}.") for given in chosen)
        return is_within or (
            key.startswith("network.") and then.groups.get("network") != now.groups.get("network")
        )

    learnt = learning_settings(asdict(stored)) | learning_settings(asdict(wanted))
    keys = dict.fromkeys([*(key for key in _IDENTITY if key in learnt), *learnt, *_BUDGET])
    differences = [Difference(key, was_flat.get(key), now_flat.get(key)) for key in keys]
    differences = [one for one in differences if one.stored != one.wanted and one.key not in ROUNDING_KEYS]
    conflicts = [one for one in differences if is_given(one.key) and one.key not in _BUDGET]
    new_defaults = [one for one in differences if not is_given(one.key)]
    return Comparison(_with_stored(wanted, stored, new_defaults), conflicts, new_defaults)


def describe_new_defaults(differences: list[Difference]) -> str:
    listed = ", ".join(f"{key}={stored} (now {wanted})" for key, stored, wanted in differences)
    return f"defaults have changed since it began, and it keeps its own: {listed}"


def _with_stored(wanted: Config, stored: Config, differences: list[Difference]) -> Config:
    config = copy.deepcopy(wanted)
    config.first_format = stored.first_format
    for key, *_ in differences:
        *sections, name = key.split(".")
        ours, theirs = config, stored
        for section in sections:
            if isinstance(getattr(ours, section), dict):  # A class and its arguments are kept together.
                name = section
                break
            ours, theirs = getattr(ours, section), getattr(theirs, section)
        setattr(ours, name, copy.deepcopy(getattr(theirs, name)))
    return config
