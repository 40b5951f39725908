"""The list of shipped scores, and which of them suit an agent and a protocol."""

import lzma
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from distrl.scores.identity import agent_key
from distrl.scores.protocol import GameProtocol

DATA_DIR = Path(__file__).parents[1] / "data"


@dataclass(frozen=True)
class Shipped:
    """An entry of shipped.yaml, which describes the fields."""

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

    @property
    def protocol(self) -> GameProtocol:
        return GameProtocol("paper", tuple(self.departures.items()), self.preset)

    def agent_under(self, heading: str) -> str:
        return agent_key(self.stand_for.get(heading, heading))


@cache
def shipped_scores() -> dict[str, Shipped]:
    entries = yaml.safe_load((DATA_DIR / "shipped.yaml").read_text(encoding="utf-8"))
    return {name: Shipped(name, **entry) for name, entry in entries.items()}


def suiting(agent: str, protocol: GameProtocol) -> list[Shipped]:
    """The best first."""
    return [
        shipped
        for shipped in shipped_scores().values()
        if protocol.suits(shipped.protocol) and agent in map(shipped.agent_under, shipped.agents)
    ]


def packed_runs(name: str) -> tuple[list[int], list[list[str]]]:
    """The evaluations' frames, and for each run its agent, game, seed and comma-separated returns."""
    with lzma.open(DATA_DIR / "runs" / f"{name}.csv.xz", "rt", encoding="utf-8") as file:
        return list(map(int, next(file).split(",")[3:])), [line.split(",", 3) for line in file]
