"""`run.json`: where a run stands, and what it ran on."""

from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT_VERSION = 4

Status = Literal["running", "stopped", "failed", "pruned", "finished"]


@dataclass
class Record:
    format_version: int = FORMAT_VERSION
    status: Status = "running"  # A killed run still says "running"; its lock tells the truth.
    error: str | None = None
    frames: int = 0
    total_frames: int = 0
    frames_per_second: float | None = None
    eval_return: float | None = None
    seconds: float = 0.0
    bit_exact: bool = True
    evaluation_changed: bool = False  # It was resumed with other `eval` settings, so its rows are not alike.
    changed_settings: dict[str, Any] = field(default_factory=dict)  # They differ from the shipped agent's.
    versions: dict[str, str] = field(default_factory=dict)
    commit: str | None = None  # This is distrl's own commit.
    code: dict[str, str] = field(default_factory=dict)  # The SHA-256 of each of the user's modules.
    earlier_code: list[str] = field(default_factory=list)  # A digest of each version that it trained with.
    origin: dict[str, Any] | None = None  # With `init_from`: which network, and what was taken of it.
    eager_because: str | None = None  # Why a GPU run trains without CUDA graphs.
    uncompiled_because: str | None = None  # Why a run with compile=true trains without compiled code.
    unrepeatable: list[str] = field(default_factory=list)  # These operations had no repeatable GPU kernel.
    hardware: dict[str, str] = field(default_factory=dict)
    config: dict[str, Any] | None = None  # The settings that made the results. Format 3 added it.
