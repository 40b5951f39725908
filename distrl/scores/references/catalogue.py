"""The list of shipped scores, and which of them suit an agent and a protocol."""

import csv
import lzma
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from distrl.scores.identity import agent_key
from distrl.scores.protocol import PRESETS, GameProtocol

DATA_DIR = Path(__file__).parents[1] / "data"


@dataclass(frozen=True)
class Shipped:
    """It is an entry of shipped.yaml, which describes the fields."""

    name: str
    title: str
    agents: list[str]
    citation: str
    provenance: str
    frames: int
    curves: bool = False
    seeds: int | None = None  # Behind each of a paper's scores.
    preset: str = "paper"
    departures: dict[str, Any] = field(default_factory=dict)
    stand_for: dict[str, str] = field(default_factory=dict)
    unlike_ours: dict[str, str] = field(default_factory=dict)

    @property
    def protocol(self) -> GameProtocol:
        return GameProtocol("paper", frozenset((PRESETS[self.preset] | self.departures).items()), self.preset)

    @property
    def has_evaluations(self) -> bool:
        """Whether each score is one evaluation's, as it is in a paper whose runs are evaluated once."""
        return self.curves or self.protocol.eval_every_frames == self.frames

    def reaches(self, frames: int) -> bool:
        return self.has_evaluations and self.protocol.eval_every_frames <= frames <= self.frames

    def agent_under(self, heading: str) -> str:
        return agent_key(self.stand_for.get(heading, heading))

    def read(self) -> tuple[list[int], list[list[str]]]:
        """It gives the evaluations' frames, and each run's agent, game, seed and comma-separated returns."""
        if self.curves:
            with lzma.open(DATA_DIR / "runs" / f"{self.name}.csv.xz", "rt", encoding="utf-8") as file:
                return list(map(int, next(file).split(",")[3:])), [line.split(",", 3) for line in file]
        rows = data_rows(self.name)
        return [self.frames], [[a, row["game"], "", row[a]] for row in rows for a in self.agents if row[a]]


def data_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((DATA_DIR / f"{name}.csv").read_text().splitlines()))


@cache
def shipped_scores() -> dict[str, Shipped]:
    entries = yaml.safe_load((DATA_DIR / "shipped.yaml").read_text(encoding="utf-8"))
    return {name: Shipped(name, **entry) for name, entry in entries.items()}


def suiting(agent: str | None, protocol: GameProtocol | None) -> list[Shipped]:
    """The best come first. None stands for any agent or protocol."""
    return [
        shipped
        for shipped in shipped_scores().values()
        if (not protocol or protocol.suits(shipped.protocol))
        and agent in (None, *map(shipped.agent_under, shipped.agents))
    ]
