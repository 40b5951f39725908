"""The tables that ship in the package."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import yaml

from distrl.scores.baselines import DATA_DIR
from distrl.scores.columns import MEAN_OF, Column, Source
from distrl.scores.files.table_file import read_table_file
from distrl.scores.rules import Rule


class PublishedTable(NamedTuple):
    citation: str
    protocol: str
    frames: int
    provenance: str
    seeds: int | None = None


@cache
def published_tables() -> dict[str, PublishedTable]:
    entries = yaml.safe_load((DATA_DIR / "tables.yaml").read_text(encoding="utf-8"))
    return {name: PublishedTable(**entry) for name, entry in entries.items()}


def read_published(name: str) -> Source:
    table = published_tables()[name]
    seed = f"{MEAN_OF}{table.seeds}" if table.seeds else ""
    columns = [
        replace(
            column,
            source=name,
            runs=[run._replace(seed=seed, frames=table.frames) for run in column.runs],
            rule=Rule().description,
            protocol=table.protocol,
            frames=table.frames,
            credit=f"{table.citation}. {table.provenance}",
        )
        for column in read_table_file(DATA_DIR / f"{name}.csv", Rule()).columns
    ]
    return Source(columns)


def published_counterparts(columns: list[Column]) -> Source:
    """For each agent that has training curves, its published scores, unless they are among `columns`."""
    counterparts = []
    wanted = [column for column in columns if column.has_curves]
    found = {column.agent for column in columns if column.credit}
    for name in published_tables():
        for other in read_published(name).columns:
            matches = (
                column.agent == other.agent and column.scores.keys() & other.scores for column in wanted
            )
            if other.agent not in found and any(matches):
                counterparts.append(other)
                found.add(other.agent)
    return Source(counterparts)
