"""Which keys of a stored config decide what a run learns and scores."""

from collections.abc import Mapping
from typing import Any

# Keys, or whole sections, that may change when a run is resumed.
FREE_KEYS = (
    "run_dir",
    "frames",
    "import_dirs",
    "given",
    "cuda_graphs",
    "imputation.workers",
    "env.threads",
    "eval.every_frames",
    "eval.frames",
    "eval.episodes",
    "eval.num_envs",
    "checkpoint",
    "log",
)

# These change rounding, and so the bits of a run, but not the algorithm.
ROUNDING_KEYS = ("device", "precision", "threads", "deterministic")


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
    """The flat keys on which a run's weights and scores depend, game, seed and rounding included."""
    ignored = set(FREE_KEYS) if config["agent"].get("uses_imputation") else {*FREE_KEYS, "imputation"}
    return {
        key: value
        for key, value in flatten(config).items()
        if key not in ignored and key.partition(".")[0] not in ignored
    }
