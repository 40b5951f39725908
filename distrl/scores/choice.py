"""What `--columns`, `--rename` and `--units` say: which columns to show, as what, and what a file holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from distrl.errors import DistrlError, unknown_name
from distrl.scores.columns import Column
from distrl.scores.identity import agent_key, file_stem, one_spelling
from distrl.system.paths import from_home

# What a file's column holds -> its usual headings, in lower case and without punctuation.
_HEADINGS = {
    "game": ("game", "games", "gamename", "environment", "environmentname", "env", "envid", "envname"),
    "agent": ("agent", "algorithm", "algo", "method"),
    "seed": ("seed", "run", "trial"),
    "frames": ("frames", "frame"),
    "steps": ("step", "steps", "timesteps", "globalstep", "totaltimesteps", "envsteps", "trainerglobalstep"),
    "score": ("score", "return"),
    "evaluation": ("evalepisodereturn", "evalreturn"),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
SCORE_UNITS, LOG_UNITS = ("raw", "percent", "fraction"), ("steps", "frames")

# A variant's name holds commas and equals signs, within its brackets: c51 (a=1, b=2).
_PART_OF_ITEM = r"\([^()]*\)|[^,]"
_RENAMING = re.compile(r"((?:\([^()]*\)|[^=])++)=(.*\S.*)")
# Prices, as in "$5 or $10" and "$5-$10", hold no maths.
_MATHS = re.compile(r"\$(?!\s|\d[^$]*\$\d)(?:\\.|[^$\\])+(?<!\s)\$")


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...] = ()  # Of columns, agents or sources, in the order given.
    roles: dict[str, str] = field(default_factory=dict)  # A file's heading -> what its column holds.
    renamings: dict[str, str] = field(default_factory=dict)
    units: tuple[tuple[str, str], ...] = ()  # Each with its file, or with "" for all files.
    typed: str = ""  # The text of `--columns`.

    @classmethod
    def parse(cls, columns: str, renamings: Iterable[str] = (), units: Iterable[str] = ()) -> "Choice":
        """From `c51,dqn` or `agent=model,frames=step`, items such as `c51=Ours`, and `log.csv=steps`."""
        new_names, of_files = {}, tuple(item.rpartition("=")[::2] for item in units)
        for unit in (unit for _, unit in of_files if unit not in SCORE_UNITS + LOG_UNITS):
            raise DistrlError(f"--units: {unknown_name('unit', unit, SCORE_UNITS + LOG_UNITS)}")
        for renaming in map(one_spelling, renamings):
            if not (match := _RENAMING.fullmatch(renaming)):
                raise DistrlError(f"--rename takes OLD=NEW, not {renaming!r}")
            for bare in (re.sub(r"\\.", "", maths) for maths in _MATHS.findall(match[2])):
                if re.search("[&%#]", bare) or bare.count("{") != bare.count("}"):
                    advice = r"write \&, \% and \# in maths, and pair its braces"
                    raise DistrlError(f"--rename: LaTeX cannot set {match[2]}: {advice}.")
            new_names[match[1].strip()] = match[2].strip()
        return cls(renamings=new_names, units=of_files, typed=one_spelling(columns)).knowing([])

    def knowing(self, known: Iterable[str]) -> "Choice":
        """It splits `--columns` at the commas that are in none of the `known` names."""
        whole = {name for name in (*known, *self.renamings.values()) if "," in name and name in self.typed}
        parts = [rf"{re.escape(name)}(?=\s*(?:,|$))" for name in sorted(whole, key=len, reverse=True)]
        names, roles = [], {}
        for item in map(str.strip, re.findall(f"(?:{'|'.join([*parts, _PART_OF_ITEM])})+", self.typed)):
            name, _, heading = item.partition("=")
            if heading and _usual_role(name) in _HEADINGS:
                roles[heading.strip()] = _usual_role(name)
            elif item:
                names.append(item)
        return replace(self, names=tuple(names), roles=roles)

    def unit(self, path: Path, among: Iterable[str]) -> str:
        """A file's own unit wins over that of all files."""
        its = (unit for name, unit in sorted(self.units, reverse=True) if not name or _is_file_of(name, path))
        return next((unit for unit in its if unit in among), "")

    def percents_a_unit(self, path: Path) -> int:
        """It is 0 unless the file's scores are human-normalised."""
        return {"percent": 1, "fraction": 100}.get(self.unit(path, SCORE_UNITS), 0)

    def split_maths(self, text: str) -> list[tuple[str, bool]]:
        """It says of each part of `text` whether it is maths, which only `--rename` can bring in."""
        maths = [re.escape(each) for name in self.renamings.values() for each in _MATHS.findall(name)]
        parts = re.split(f"({'|'.join(maths)})", text) if maths else [text]
        return [(part, i % 2 == 1) for i, part in enumerate(parts)]

    def includes(self, heading: str) -> bool:
        return heading in self.names or self.renamings.get(heading) in self.names

    def role(self, heading: str) -> str:
        """`game` for "Environment name", `budgetframes` for "budget_frames"."""
        return self.roles.get(heading) or _usual_role(heading)

    def check(self, columns: list[Column], headings: list[str]) -> None:
        """A misspelt name would otherwise choose nothing, in silence."""
        chosen = [name for name in self.names if name not in self.renamings.values()]
        for option, names in (("--columns", chosen), ("--rename", self.renamings)):
            for name in names:
                if not _called(name, columns, or_source=option == "--columns"):
                    raise DistrlError(f"{option}: {unknown_name('column', name, {c.label for c in columns})}")
        files = [Path(name) for c in columns if c.origin.kind == "file" for name in c.origin.names]
        for name, unit in self.units:
            if not any(not name or _is_file_of(name, path) for path in files):
                raise DistrlError(f"--units {unit}: there is no score file {name or 'to apply it to'}")
        for heading in self.roles.keys() - headings:
            problem = unknown_name("heading", heading, headings) if headings else f"no file has {heading!r}"
            raise DistrlError(f"--columns: {problem}")

    def among(self, columns: list[Column]) -> list[Column]:
        """The chosen ones, in the order given. A new name means the columns that get it."""
        renamed = self.new_names(columns)
        called = (
            [column for column in renamed if renamed[column] == name] or _called(name, columns)
            for name in self.names
        )
        return list(dict.fromkeys(column for group in called for column in group))

    def new_names(self, columns: list[Column]) -> dict[Column, str]:
        """Of a user's agent and a paper's that are called alike, the user's is meant."""
        found: dict[Column, str] = {}
        for old, new in self.renamings.items():
            called = _called(old, columns, or_source=False)
            found |= dict.fromkeys([each for each in called if each.origin.kind != "shipped"] or called, new)
        return found


def _called(name: str, columns: list[Column], or_source: bool = True) -> list[Column]:
    """A name is one column's, an agent's with all its variants, or a whole SOURCE's."""

    def names(column: Column) -> set[str]:
        sources = {text for each in column.origin.names for text in (each, file_stem(each)) if or_source}
        return {column.name, column.label, column.heading, *sources}

    exactly = [column for column in columns if name in names(column)]
    return exactly or [c for c in columns if agent_key(name) in {c.agent, *map(agent_key, names(c))} - {""}]


def _is_file_of(name: str, path: Path) -> bool:
    return name in (path.name, file_stem(path)) or from_home(name).absolute() == path.absolute()


def _usual_role(heading: str) -> str:
    letters = re.sub(r"[\W_]", "", heading.lower())
    return _ROLES.get(letters, letters)
