"""What a paper says, beside what was measured."""

from typing import NamedTuple

import pandas as pd


class Claim(NamedTuple):
    paper: str
    measured: str
    holds: bool | None  # None if the seeds differ too much to tell.

    def __str__(self) -> str:
        verdict = "undecided" if self.holds is None else "reproduced" if self.holds else "NOT reproduced"
        return f"Paper:    {self.paper}\nMeasured: {self.measured} [{verdict}]"


def listed(values: pd.Series | dict[str, float], style: str = ".3f") -> str:
    return ", ".join(f"{name} {value:{style}}" for name, value in values.items())
