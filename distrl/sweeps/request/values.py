"""The values that a key takes in a sweep, each as the text that `distrl train` would be given."""

import re
from collections.abc import Iterable

from distrl.configs.games import (
    ATARI_57,
    ATARI_GAMES,
    GAME_SETS,
    canonical_game,
    find_game,
    is_gymnasium_id,
    sticky_actions_of,
)
from distrl.configs.overrides import TEXT_KEYS, bare, parse_sweep, unquoted
from distrl.configs.own_files import OwnFiles
from distrl.configs.shipped import GROUPS
from distrl.errors import DistrlError, unknown_name

_SYNONYMS = {"agents": "agent", "games": "game", "seeds": "seed"}
_NAME = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""")


def training_key(key: str) -> str:
    return _SYNONYMS.get(key, key)


def read_values(key: str, text: str, files: OwnFiles) -> list[str]:
    """Expands Hydra's sweep syntax, and the counts, sets and lists of `seeds`, `games` and `agents`."""
    if key == "seeds" and re.fullmatch(r"[0-9]+", text):
        text = f"range({text})"
    is_name = training_key(key) in (*GROUPS, *TEXT_KEYS, "seed")
    if key.startswith(("~", "hydra")) or (is_name and "${" in text):
        return [text]
    # Hydra's grammar has no room for Montezuma's Revenge, or for many paths.
    if is_name and not re.fullmatch(r"\w+\(.*\)", text):
        return checked_values(key, _names(text))
    values = parse_sweep(key, text, lambda: _glob_choices(key, files))
    return checked_values(key, map(unquoted, values) if is_name else values)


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


def _glob_choices(key: str, files: OwnFiles) -> list[str]:
    if training_key(key) == "game":
        return list(ATARI_57)
    if not (options := files.options(bare(training_key(key)))):
        raise DistrlError(f"{key} takes no glob: only game, {', '.join(GROUPS)} and your own groups do")
    return options


def _games(name: str) -> Iterable[str]:
    if name.lower() in GAME_SETS:
        return GAME_SETS[name.lower()]
    if is_gymnasium_id(name):
        return [name]
    if find_game(name) is None:
        raise unknown_name("game or set", name, [*ATARI_GAMES, *GAME_SETS])
    game = canonical_game(name)
    return [game if sticky_actions_of(name) is None else name]


def _seed(key: str, text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise DistrlError(f"{key} takes whole numbers from 0, not {text!r}")
    return str(int(text))
