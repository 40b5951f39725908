"""A file as columns: the table is wide, long, or a log with a row an evaluation."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from distrl.configs.games import ATARI_GAMES
from distrl.errors import DistrlError
from distrl.scores.choice import LOG_UNITS
from distrl.scores.columns import CLOSED_FORM, Column, Origin, Reading, Run, ScoreCurve, same_frames
from distrl.scores.files.entries import APART, Key, ScoreRows
from distrl.scores.files.sheet import read_sheet
from distrl.scores.files.values import not_agents
from distrl.scores.grouping import grouped
from distrl.scores.identity import agent_key
from distrl.scores.protocol import GameProtocol
from distrl.scores.request import Request
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import listing

_OVER_SEEDS = re.compile(r"mean|median|average|avg|std", re.I)


def read_table_file(path: Path, request: Request) -> Reading:
    try:
        rows = ScoreRows(read_sheet(path, request.choice), request)
    except csv.Error as error:
        raise DistrlError(f"{path} is not a CSV file: {error}") from None
    if not rows.runs:
        raise DistrlError(f"{path} has a header but no scores of any game")
    layout, headings, name = rows.layout, rows.sheet.header.cells, path.name
    columns = [_column(rows, keys, request.rule) for keys in grouped(rows.runs, lambda key: key[0]).values()]
    scored = {(column.heading, *run[:2]) for column in columns for run in column.runs}
    aside = {} if layout.is_ours else not_agents(rows, columns, request.baselines)
    left_out = {
        "columns (see --columns)": [headings[i] for i in layout.unread if headings[i] and not layout.is_log],
        "rows that are for no game": rows.aside,
        "columns without a score": [c for c, _ in layout.scores.values() if c and c not in rows.agents],
        "columns that are not agents (see --columns)": [f"{each} ({why})" for each, why in aside.items()],
        "runs with no evaluation": [" ".join(key) for key in rows.runs if key not in scored],
    }
    notes = [*rows.sheet.grid.notes, *rows.omissions, *rows.pooling_notes(), *rows.numbers.notes(name)]
    notes += [f"The tables leave out {name}'s {what}: {listing(at)}." for what, at in left_out.items() if at]
    if rows.choice.percents_a_unit(path):
        doubts = (
            f" They are not its own: {why}." for why in map(request.baselines.impossibility, columns) if why
        )
        notes.append(f"The raw scores of {name} are worked back from our baselines.{next(doubts, '')}")
    metrics = [heading.rpartition(" - ")[2] for heading in headings]
    return Reading([c for c in columns if c.runs and c.heading not in aside], notes, headings + metrics)


def _column(rows: ScoreRows, keys: list[Key], rule: ScoringRule) -> Column:
    layout, agent, first = rows.layout, keys[0][0], rows.agents[keys[0][0]]
    counts_steps = layout.is_log and layout.by_role["frames"] == layout.by_role.get("steps")
    unit = rows.choice.unit(rows.sheet.path, LOG_UNITS) if counts_steps else "frames"
    skips = {key: 4 if unit == "steps" and key[1] in ATARI_GAMES else 1 for key in keys}
    budget = rows.numbers.whole_number(rows.text(first, "budgetframes") or "0")
    budget = budget or max(skips[key] * max(rows.runs[key].frames) for key in keys)
    budget = rule.budget(budget) if layout.is_log else budget
    runs = [run for key in keys if (run := rule.scored(_run(rows, key, skips[key], budget)))]
    is_rules_column = "agent" in layout.by_role and layout.by_role.get(rule.name) in layout.scores
    stated_rule = rule.description if layout.is_log or is_rules_column else rows.text(first, "rule")
    protocol = GameProtocol.from_cell(text) if (text := rows.text(first, "protocol")) else None
    key, recipe = (rows.text(first, role) * layout.is_ours for role in ("agentkey", "recipe"))
    # Other files have only the name, perhaps with a variant's settings.
    key = key or agent_key(agent.partition(" (")[0].removesuffix(CLOSED_FORM))
    origin, frames = Origin("file", (str(rows.sheet.path),)), budget or (0 if layout.is_log else None)
    column = Column(agent, key, origin, runs, stated_rule, protocol, frames, recipe)
    untimed = [run._replace(frames=None, curve=None) for run in runs]
    return column if unit else replace(column, runs=untimed, frames=None, steps=frames)


def _run(rows: ScoreRows, key: Key, skip: int, budget: int) -> Run:
    (agent, game, seed), entries, roles = key, rows.runs[key], rows.layout.by_role
    if _OVER_SEEDS.fullmatch(seed) and rows.seeds[agent, game] > 1:
        raise rows.sheet.error(f"{seed!r} would count as another seed. Remove such rows.", entries.first)
    # TensorBoard keeps both values of a step that a resumed run logs again. The later one is right.
    frames, last, uses = np.unique(entries.frames[::-1], return_index=True, return_counts=True)
    if uses.max() > 1 and "walltime" not in roles:
        raise rows.sheet.error(f"{agent} has two scores of {game} at {frames[uses.argmax()]:,}. {APART}")
    reached = skip * int(frames[-1]) if rows.text(entries.last, "frames") else None
    is_short = bool(reached is not None and reached < budget and not same_frames(reached, budget))
    unfinished = rows.flag(entries.last, "unfinished") if "unfinished" in roles else is_short
    curve = ScoreCurve(skip * frames, np.asarray(entries.scores)[::-1][last]) if rows.layout.is_log else None
    pruned = rows.flag(entries.last, "pruned")
    return Run(game, seed, entries.scores[0], reached, unfinished, pruned, entries.rolled_over, curve)
