"""Reading a SOURCE: a folder of runs, a file of scores, or the name of scores that ship in the package."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

from distrl.errors import DistrlError, unknown_name
from distrl.scores.columns import Column, Origin, Reading
from distrl.scores.files.table_file import read_table_file
from distrl.scores.grouping import grouped
from distrl.scores.readers.run_folders import read_run_folders
from distrl.scores.readers.shipped import read_shipped
from distrl.scores.references.catalogue import shipped_scores
from distrl.scores.request import Request
from distrl.system.paths import from_home


def read_sources(names: Sequence[str | PathLike[str]], request: Request) -> Reading:
    """A shipped name always means those scores: write ./NAME for a file or folder so called."""
    folders, parts = [], []
    for name in dict.fromkeys(names):
        if isinstance(name, str) and name in shipped_scores():
            parts.append(read_shipped(name, request.rule))
        elif (path := from_home(name)).is_dir():
            folders.append(path)
        elif path.exists():
            parts.append(read_table_file(path, request))
        else:
            error = unknown_name("published table", str(name), shipped_scores())
            raise DistrlError(f"no such file or folder, and {error}")
    if folders:
        parts.insert(0, read_run_folders(folders, request.rule))
    columns = _with_logs_joined([column for part in parts for column in part.columns])
    omissions = [omission for part in parts for omission in part.omissions]
    if not columns:
        raise DistrlError(" ".join(["nothing to score.", *omissions[:3]]))
    return Reading(columns, omissions, [heading for part in parts for heading in part.headings])


def _with_logs_joined(columns: list[Column]) -> list[Column]:
    """An agent's logs, a file a run, are one column. If they share a game and a seed, they may be rivals."""

    def kind(column: Column) -> object:
        is_log = column.origin.kind == "file" and (column.has_curves or column.steps)
        return (column.heading, column.protocol, column.frames, column.steps) if is_log else column

    joined = []
    for group in grouped(columns, kind).values():
        runs = [run for column in group for run in column.runs]
        if len(group) > 1 and len({run[:2] for run in runs}) == len(runs):
            files = tuple(name for column in group for name in column.origin.names)
            group = [replace(group[0], runs=runs, origin=Origin("file", files))]
        joined += group
    return joined
