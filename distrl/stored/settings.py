"""Which keys of a stored config decide what a run learns and scores."""

import re
from collections.abc import Mapping
from typing import Any

from distrl.errors import DistrlError

# Keys, or whole sections, that may change when a run is resumed.
FREE_KEYS = (
    "run_dir",
    "frames",
    "import_dirs",
    "given",
    "first_format",
    "cuda_graphs",
    "imputation.workers",
    "env.threads",
    "eval.every_frames",
    "eval.frames",
    "eval.episodes",
    "eval.num_envs",
    "checkpoint",
    "log",
    "wandb",
)

# These change rounding, and so the bits of a run, but not the algorithm.
ROUNDING_KEYS = ("device", "precision", "threads", "deterministic", "compile")

# These say what a run is called. Two runs that differ only here learn the same.
NAME_KEYS = ("agent.name", "recipe")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"optimizer": {"lr": 1}} -> {"optimizer.lr": 1}"""
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def learning_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the flat keys on which a run's weights and scores depend, with game, seed and rounding."""
    ignored = set(FREE_KEYS) if config["agent"].get("uses_imputation") else {*FREE_KEYS, "imputation"}
    return {
        key: value
        for key, value in flatten(config).items()
        if key not in ignored and key.partition(".")[0] not in ignored
    }


def parse_frames(text: str, subject: str) -> int:
    """Parses a frame count such as 400k or 10M. `subject` starts the message if the text is not one."""
    match = re.fullmatch(
        r"(\d[\d_]{0,20}(?:\.\d+)?(?:e\d\d?)?)([km]?)", re.sub(r",(?=\d{3}\b)", "", text.lower())
    )
    frames = round(float(match[1].replace("_", "")) * {"": 1, "k": 1e3, "m": 1e6}[match[2]]) if match else 0
    if frames < 1:
        raise DistrlError(f"{subject} a positive count such as 400k, 10M or 2000000, not {text!r}")
    return frames
