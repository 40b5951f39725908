"""Reading `key=value`, for every command."""

from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from distrl.errors import DistrlError

_LONGEST_VALUE = 100_000  # Characters.


def split(override: str) -> tuple[str, str]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not text:
        raise DistrlError(f"expected key=value, not {override!r}")
    if "\0" in override or len(text) > _LONGEST_VALUE:
        raise DistrlError(f"{key[:50]!r} takes plain text of at most {_LONGEST_VALUE:,} characters")
    return key, text


def unquoted(text: str) -> str:
    """A name or a path, taken as typed: Hydra's grammar has no room for Q*bert, or for many paths."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] in "'\"" else text


def parse(key: str, text: str) -> Override:
    """In Hydra's grammar, which has one value or a sweep."""
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"value={text}"])
    except (HydraException, RecursionError):
        raise DistrlError(f"cannot read {key}={text}: put text with symbols in quotes") from None
    return parsed


def parse_value(key: str, text: str, advice: str = "write a list [a,b]") -> Any:
    """One value. A whole number is an int, however it is written: 2e6."""
    parsed = parse(key, text)
    if parsed.is_sweep_override():
        raise DistrlError(f"{key}={text} is several values: {advice}")
    value = parsed.value()
    if isinstance(value, str) and text.lower().lstrip("+-") in (".nan", ".inf"):  # As YAML spells them.
        return float(text.replace(".", ""))
    return int(value) if isinstance(value, float) and value.is_integer() else value
