"""`calibration.json`: a run's predicted return distributions against the returns that followed."""

import json
from dataclasses import dataclass


@dataclass
class Calibration:
    frames: int  # The run had trained for this many frames.
    seed: int
    epsilon: float
    games: int
    states: int
    states_cut_off: int
    levels: list[float]
    coverage: list[float]  # The share of returns in the predicted central interval of each level.
    predicted_spread: float  # The root of the mean predicted variance.
    observed_spread: float  # The standard deviation of return − predicted mean.
    bias: float  # The mean of predicted mean − return.


def parse_calibration(text: str) -> Calibration:
    fields = json.loads(text)
    levels, coverage = zip(*zip(fields["levels"], fields["coverage"], strict=True), strict=True)
    return Calibration(
        frames=int(fields["frames"]),
        seed=int(fields["seed"]),
        epsilon=float(fields["epsilon"]),
        games=int(fields["games"]),
        states=int(fields["states"]),
        states_cut_off=int(fields["states_cut_off"]),
        levels=list(map(float, levels)),
        coverage=list(map(float, coverage)),
        predicted_spread=float(fields["predicted_spread"]),
        observed_spread=float(fields["observed_spread"]),
        bias=float(fields["bias"]),
    )
