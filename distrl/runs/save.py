"""`checkpoint/manifest.json`: what the last whole save holds."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Save:
    rounds: int = 0
    segments: list[tuple[int, int]] = field(
        default_factory=list
    )  # The replay's files, as [first, last) rounds.
    has_replay: bool = True
    room: int = 0  # The tiles that the replay buffer had room for. Format 3 added it.
    # The run's small files as they then stood, which outlast their loss or editing. Format 1 lacks them.
    config: dict[str, Any] | None = None
    record: dict[str, Any] | None = None
    results: str | None = None
