"""A sweep as one YAML file: the command line's keys, and under `sweep:` a list of values for a key."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrl import configs
from distrl.configs.layers import read_yaml
from distrl.errors import DistrlError, unknown_name
from distrl.runs.files import from_home
from distrl.runs.settings import flatten

_SHIPPED = Path(configs.__file__).parent / "experiment"


def shipped_experiments() -> list[str]:
    return sorted(file.stem for file in _SHIPPED.glob("*.yaml"))


def find_experiment(name: str) -> Path:
    if name in shipped_experiments():
        return _SHIPPED / f"{name}.yaml"
    file = from_home(name)
    if not file.exists() and not file.suffix and "/" not in name:
        raise unknown_name("experiment", name, shipped_experiments())
    return file


def read_experiment(file: Path) -> dict[str, str | list[str]]:
    """Returns each key's text as it would be typed, or its list of such texts."""
    entries = read_yaml(file)
    swept = entries.pop("sweep", None) or {}
    if not isinstance(swept, Mapping):
        raise DistrlError(f"{file}: sweep must hold keys, each with a list of values")
    swept, fixed = flatten(swept), flatten(entries)
    for key, values in swept.items():
        if not isinstance(values, list):
            raise DistrlError(f"{file}: sweep.{key} must be a list of values, not {values!r}")
        if key in fixed:
            raise DistrlError(f"{file} both sets and sweeps {key}")
    for key in ("agents", "games", "seeds"):
        if isinstance(fixed.get(key), list):
            swept[key] = fixed.pop(key)
    lists = {key: [_as_typed(value) for value in values] for key, values in swept.items()}
    return {key: _as_typed(value) for key, value in fixed.items()} | lists


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
