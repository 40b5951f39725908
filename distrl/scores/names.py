"""What columns are called: a `name` for programs, and a short `label` for people."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from distrl.configs.games import ATARI_GAMES, USUAL_GYMNASIUM_IDS, find_game, is_gymnasium_id
from distrl.errors import DistrlError
from distrl.scores.columns import Column, Origin
from distrl.scores.identity import agent_key, file_stem
from distrl.scores.references.catalogue import DATA_DIR
from distrl.scores.wording import frame_count, setting
from distrl.stored.numbers import FOOTNOTE

_NAMES = yaml.safe_load((DATA_DIR / "names.yaml").read_text(encoding="utf-8"))
_SEED = re.compile(r"(?:^|[-_ ,(]+)seed[-_ =]?(\d+)\)?$", re.I)
AGENTS = {agent_key(agent): entry for agent, entry in _NAMES["agents"].items()}


def give_names(
    columns: list[Column], references: list[Column], as_in_papers: bool, renamed: dict[Column, str]
) -> None:
    """A reference always says where it is from. The others' labels do when their sources mix."""
    headings = {column: renamed.get(column, column.heading) for column in columns + references}
    plain = {
        c: _joined(heading, [setting(*each) for each in c.variant.items()]) for c, heading in headings.items()
    }
    everyone = Counter(plain[column] for column in columns)
    own = Counter(plain[column] for column in columns if column.origin.kind != "shipped")
    # Folders of runs are one source, unless only the folder tells two columns apart.
    in_runs = Counter(name for column, name in plain.items() if column.origin.kind == "runs")
    sources = _short_sources({column.origin for column in plain}, as_in_papers)
    if max(in_runs.values(), default=0) == 1 and not any(each.origin.kind == "runs" for each in references):
        sources |= {origin: "ours" for origin in sources if origin.kind == "runs"}
    are_mixed = len({sources[column.origin] for column in (plain if as_in_papers else columns)}) > 1
    keys = _short_keys({key for column in plain for key in column.variant})
    uses = Counter(renamed[column] for column in plain if column in renamed)
    for column, name in plain.items():
        is_reference = column in references
        # Where names clash, a user's agent keeps its own beside a paper's.
        clashes = (everyone if column.origin.kind == "shipped" else own)[name] > 1
        column.name = _joined(name, [str(column.origin)] * (is_reference or clashes))
        details = [f"{keys[key]}={short_value(key, value)}" for key, value in column.variant.items()]
        column.source_label = sources[column.origin]
        details += [column.source_label] * (is_reference or are_mixed)
        is_respelt = as_in_papers and column not in renamed and not column.in_sweep
        column.label = _joined(_paper_spelling(column) if is_respelt else headings[column], details)
        # Columns that get one new name, as an agent's variants do, keep what tells them apart.
        if column in renamed and uses[renamed[column]] == 1:
            column.name = column.label = renamed[column]
    labels = Counter(column.label for column in plain)
    for column in plain:
        if labels[column.label] > 1:
            column.label = column.name
    for column in renamed.keys() & plain:
        for other in plain.keys() - {column}:
            if other.name == column.name or (other.origin, plain[other]) == (column.origin, plain[column]):
                raise DistrlError(f"--rename: two columns would be called {renamed[column]!r}")


def _paper_spelling(column: Column) -> str:
    """It gives "ER-DQN" for er_dqn, "ER-DQN + DER" for er_dqn-der, and "C51 + quick" for c51-quick."""
    parts = [column.heading] if agent_key(column.heading) in AGENTS else column.heading.rsplit("-", 1)
    is_known = column.recipe or all(agent_key(part) in AGENTS for part in parts)
    return " + ".join(AGENTS.get(agent_key(p), [p])[0] for p in parts) if is_known else column.heading


@lru_cache(maxsize=1024)
def game_named(cell: str) -> str | None:
    return find_game(FOOTNOTE.sub("", cell)) or (cell if is_gymnasium_id(cell) else None)


def agent_and_seed(name: str) -> tuple[str, str]:
    """It gives "ppo" and "3" for ppo-seed3. Either may be empty."""
    return (name[: found.start()], found[1]) if (found := _SEED.search(name[:200])) else (name, "")


def run_in_path(path: Path, games: Sequence[str] = ()) -> dict[str, str]:
    """It gives the agent, game and seed of a log such as pong/seed3/c51.csv, or else the one of `games`."""
    parts = [file_stem(path), *(folder.name for folder in path.absolute().parents[:3])]
    names, seeds = zip(*map(agent_and_seed, parts), strict=True)
    # RL Zoo numbers its folders, as in PongNoFrameskip-v4_1. One called results-v2 names no Gymnasium id.
    bare = (re.sub(r"_\d+$", "", name) for name in names)
    found = [name if name in USUAL_GYMNASIUM_IDS else find_game(name) for name in bare]
    folders = (name for name, game in zip(names[1:], found[1:], strict=True) if name and not game)
    return {
        "agent": next(folders, parts[0]) if names[0] in ("", "evaluations") else names[0],
        "game": next(filter(None, found), games[0] if len(games) == 1 else ""),
        "seed": next(filter(None, seeds), "0"),
    }


def game_title(game: str) -> str:
    """It gives "Ms. Pac-Man" for ms_pacman. A Gymnasium id stays as it is."""
    return _NAMES["games"].get(game) or (game.replace("_", " ").title() if game in ATARI_GAMES else game)


def short_value(key: str, value: Any) -> str:
    if key.endswith("frames") and isinstance(value, int):
        return frame_count(value)
    return Path(str(value)).name if key == "init_from" else setting("", value).removeprefix("=")


def _joined(heading: str, details: list[str]) -> str:
    return f"{heading} ({', '.join(details)})" if details else heading


def _short_keys(keys: Iterable[str]) -> dict[str, str]:
    """`lr` for optimizer.lr, unless the section tells it from another key."""
    endings = {key: key.rpartition(".")[2] for key in keys}
    uses = Counter([*endings.values(), "frames", "name", "_target_", "epsilon"])
    return {key: ending if uses[ending] == 1 else key for key, ending in endings.items()}


def _short_sources(origins: set[Origin], as_in_papers: bool) -> dict[Origin, str]:
    def short(origin: Origin, parts: int) -> str:
        if origin.kind == "shipped":
            return origin.title if as_in_papers else origin.names[0]
        path = Path(origin.names[0]).absolute()
        return "/".join([*path.parts[-parts:-1], file_stem(path) if origin.kind == "file" else path.name])

    uses = Counter(short(origin, 1) for origin in origins)
    return {origin: short(origin, 1 if uses[short(origin, 1)] == 1 else 2) for origin in origins}
