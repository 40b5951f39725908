"""`checkpoint/manifest.json`: what the last complete checkpoint holds."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Manifest:
    rounds: int = 0
    # Each file of the replay buffer's frames holds the rounds [first, last).
    segments: list[tuple[int, int]] = field(default_factory=list)
    has_replay: bool = True
    room: int = 0  # The tiles that the replay buffer had room for. Format 3 added it.
    # These copies of the run's small files outlast their loss or editing. Format 1 lacks them.
    config: dict[str, Any] | None = None
    record: dict[str, Any] | None = None
    results: str | None = None
