"""The scores that ship in the package, as columns: papers' tables, and other labs' runs."""

from functools import cache

import numpy as np

from distrl.scores.columns import MEAN_OF, Column, Origin, Reading, Run, ScoreCurve, shared_games
from distrl.scores.references.catalogue import shipped_scores, suiting
from distrl.scores.rules import FINAL, ScoringRule
from distrl.scores.wording import frame_count


def read_shipped(name: str, rule: ScoringRule, agent: str | None = None) -> Reading:
    """`agent` is an `agent_key`. By default, all are read."""
    shipped = shipped_scores()[name]
    schedule, rows = shipped.read()
    if not shipped.has_evaluations:
        rule = ScoringRule()
    elif rule.frames and rule.frames < schedule[0]:
        return Reading([], [f"{name} was left out, because it starts at {frame_count(schedule[0])} frames."])
    origin = Origin("shipped", (name,), shipped.title, f"{shipped.citation}. {shipped.provenance}")
    is_final = shipped.has_evaluations and len(schedule) == 1
    stated = (FINAL if is_final else rule.description, shipped.protocol, rule.budget(shipped.frames))
    columns = {
        heading: Column(heading, shipped.agent_under(heading), origin, [], *stated)
        for heading in shipped.agents
        if agent in (None, shipped.agent_under(heading))
    }
    for heading, game, seed, cells in (row for row in rows if row[0] in columns):
        returns = np.array(cells.split(","), dtype=float)
        curve = ScoreCurve(np.array(schedule), returns) if shipped.has_evaluations else None
        seed = f"{MEAN_OF}{shipped.seeds}" if shipped.seeds else seed
        if run := rule.scored(Run(game, seed, float(returns[-1]), shipped.frames, curve=curve)):
            columns[heading].runs.append(run)
    return Reading(list(columns.values()))


def find_references(columns: list[Column], rule: ScoringRule) -> list[tuple[Column, Column]]:
    """It pairs a user's columns with the same agent under the same protocol, unless that is among them."""
    read = cache(lambda name, agent: read_shipped(name, rule, agent).columns)
    present = {(column.origin, column.agent) for column in columns}
    pairs = []
    for ours in columns:
        is_plain = ours.has_curves and not (ours.recipe or "init_from" in ours.variant)
        if is_plain and ours.protocol and ours.origin.kind != "shipped":
            sources = (read(shipped.name, ours.agent) for shipped in suiting(ours.agent, ours.protocol))
            theirs = next((each for source in sources for each in source if shared_games(ours, each)), None)
            if theirs and (theirs.origin, theirs.agent) not in present:
                pairs.append((ours, theirs))
    return pairs
