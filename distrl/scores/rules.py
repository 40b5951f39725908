"""How a run's evaluations become one score."""

import re
from dataclasses import dataclass

import numpy as np

from distrl.errors import DistrlError
from distrl.runs.settings import parse_frames
from distrl.scores.columns import ScoreCurve


@dataclass(frozen=True)
class ScoringRule:
    last: int | None = None  # Average this many final evaluations; by default take the best.
    frames: int | None = None  # Ignore later evaluations.

    @classmethod
    def parse(cls, rule: str, frames: str | None = None) -> "ScoringRule":
        """From the command line's words: `best`, `final` or `last10`, and a count such as `10M`."""
        budget = None if frames is None else parse_frames(frames, "--frames takes")
        if rule in ("best", "final"):
            return cls(None if rule == "best" else 1, budget)
        if match := re.fullmatch(r"last([1-9]\d{0,8})", rule):
            return cls(int(match[1]), budget)
        raise DistrlError(f"unknown rule {rule!r}. Choose from best, final, or lastN such as last10.")

    @property
    def name(self) -> str:
        return {None: "best", 1: "final"}.get(self.last, f"last{self.last}")

    @property
    def description(self) -> str:
        return (
            f"{self.name} evaluation"
            if self.last in (None, 1)
            else f"mean of the last {self.last} evaluations"
        )

    def budget(self, planned_frames: int) -> int:
        return min(planned_frames, self.frames or planned_frames)

    def counted(self, curve: ScoreCurve) -> ScoreCurve:
        """The evaluations that have a score and fall within the budget."""
        kept = np.isfinite(curve.returns) & (curve.frames <= (self.frames or np.inf))
        return ScoreCurve(curve.frames[kept], curve.returns[kept])

    def score(self, curve: ScoreCurve) -> float:
        return float(curve.returns.max() if self.last is None else curve.returns[-self.last :].mean())
