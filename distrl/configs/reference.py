"""Config keys as text: for `distrl train --help`, the configuration page and `--cfg job`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from omegaconf import DictConfig, OmegaConf

from distrl.configs.checks import keys
from distrl.configs.schema import Config
from distrl.configs.shipped import CHOSEN, GROUPS, group_options
from distrl.configs.tree import is_ours, keys_read, with_texts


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


def as_tree(config: Config, as_written: Mapping[str, Any] = {}) -> DictConfig:
    """Returns a config that, given back, describes the same run. `as_written` replaces resolved values."""
    settings = {key: value for key, value in asdict(config).items() if key not in ("given", "first_format")}
    tree = OmegaConf.create(with_texts(settings, escaped) | {CHOSEN: False})
    read = keys_read([*as_written.values()])
    for key, value in as_written.items():
        if is_ours(key) or key.partition(".")[0] in read:
            OmegaConf.update(tree, key, value, merge=False)
    return tree


def as_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(as_tree(config))


def escaped(text: str) -> str:
    """A value that has been resolved, or that a run has stored, is plain text even if it has a `${`."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
