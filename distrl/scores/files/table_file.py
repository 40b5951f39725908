"""A file as columns: the table is wide, long, or a row an evaluation as DQN Zoo writes them."""

import re
from pathlib import Path

import numpy as np

from distrl.errors import DistrlError
from distrl.grouping import grouped
from distrl.scores.choice import Choice
from distrl.scores.columns import CLOSED_FORM, Column, Origin, Run, ScoreCurve, Source, same_frames
from distrl.scores.files.derived import derived_columns
from distrl.scores.files.entries import ScoreRows
from distrl.scores.files.layout import NO_FRAMES, find_layout
from distrl.scores.files.sheet import read_sheet
from distrl.scores.files.unread import NAME, unread_notes
from distrl.scores.identity import agent_key
from distrl.scores.protocol import GameProtocol
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import listing

_OVER_SEEDS = re.compile(r"mean|median|average|avg|std", re.I)

_Key = tuple[str, str, str]  # A run's agent, game and seed.


def read_table_file(path: Path, rule: ScoringRule, choice: Choice) -> Source:
    sheet = read_sheet(path, choice)
    layout = find_layout(sheet, rule, choice)
    rows, name = ScoreRows(sheet, layout), path.name
    if not rows.runs:
        raise DistrlError(f"{path} has a header but no scores of any game")
    columns = [_column(rows, keys, rule) for keys in grouped(rows.runs, lambda key: key[0]).values()]
    derived = derived_columns([] if layout.is_ours else columns, choice)
    for heading in sorted(layout.doubtful.difference(derived)):
        problem = f"is {heading!r} an agent or a statistic? List the agents with --columns NAME,NAME."
        raise sheet.error(sheet.header, problem)
    scored = {(column.heading, *run[:2]) for column in columns for run in column.runs}
    left_out = {
        "rows that are for no game": rows.aside,
        "columns without a score": [c for c in layout.scores.values() if c and c not in rows.agents],
        "columns that are not agents (see --columns)": [f"{each} ({why})" for each, why in derived.items()],
        "runs with no evaluation": [" ".join(key) for key in rows.runs if key not in scored],
    }
    notes = [*sheet.grid.notes, *rows.omissions, *unread_notes(rows, choice), *rows.numbers.notes(name)]
    notes += [f"The tables leave out {name}'s {what}: {listing(at)}." for what, at in left_out.items() if at]
    return Source([c for c in columns if c.runs and c.heading not in derived], notes, sheet.header.cells)


def _column(rows: ScoreRows, keys: list[_Key], rule: ScoringRule) -> Column:
    layout, agent, first = rows.layout, keys[0][0], rows.agents[keys[0][0]]
    budget = rows.runs[keys[0]].budget or max(max(rows.runs[key].frames) for key in keys)
    budget = rule.budget(budget) if layout.is_log else budget
    runs = [run for key in keys if (run := rule.scored(_run(rows, key, budget)))]
    is_rules_column = "agent" in layout.by_role and layout.by_role.get(rule.name) in layout.scores
    stated_rule = rule.description if layout.is_log or is_rules_column else rows.text(first, "rule")
    protocol = GameProtocol.from_cell(text) if (text := rows.text(first, "protocol")) else None
    key, recipe = (rows.text(first, role) * layout.is_ours for role in ("agentkey", "recipe"))
    # Other files have only the name, perhaps with a variant's settings.
    key = key or agent_key(agent.partition(" (")[0].removesuffix(CLOSED_FORM))
    origin = Origin("file", (str(rows.sheet.path),))
    return Column(
        agent, key, origin, runs, stated_rule, protocol, budget or (0 if layout.is_log else None), recipe
    )


def _run(rows: ScoreRows, key: _Key, budget: int) -> Run:
    (agent, game, seed), entries, is_log = key, rows.runs[key], rows.layout.is_log
    if _OVER_SEEDS.fullmatch(seed) and rows.seeds[agent, game] > 1:
        raise rows.sheet.error(entries.first, f"{seed!r} would count as another seed. Remove such rows.")
    order = np.argsort(entries.frames, kind="stable")
    curve = ScoreCurve(np.asarray(entries.frames)[order], np.asarray(entries.scores)[order])
    for at in np.flatnonzero((np.diff(curve.frames) == 0) | (not is_log)):
        raise _repetition(rows, key, [entries.row_numbers[i] for i in order[at : at + 2]])
    reached = int(curve.frames[-1]) if rows.text(entries.last, "frames") else None
    unfinished = bool(reached is not None and reached < budget and not same_frames(reached, budget))
    if "unfinished" in rows.layout.by_role:
        unfinished = rows.flag(entries.last, "unfinished")
    pruned = "pruned" in rows.layout.by_role and rows.flag(entries.last, "pruned")
    run = Run(game, seed, entries.scores[0], reached, unfinished, pruned, entries.rolled_over)
    return run._replace(curve=curve) if is_log else run


def _repetition(rows: ScoreRows, key: _Key, numbers: list[int]) -> DistrlError:
    (agent, game, seed), hint = key, ""
    first, row = (row for row in rows.sheet.rows() if row.number in numbers)
    if "evaluation" in rows.layout.by_role and not rows.layout.is_log:
        hint = f" If each row is an evaluation, {NO_FRAMES}"
    elif rows.text(row, "frames") != rows.text(first, "frames"):
        hint = " For a row an evaluation, head the scores `eval_return`."
    elif differing := [i for i in rows.layout.unread if first.cells[i] != row.cells[i]]:
        heading = rows.sheet.header.cells[max(differing, key=lambda i: bool(NAME.match(row.cells[i])))]
        hint = f" They differ in {heading!r}. Say what it holds with --columns agent=, seed= or frames=."
    which = f"{game} for {agent}" + (f", seed {seed}," if seed else "")
    return rows.sheet.error(row, f"{which} is repeated from row {first.number}.{hint}")
