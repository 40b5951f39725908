"""The scores that ship in the package: papers' tables, and other labs' runs with their curves."""

import lzma
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import yaml

from distrl.scores.baselines import DATA_DIR
from distrl.scores.columns import MEAN_OF, Column, Origin, Run, ScoreCurve, Source, agent_key
from distrl.scores.files.table_file import read_table_file
from distrl.scores.protocol import GameProtocol
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import frame_count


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

    @property
    def origin(self) -> Origin:
        return Origin("shipped", (self.name,), self.title, f"{self.citation}. {self.provenance}")

    def agent_under(self, heading: str) -> str:
        return agent_key(self.stand_for.get(heading, heading))

    def read(self, rule: ScoringRule, agents: list[str] | None = None) -> Source:
        """`agents` are `agent_key`s, and by default all."""
        headings = [each for each in self.agents if agents is None or self.agent_under(each) in agents]
        return self._read_runs(headings, rule) if self.curves else self._read_table(headings)

    def _read_runs(self, headings: list[str], rule: ScoringRule) -> Source:
        runs = defaultdict(list)
        with lzma.open(DATA_DIR / "runs" / f"{self.name}.csv.xz", "rt") as file:
            frames = np.array(next(file).split(",")[3:], dtype=int)
            if rule.frames and rule.frames < frames[0]:
                return Source([], [f"Left out {self.name}, which starts at {frame_count(frames[0])} frames."])
            for line in file:
                heading, game, seed, returns = line.split(",", 3)
                if heading in headings:
                    curve = rule.counted(ScoreCurve(frames, np.array(returns.split(","), dtype=float)))
                    runs[heading].append(
                        Run(game, seed, rule.score(curve), int(curve.frames[-1]), curve=curve)
                    )
        common = (rule.description, self.protocol, rule.budget(self.frames))
        return Source(
            [Column(each, self.agent_under(each), self.origin, runs[each], *common) for each in headings]
        )

    def _read_table(self, headings: list[str]) -> Source:
        rule, seed = ScoringRule(), f"{MEAN_OF}{self.seeds}" if self.seeds else ""
        columns = [
            replace(
                column,
                origin=self.origin,
                runs=[run._replace(seed=seed, frames=self.frames) for run in column.runs],
                rule=rule.description,
                protocol=self.protocol,
                frames=self.frames,
            )
            for column in read_table_file(DATA_DIR / f"{self.name}.csv", rule).columns
            if column.heading in headings
        ]
        return Source(columns)


@cache
def shipped_scores() -> dict[str, Shipped]:
    entries = yaml.safe_load((DATA_DIR / "shipped.yaml").read_text(encoding="utf-8"))
    return {name: Shipped(name, **entry) for name, entry in entries.items()}
