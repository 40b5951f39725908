"""Human-normalised scores."""

import csv

import numpy as np

from distrl.scores.columns import Column
from distrl.scores.references.catalogue import DATA_DIR

# The papers' means follow from a random score of 0 in Video Pinball. Wang et al. and DQN Zoo list 16256.9,
# so close to the human's 17667.9 that this one game doubles a mean.
PINBALL_RANDOM_SCORES = (0.0, 16256.9)

Percents = dict[str, np.ndarray]  # Game -> [seeds] human-normalised scores.


class Baselines:
    """The random and human scores of Wang et al. 2016: 30 no-op starts, games of up to 30 minutes."""

    def __init__(self, pinball_random: float = PINBALL_RANDOM_SCORES[0]) -> None:
        rows = list(csv.DictReader((DATA_DIR / "baselines.csv").read_text().splitlines()))
        self.pinball_random = pinball_random
        self.random = {row["game"]: float(row["random"]) for row in rows} | {"video_pinball": pinball_random}
        self.human = {row["game"]: float(row["human"]) for row in rows}

    def __contains__(self, game: str) -> bool:
        return game in self.human

    def normalise(self, game: str, scores: np.ndarray) -> np.ndarray:
        """100 · (score − random) / (human − random)"""
        return 100 * ((scores - self.random[game]) / (self.human[game] - self.random[game]))

    def percent(self, game: str, score: float) -> float | None:
        """One normalised score, if the game has baselines."""
        return float(self.normalise(game, np.asarray(score))) if game in self else None

    def percents(self, column: Column) -> Percents:
        return {game: self.normalise(game, scores) for game, scores in column.scores.items() if game in self}
