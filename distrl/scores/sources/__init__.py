"""Reading a SOURCE: a folder of runs, a file of scores, or a published table's name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from distrl.errors import DistrlError, unknown_name
from distrl.scores.choice import Choice
from distrl.scores.columns import Column, Source
from distrl.scores.files.table_file import read_table_file
from distrl.scores.rules import Rule
from distrl.scores.sources.published import published_tables, read_published
from distrl.scores.sources.run_folders import read_run_folders


def read_sources(names: Sequence[str | Path], rule: Rule, choice: Choice | None = None) -> Source:
    """A published table's name always means that table: write ./NAME for a file or folder so called."""
    choice = choice or Choice()
    folders, parts = [], []
    for name in dict.fromkeys(names):
        if isinstance(name, str) and name in published_tables():
            parts.append(read_published(name))
        elif Path(name).is_dir():
            folders.append(Path(name))
        elif Path(name).exists():
            parts.append(read_table_file(Path(name), rule, choice))
        else:
            error = unknown_name("published table", str(name), published_tables())
            raise DistrlError(f"no such file or folder, and {error}")
    if folders:
        parts.insert(0, read_run_folders(folders, rule))
    columns = [column for part in parts for column in choice.among(part.columns)]
    omissions = [omission for part in parts for omission in part.omissions]
    if not columns:
        raise DistrlError(" ".join(["nothing to score.", *omissions[:3]]))
    agents = [column.name for part in parts for column in part.columns]
    headings = [heading for part in parts for heading in part.headings]
    return Source(_named_apart(columns), omissions, agents, headings)


def as_reference(source: Source) -> Source:
    """The other side of a comparison: each name says where it is from."""
    columns = [replace(column, name=_with_source(column)) for column in source.columns]
    return Source(columns, source.omissions)


def _named_apart(columns: list[Column]) -> list[Column]:
    """Where names clash each says where it is from, but a user's agent keeps its name beside a paper's."""
    everyone = Counter(column.name for column in columns)
    own = Counter(column.name for column in columns if not column.credit)
    return [
        replace(column, name=_with_source(column))
        if (everyone if column.credit else own)[column.name] > 1
        else column
        for column in columns
    ]


def _with_source(column: Column) -> str:
    return f"{column.name} ({column.source})"
