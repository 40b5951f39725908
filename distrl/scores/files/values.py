"""Columns whose values show that they are not an agent's raw scores."""

import re

import numpy as np

from distrl.errors import DistrlError
from distrl.scores.baselines import Baselines
from distrl.scores.choice import SCORE_UNITS
from distrl.scores.columns import Column
from distrl.scores.files.entries import ScoreRows
from distrl.scores.files.layout import NORMALISED
from distrl.scores.identity import agent_key

_BASELINE_HEADING = re.compile(
    r"(?:avg|average|mean|uniform|expert)?(human|rand)(?:om)?(?:play|player|policy|agent|expert|baseline)?"
    r"(?:scores?)?"
)
_UNITS = "For human-normalised scores, add --units percent or --units fraction. For raw ones, --units raw."


def not_agents(rows: ScoreRows, columns: list[Column], baselines: Baselines) -> dict[str, str]:
    """It says why each is none. A table is refused if the rest of it may not be raw scores either."""
    sheet, layout, unit = rows.sheet, rows.layout, rows.choice.unit(rows.sheet.path, SCORE_UNITS)
    found = {name: why for name, why in _derived(columns).items() if not rows.choice.includes(name)}
    if unit:
        return found
    above = [cell for row in sheet.top if row.number < sheet.header.number for cell in row.cells]
    titled = [sheet.game_index or 0, *([] if layout.is_wide else layout.scores)]
    title = " ".join([sheet.path.name, sheet.grid.name, *above, *(sheet.header.cells[i] for i in titled)])
    if NORMALISED.search(title) and not re.search(r"(?i)(?<![a-z])raw(?![a-z])", title):
        raise DistrlError(f"the name or title of {sheet.path} says that its scores are normalised. {_UNITS}")
    rest = [column for column in columns if column.heading not in found]
    faults = {column: why for column in rest if (why := baselines.impossibility(column))}
    # One column of percentages casts doubt on the others, but one of seconds or megabytes does not.
    can_go = layout.is_wide and not all(map(baselines.may_be_percent, Column.pooled(faults).runs))
    for column, why in faults.items():
        if not can_go or len(faults) == len(rest) or rows.choice.includes(column.heading):
            choose = " If it is no agent, choose others with --columns." * (len(faults) < len(rest))
            raise DistrlError(f"{sheet.path}: in {column.heading!r}, {why}. {_UNITS}{choose}")
    return found | {column.heading: why for column, why in faults.items()}


def _derived(columns: list[Column]) -> dict[str, str]:
    """It finds the baselines, and columns that are another one human-normalised, and says what each holds."""
    baselines = Baselines()
    games = list(baselines.human)
    raw = np.array([[column.means.get(game, np.nan) for game in games] for column in columns])  # [C, G]
    random, human = np.array([(baselines.random[game], baselines.human[game]) for game in games]).T
    percents, found = 100 * (raw.reshape(-1, len(games)) - random) / (human - random), {}
    for i, column in enumerate(columns):
        # The tolerances allow for rounding. Agents score near random play too, so that one is tight.
        is_normalised = _agree(raw[i], percents, 0.02, 0.5) | _agree(100 * raw[i], percents, 0.02, 0.5)
        for j in set(np.flatnonzero(is_normalised)) - {i}:
            found[column.heading] = f"{columns[j].heading}, human-normalised"
        named, played = _BASELINE_HEADING.fullmatch(agent_key(column.heading)), np.isfinite(raw[i]).sum()
        for name, scores in (("random", random), ("human", human)):
            # Papers' baselines differ, so under its own name one need only be near ours: nearer, on one game.
            is_near = np.sum(abs(raw[i] - scores) <= (human - random) / (2 if played > 1 else 4)) > played / 2
            if _agree(raw[i], scores, 0.005, 0) or (named and name.startswith(named[1]) and is_near):
                found[column.heading] = f"the {name} baseline"
    return found


def _agree(values: np.ndarray, expected: np.ndarray, relative: float, absolute: float) -> np.ndarray:
    """It tests whether [G] values are those of [..., G] on nearly all their games, and on at least five."""
    agreeing = np.isclose(values, expected, relative, absolute)
    is_telling = (agreeing & (abs(values) > 5)).sum(axis=-1) >= 2  # Small scores agree too easily.
    return is_telling & (agreeing.sum(axis=-1) >= max(5, 0.9 * np.isfinite(values).sum()))
