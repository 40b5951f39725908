"""Reading `key=value`, for every command."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.shipped import OWN_GROUPS
from distrl.errors import DistrlError

MOST_VALUES = 10_000

# These take their text as it is written. Any other value is in Hydra's grammar.
TEXT_KEYS = (
    *("game", "run_dir", "init_from", "init_checkpoint", "wandb.project", "wandb.entity", "wandb.group"),
    *("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"),
)
SWEEP_ADVICE = "sweep with `distrl train -m`"

_LONGEST_VALUE = 100_000  # Characters.


def split(override: str) -> tuple[str, str]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (equals and text) and not re.fullmatch(r"~[\w./@-]+", key):
        raise DistrlError(f"expected key=value, not {override!r}")
    if "\0" in override or len(text) > _LONGEST_VALUE:
        raise DistrlError(f"{key[:50]!r} takes plain text of at most {_LONGEST_VALUE:,} characters")
    return key, text


def as_word(key: str, text: str) -> str:
    """Undoes `split`."""
    return f"{key}={text}" if text else key


def bare(key: str) -> str:
    """Returns the key without the + that adds it, or the ~ that deletes it."""
    return key.lstrip("+~")


def is_path(group: str, choice: str) -> bool:
    return group in OWN_GROUPS and choice.endswith((".yaml", ".yml"))


def several_values(key: str, text: str) -> DistrlError:
    return DistrlError(f"{key}={text} is several values: {SWEEP_ADVICE}")


def quoted(text: str) -> str:
    """Returns a name or a path as Hydra's grammar needs it."""
    text = unquoted(text)
    return (
        text
        if re.fullmatch(r"[A-Za-z][\w./-]*", text, re.ASCII)
        else QuotedString(text, Quote.double).with_quotes()
    )


def unquoted(text: str) -> str:
    """A name or a path, taken as typed: Hydra's grammar has no room for Q*bert, or for many paths."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] in "'\"" else text


def parse(key: str, text: str) -> Override:
    """In Hydra's grammar, which has one value or a sweep."""
    parser = OverridesParser.create()
    parser.functions.functions["range"] = _listed_range
    try:
        (parsed,) = parser.parse_overrides([f"value={text}"])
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
    if re.fullmatch("0[0-9]+", text):
        return int(text)
    if (
        isinstance(value, float)
        and value.is_integer()
        and not (key.startswith("env.kwargs.") and "." in text)
    ):
        return int(value)
    return value


def read_switch(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise DistrlError(f"{name} must be true or false, not {text!r}")
    return text.lower() == "true"


def read_number(name: str, text: str, least: float, most: float, whole: bool = False) -> float:
    number = parse_value(name, text, "write it without a comma")
    if type(number) not in ((int,) if whole else (int, float)) or not least <= number <= most:
        raise DistrlError(
            f"{name} must be a {'whole ' * whole}number from {least:,} to {most:,}, not {text!r}"
        )
    return number


def parse_sweep(key: str, text: str, names: Callable[[], list[str]]) -> list[str]:
    """Each value as it would be typed alone. A glob picks from `names`."""
    parsed = parse(key, text)
    if parsed.is_interval_sweep():
        raise DistrlError(f"{key}={text} has no list of values: use a,b,c or range(START,STOP,STEP)")
    if not parsed.is_sweep_override():
        return [text]
    if isinstance(pattern := parsed.value(), Glob):
        return pattern.filter(names())
    try:
        values = list(parsed.sweep_string_iterator())
    except OmegaConfBaseException:
        raise DistrlError(f"{key}={text} has a sweep inside a sweep: list the values") from None
    if len(values) > MOST_VALUES:
        raise DistrlError(f"{key} has more than {MOST_VALUES:,} values, the most jobs that a sweep may have")
    return values


def _listed_range(start: float, stop: float | None = None, step: float = 1) -> ChoiceSweep:
    """Hydra sorts and casts a range by its ends, which gives other values. A list of them is safe."""
    if stop is None:
        start, stop = 0, start
    values: list[Any] = list(islice(RangeSweep(start=start, stop=stop, step=step).range(), MOST_VALUES + 1))
    # Rounding would otherwise let range(0,0.9,0.3) reach its excluded end.
    if 0 < len(values) <= MOST_VALUES and abs(stop - values[-1]) < 1e-9 * abs(step):
        values.pop()
    return ChoiceSweep(list=values)
