"""Columns that their values show to be no agent's: the baselines, or another column human-normalised."""

import re

import numpy as np

from distrl.scores.baselines import Baselines
from distrl.scores.choice import Choice
from distrl.scores.columns import Column
from distrl.scores.identity import agent_key

_BASELINE_HEADING = re.compile(
    r"(?:avg|average|mean|uniform|expert)?(human|rand)(?:om)?(?:play|player|policy|agent|expert|baseline)?"
    r"(?:scores?)?"
)


def derived_columns(columns: list[Column], choice: Choice) -> dict[str, str]:
    """It returns their headings, each with what it holds. Those that the user chose are agents."""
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
    return {heading: what for heading, what in found.items() if not choice.includes(heading)}


def _agree(values: np.ndarray, expected: np.ndarray, relative: float, absolute: float) -> np.ndarray:
    """It tests whether [G] values are those of [..., G] on nearly all their games, and on at least five."""
    agreeing = np.isclose(values, expected, relative, absolute)
    is_telling = (agreeing & (abs(values) > 5)).sum(axis=-1) >= 2  # Small scores agree too easily.
    return is_telling & (agreeing.sum(axis=-1) >= max(5, 0.9 * np.isfinite(values).sum()))
