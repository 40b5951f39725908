"""Config keys as text: for `distrl train --help`, the configuration page and `--cfg job`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import yaml

from distrl.configs.checks import keys
from distrl.configs.layers import GROUPS, group_options
from distrl.configs.schema import Config


def help_text() -> str:
    groups = [f"  {group}={'|'.join(group_options(group))}" for group in GROUPS]
    rows = [f"  {f'{name}={default}':<38} {meaning}" for name, default, meaning in _rows()]
    heading = "keys, with the papers' values (the agent and the preset change some):"
    return "\n".join(["groups (the defaults are agent=er_dqn preset=paper):", *groups, "", heading, *rows])


def markdown_table() -> str:
    rows = [f"| `{name}` | `{default}` | {meaning} |" for name, default, meaning in _rows()]
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *rows])


def _rows() -> Iterator[tuple[str, str, str]]:
    for name, field, value in keys(Config()):
        if name not in GROUPS and not isinstance(value, dict):
            choices = field.metadata["limits"].get("choices")
            prefix = f"{', '.join(choices)}: " if choices else ""
            yield name, _as_typed(value), prefix + field.metadata["meaning"]


def _as_typed(value: Any) -> str:
    if type(value) is int:
        return f"{value:_}"
    return "null" if value is None else str(value).lower()


def as_yaml(config: Config) -> str:
    settings = {key: value for key, value in asdict(config).items() if key not in ("given", "first_format")}
    return yaml.safe_dump(settings, sort_keys=False)
