"""Human-normalised scores."""

import math
from typing import Any

import numpy as np

from distrl.errors import DistrlError
from distrl.scores.columns import Column, Run
from distrl.scores.references.catalogue import data_rows

# The papers' means follow from a random score of 0 in Video Pinball. Wang et al. and DQN Zoo list 16256.9,
# so close to the human's 17667.9 that this one game doubles a mean.
PINBALL_RANDOM_SCORES = (0.0, 16256.9)

# The games' rules bound these scores. Those of the other games in the 57 are at least 0.
_LIMITS = {
    "bowling": (0, 300), "boxing": (-100, 100), "breakout": (0, 1000), "double_dunk": (-27, 27),
    "fishing_derby": (-105, 105), "freeway": (0, 40), "ice_hockey": (-99, 99), "pitfall": (-2000, 114_000),
    "pong": (-21, 21), "private_eye": (-1000, math.inf), "skiing": (-math.inf, -1000), "surround": (-10, 10),
    "tennis": (-24, 24),
}  # fmt: skip


class Baselines:
    """These are the scores of Wang et al. 2016: 30 no-op starts, and episodes of up to 30 minutes."""

    def __init__(self, pinball_random: float = PINBALL_RANDOM_SCORES[0]) -> None:
        if pinball_random not in PINBALL_RANDOM_SCORES:
            raise DistrlError(f"pinball_random is one of {PINBALL_RANDOM_SCORES}, not {pinball_random!r}")
        rows = data_rows("baselines")
        self.pinball_random = pinball_random
        self.random = {row["game"]: float(row["random"]) for row in rows} | {"video_pinball": pinball_random}
        self.human = {row["game"]: float(row["human"]) for row in rows}

    def percent(self, game: str, score: Any) -> Any:
        """It is 100 · (score − random) / (human − random), or None for a game without baselines."""
        if game not in self.human:
            return None
        return 100 * ((score - self.random[game]) / (self.human[game] - self.random[game]))

    def raw(self, game: str, percent: float) -> float:
        if game not in self.human:
            raise ValueError(f"{game} has no human score, so its scores cannot have been normalised.")
        return self.random[game] + percent / 100 * (self.human[game] - self.random[game])

    def impossibility(self, column: Column) -> str:
        """It says why the values cannot be raw scores of their games, if they cannot."""
        for game, _, score, *_ in column.runs:
            if game in self.human and not _is_possible(game, score):
                return f"{score:,.6g} is no possible raw score of {game}"
        if column.has_curves or column.steps:  # Early in training, any low score is possible.
            return ""
        # Where random play scores hundreds, an agent that has trained scores about as many, or else nothing.
        games = [game for game, mean in column.means.items() if mean and self.random.get(game, 0) > 100]
        low = [game for game in games if column.means[game] < self.random[game] / 10]
        are_mostly_low = len(low) > max(2, len(games) / 2)
        are_fractions = len(column.means) > 2 and low == games and all(column.means[game] % 1 for game in low)
        if low and (are_mostly_low or are_fractions):
            return (
                f"most scores are under a tenth of random play's, as {column.means[low[0]]:g} is on {low[0]}"
            )
        return ""

    def may_be_percent(self, run: Run) -> bool:
        return run.game in self.human and _is_possible(run.game, self.raw(run.game, run.score))

    def percents(self, column: Column) -> dict[str, np.ndarray]:
        return {game: self.percent(game, runs) for game, runs in column.scores.items() if game in self.human}


def _is_possible(game: str, score: float) -> bool:
    low, high = _LIMITS.get(game, (0, math.inf))
    return low - 0.5 <= score <= high + 0.5  # A percentage may be rounded, or from other baselines.
