"""A sweep as one YAML file: the command line's keys, lists under `sweep:`, and named `variants:`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrl import configs
from distrl.configs.yaml_files import holds_no_keys, read_yaml
from distrl.errors import DistrlError, unknown_name
from distrl.stored.settings import flatten
from distrl.system.paths import from_home

_SHIPPED = Path(configs.__file__).parent / "experiment"
_LONGEST_NAME = 100
_NUMBERS_AND_COMMAS = re.compile(r"[-+0-9._eE ]+(,[-+0-9._eE ]*)+")
_LISTS = ("seed", "seeds", "halving.frames")


def shipped_experiments() -> list[str]:
    return sorted(file.stem for file in _SHIPPED.glob("*.yaml"))


def find_experiment(name: str) -> Path:
    if name in shipped_experiments():
        return _SHIPPED / f"{name}.yaml"
    file = from_home(name)
    if not file.exists() and not file.suffix and "/" not in name:
        raise unknown_name("experiment", name, shipped_experiments())
    return file


def read_experiment(file: Path) -> tuple[dict[str, str | list[str]], dict[str, dict[str, str]]]:
    """Returns each key's text as it would be typed, or its list of such texts, and the variants' texts."""
    if not (entries := read_yaml(file)):
        raise holds_no_keys(file)
    variants = _variants(entries.pop("variants", None) or {}, file)
    entries["halving"] = entries.get("halving") or {}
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
    for key, value in fixed.items():
        if isinstance(value, str) and _NUMBERS_AND_COMMAS.fullmatch(value) and key not in _LISTS:
            raise DistrlError(
                f"{file}: {key} has a comma in {value}. Write a number with a point and no commas, "
                "or list several values under sweep"
            )
    lists = {key: [_as_typed(value) for value in values] for key, values in swept.items()}
    return {key: _as_typed(value) for key, value in fixed.items()} | lists, variants


def _variants(section: Any, file: Path) -> dict[str, dict[str, str]]:
    if not isinstance(section, Mapping) or not all(
        isinstance(one or {}, Mapping) for one in section.values()
    ):
        raise DistrlError(
            f"{file}: variants must hold names, each with its keys: `fast: {{optimizer.lr: 1e-3}}`"
        )
    for name in section:
        if not isinstance(name, str):  # YAML would let `0.1` and `0.10` replace each other in silence.
            raise DistrlError(f"{file}: YAML reads a variant's name as {name}, so put that name in quotes")
        if not name.strip() or len(name) > _LONGEST_NAME:
            raise DistrlError(f"{file}: a variant's name must have from 1 to {_LONGEST_NAME} characters")
    return {
        name: {key: _as_typed(value) for key, value in flatten(settings or {}).items()}
        for name, settings in section.items()
    }


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
