"""The values that a key takes in a sweep, each as the text that `distrl train` would be given."""

import re
from collections.abc import Iterable
from itertools import islice

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from distrl.configs.compose import GROUPS, group_options
from distrl.errors import DistrlError, unknown_name
from distrl.games import ATARI_57, GAME_SETS, find_game, is_gymnasium_id

MOST_JOBS = 10_000

_SYNONYMS = {"agents": "agent", "games": "game", "seeds": "seed"}
_NAME = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""")


def training_key(key: str) -> str:
    return _SYNONYMS.get(key, key)


def read_values(key: str, text: str) -> list[str]:
    """Hydra's sweep syntax, and the counts, sets and lists of `seeds`, `games` and `agents`."""
    if key == "seeds" and re.fullmatch(r"[0-9]+", text):
        text = f"range({text})"
    is_name = training_key(key) in (*GROUPS, "game", "seed")
    # Hydra's grammar has no room for Montezuma's Revenge, or for many paths.
    values = _names(text) if is_name and not re.fullmatch(r"\w+\(.*\)", text) else _hydra_sweep(key, text)
    return checked_values(key, values)


def checked_values(key: str, values: Iterable[str]) -> list[str]:
    if training_key(key) == "game":
        values = [game for name in values for game in _games(name)]
    elif training_key(key) == "seed":
        values = [_seed(key, value) for value in values]
    distinct = list(dict.fromkeys(values))
    if not distinct:
        raise DistrlError(f"{key} is empty, so there is nothing to run")
    return distinct


def _names(text: str) -> list[str]:
    listed = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [name for parts in _NAME.findall(listed) if (name := "".join(parts).strip())]


def _hydra_sweep(key: str, text: str) -> list[str]:
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"value={text}"])
        if parsed.is_interval_sweep():
            raise DistrlError(f"{key}={text} has no list of values: use a,b,c or range(START,STOP,STEP)")
        if isinstance(pattern := parsed.value(), Glob):
            return pattern.filter(_glob_choices(key))
        if not parsed.is_sweep_override():
            return [text]
        values = list(islice(parsed.sweep_string_iterator(), MOST_JOBS + 1))
    except (HydraException, ValueError):
        raise DistrlError(f"{key}: cannot read {text!r}; put text with symbols in quotes") from None
    if len(values) > MOST_JOBS:
        raise DistrlError(f"{key} has more than {MOST_JOBS:,} values, the most jobs that a sweep may have")
    return [value.strip("'\"") for value in values] if training_key(key) in (*GROUPS, "game") else values


def _glob_choices(key: str) -> list[str]:
    if training_key(key) == "game":
        return list(ATARI_57)
    if training_key(key) not in GROUPS:
        raise DistrlError(f"{key} takes no glob: only game, {', '.join(GROUPS)} do")
    return group_options(training_key(key))


def _games(name: str) -> Iterable[str]:
    if name.lower() in GAME_SETS:
        return GAME_SETS[name.lower()]
    game = name if is_gymnasium_id(name) else find_game(name)
    if game is None:
        raise unknown_name("game or set", name, [*ATARI_57, *GAME_SETS])
    return [game]


def _seed(key: str, text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise DistrlError(f"{key} takes whole numbers from 0, not {text!r}")
    return str(int(text))
