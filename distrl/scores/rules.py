"""How a run's evaluations become one score."""

import re
from dataclasses import dataclass

import numpy as np

from distrl.errors import DistrlError
from distrl.scores.columns import Run, ScoreCurve
from distrl.stored.settings import parse_frames

FINAL = "final evaluation"


@dataclass(frozen=True)
class ScoringRule:
    last: int | None = None  # Average this many final evaluations; by default take the best.
    frames: int | None = None  # Ignore later evaluations.

    @classmethod
    def parse(cls, rule: str, frames: object = None) -> "ScoringRule":
        """It reads `best`, `final` or `last10`, and a count such as `10M`."""
        budget = None if frames is None else parse_frames(str(frames), "--frames takes")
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
        is_mean = self.last not in (None, 1)
        return f"mean of the last {self.last} evaluations" if is_mean else f"{self.name} evaluation"

    def budget(self, planned_frames: int) -> int:
        return min(planned_frames, self.frames or planned_frames)

    def scored(self, run: Run) -> Run | None:
        """It scores the run's curve, and returns None if no evaluation within the budget has a score."""
        if not run.curve:
            return run
        kept = np.isfinite(run.curve.returns) & (run.curve.frames <= (self.frames or np.inf))
        if not kept.any():
            return None
        curve = ScoreCurve(run.curve.frames[kept], run.curve.returns[kept])
        score = curve.returns.max() if self.last is None else curve.returns[-self.last :].mean()
        return run._replace(score=float(score), frames=int(curve.frames[-1]), curve=curve)
