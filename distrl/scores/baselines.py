"""Human-normalised scores."""

from typing import Any

import numpy as np

from distrl.errors import DistrlError
from distrl.scores.columns import Column
from distrl.scores.references.catalogue import data_rows

# The papers' means follow from a random score of 0 in Video Pinball. Wang et al. and DQN Zoo list 16256.9,
# so close to the human's 17667.9 that this one game doubles a mean.
PINBALL_RANDOM_SCORES = (0.0, 16256.9)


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

    def percents(self, column: Column) -> dict[str, np.ndarray]:
        return {game: self.percent(game, runs) for game, runs in column.scores.items() if game in self.human}
