"""Columns that their values show to be no agent's: the baselines, or another column human-normalised."""

import re

import numpy as np

from distrl.scores.baselines import Baselines
from distrl.scores.choice import Choice
from distrl.scores.columns import Column


def derived_columns(columns: list[Column], choice: Choice) -> dict[str, str]:
    """It returns their headings, each with what it holds. Those that the user chose are agents."""
    baselines = Baselines()
    games = list(baselines.human)
    raw = np.array([[column.means.get(game, np.nan) for game in games] for column in columns])  # [C, G]
    random, human = np.array([(baselines.random[game], baselines.human[game]) for game in games]).T
    percents, found = 100 * (raw.reshape(-1, len(games)) - random) / (human - random), {}
    for i, column in enumerate(columns):
        # The tolerances allow for rounding. Agents score near random play too, so that one is tight.
        is_normalised = _mostly(raw[i], percents, 0.02, 0.5) | _mostly(100 * raw[i], percents, 0.02, 0.5)
        for j in set(np.flatnonzero(is_normalised)) - {i}:
            found[column.heading] = f"{columns[j].heading}, human-normalised"
        for name, scores in (("random", random), ("human", human)):
            # Papers' baselines differ, so under its own name a baseline need only be near ours.
            is_named = re.fullmatch(rf"(\w+\W+)?{name}([\W_].*|play|score)?", column.heading, re.I)
            is_near = np.mean(abs(raw[i] - scores) <= (human - random) / 2) > np.isfinite(raw[i]).mean() / 2
            if _mostly(raw[i], scores, 0.005, 0) or (is_named and is_near and np.isfinite(raw[i]).sum() > 1):
                found[column.heading] = f"the {name} baseline"
    return {heading: what for heading, what in found.items() if not choice.includes(heading)}


def _mostly(values: np.ndarray, expected: np.ndarray, relative: float, absolute: float) -> np.ndarray:
    """Whether [G] values are those of [..., G] on two games and on most. Small ones agree too easily."""
    telling = abs(values) > 5
    agreeing = (np.isclose(values, expected, relative, absolute) & telling).sum(axis=-1)
    return agreeing >= max(2, 0.7 * telling.sum())
