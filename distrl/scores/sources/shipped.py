"""The scores that ship in the package, as columns: papers' tables, and other labs' runs."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from distrl.scores.columns import MEAN_OF, Column, Origin, Run, ScoreCurve, Source, shared_games
from distrl.scores.files.table_file import read_table_file
from distrl.scores.references.catalogue import DATA_DIR, Shipped, packed_runs, shipped_scores, suiting
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import frame_count


def read_shipped(name: str, rule: ScoringRule, agent: str | None = None) -> Source:
    """`agent` is an `agent_key`. By default, all are read."""
    shipped = shipped_scores()[name]
    headings = [each for each in shipped.agents if agent in (None, shipped.agent_under(each))]
    return _read_runs(shipped, headings, rule) if shipped.curves else _read_table(shipped, headings)


def find_references(columns: list[Column], rule: ScoringRule) -> dict[Column, Column]:
    """Each user's column -> the same agent under the same protocol, unless that is among `columns`."""
    read = cache(lambda name, agent: read_shipped(name, rule, agent).columns)
    present = {(column.origin, column.agent) for column in columns}
    found = {}
    for column in columns:
        is_plain = column.has_curves and not (column.recipe or column.is_warm_started)
        if column.origin.kind == "shipped" or not is_plain or not column.protocol:
            continue
        for shipped in suiting(column.agent, column.protocol):
            if (_origin(shipped), column.agent) in present:
                break
            if references := [
                each for each in read(shipped.name, column.agent) if shared_games(column, each)
            ]:
                found[column] = references[0]
                break
    return found


def _origin(shipped: Shipped) -> Origin:
    return Origin("shipped", (shipped.name,), shipped.title, f"{shipped.citation}. {shipped.provenance}")


def _read_runs(shipped: Shipped, headings: list[str], rule: ScoringRule) -> Source:
    schedule, packed = packed_runs(shipped.name)
    if rule.frames and rule.frames < schedule[0]:
        return Source([], [f"Left out {shipped.name}, which starts at {frame_count(schedule[0])} frames."])
    frames, runs = np.array(schedule), defaultdict(list)
    for heading, game, seed, returns in packed:
        if heading in headings:
            curve = rule.counted(ScoreCurve(frames, np.array(returns.split(","), dtype=float)))
            runs[heading].append(Run(game, seed, rule.score(curve), int(curve.frames[-1]), curve=curve))
    common = (rule.description, shipped.protocol, rule.budget(shipped.frames))
    return Source(
        [Column(each, shipped.agent_under(each), _origin(shipped), runs[each], *common) for each in headings]
    )


def _read_table(shipped: Shipped, headings: list[str]) -> Source:
    rule, seed = ScoringRule(), f"{MEAN_OF}{shipped.seeds}" if shipped.seeds else ""
    columns = [
        replace(
            column,
            origin=_origin(shipped),
            runs=[run._replace(seed=seed, frames=shipped.frames) for run in column.runs],
            rule=rule.description,
            protocol=shipped.protocol,
            frames=shipped.frames,
        )
        for column in read_table_file(DATA_DIR / f"{shipped.name}.csv", rule).columns
        if column.heading in headings
    ]
    return Source(columns)
