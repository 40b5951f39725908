"""Reading a YAML file so that each value means what it would on the command line."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from distrl.configs.overrides import TEXT_KEYS
from distrl.errors import DistrlError

_MOST_FILE_BYTES = 1_000_000
_MOST_VALUES = 100_000  # With aliases, a few lines can stand for more values than memory holds.
_TEXT_KEYS = (*TEXT_KEYS, "games", "import_dirs", "sweep_dir", "launcher.partition")
_SECTION_OF_KEYS = re.compile(r"^(sweep|under\.[^.]*|variants\.[^.]*)\.")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_EXPONENT = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+")


def read_yaml(file: Path, package: str = "") -> dict[Any, Any]:
    """Returns the file's entries. `package` is the section of the config in which its keys lie."""
    if not file.is_file() or file.stat().st_size > _MOST_FILE_BYTES:
        raise DistrlError(f"{file} is not a file of under 1 MB")
    try:
        node = yaml.compose(
            file.read_bytes(), yaml.SafeLoader
        )  # As bytes, so that it sees a byte-order mark.
        entries = {} if node is None else _Reader().value(node, package)
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise DistrlError(f"{file}: {' '.join(str(error).split())[:300]}") from None
    if not isinstance(entries, dict):
        raise holds_no_keys(file)
    return entries


def holds_no_keys(file: Path) -> DistrlError:
    return DistrlError(f"{file} must hold config keys and their values, such as `optimizer.lr: 1.0e-4`")


def dotted(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each value with its dotted key. The argument of a class stays whole, even if it is a mapping."""
    for name, value in section.items():
        key = f"{prefix}{name}"
        is_argument = key.startswith(("agent.", "network.torso.")) or key.count(".") > 1
        if isinstance(value, dict) and not is_argument:
            yield from dotted(value, f"{key}.")
        else:
            yield key, value


class _Reader(yaml.constructor.SafeConstructor):
    def __init__(self) -> None:
        super().__init__()
        self._values = count()
        self._keys: set[str] = set()

    def value(self, node: yaml.Node, key: str, in_list: bool = False) -> Any:
        if next(self._values) > _MOST_VALUES:
            raise ValueError(f"it has more than {_MOST_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, key, in_list=True) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, in_list)
        is_text = _SECTION_OF_KEYS.sub("", key) in _TEXT_KEYS and not node.tag.endswith("null")
        value = node.value if is_text else self._scalar(node)
        is_count = (
            "env.kwargs." in key and isinstance(value, float) and value.is_integer() and "." not in node.value
        )
        return int(value) if is_count else value

    def _mapping(self, node: yaml.MappingNode, section: str, in_list: bool) -> dict[Any, Any]:
        written = [name.value for name, _ in node.value]
        if repeated := [name for at, name in enumerate(written) if name in written[:at]]:
            raise ValueError(f"it has the duplicate key {repeated[0]}")
        self.flatten_mapping(node)  # This follows `<<`, whose keys give way to the mapping's own.
        entries = {}
        for name, item in {self._scalar(name): item for name, item in node.value}.items():
            part = str(name).replace(".", ",") if section == "variants" else name
            key = f"{section}.{part}".lstrip(".")
            if not in_list and not isinstance(item, yaml.MappingNode):
                if key in self._keys:
                    raise ValueError(f"it sets {key} twice, once with dots and once nested")
                self._keys.add(key)
            entries[name] = self.value(item, key, in_list)
        return entries

    def _scalar(self, node: Any) -> Any:
        """YAML alone would read 010 as 8, 12:00:00 as 43,200, and 1e-4 as text."""
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError("a key must be text")
        if node.style or ":" in node.value or node.tag.endswith("timestamp"):
            return node.value
        if _WHOLE_NUMBER.fullmatch(node.value):
            return int(node.value)
        return float(node.value) if _EXPONENT.fullmatch(node.value) else self.construct_object(node)
