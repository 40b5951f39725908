"""The reference's range beside a run's latest score, for `status` and the training log."""

from dataclasses import dataclass
from functools import cache

from distrl.configs.games import find_game
from distrl.errors import DistrlError
from distrl.scores.identity import pairing_keys, scoring_settings
from distrl.scores.protocol import GameProtocol
from distrl.scores.references.catalogue import shipped_scores, suiting
from distrl.scores.wording import frame_count, span
from distrl.stored import RunFolder

_read = cache(lambda name: shipped_scores()[name].read())


@dataclass(frozen=True)
class ReferenceRange:
    source: str
    frames: int
    low: float  # The lowest seed's score.
    high: float
    caution: str | None  # How their protocol differs.

    def __str__(self) -> str:
        scores = span([f"{self.low:z,.1f}", f"{self.high:z,.1f}"])
        caution = f" ({self.caution})" if self.caution else ""
        return f"{shipped_scores()[self.source].title} at {frame_count(self.frames)}: {scores}{caution}"


def reference_range(run: RunFolder) -> ReferenceRange | None:
    """It gives what the same agent's shipped runs scored at the frames of this one's latest evaluation."""
    try:
        config = run.read_config()
        settings, game = scoring_settings(config), find_game(config["game"])
        (agent, recipe), protocol = pairing_keys(settings), GameProtocol.of_run(settings, is_atari=True)
        shipped = next((each for each in suiting(agent, protocol) if each.has_evaluations), None)
        if not shipped or not game or recipe or settings["init_from"]:
            return None
        frames = max(result.frames for result in run.read_results())
    except (DistrlError, OSError, KeyError, TypeError, ValueError, AttributeError):
        return None  # Not evaluated yet, or damaged, which is for the caller to report.
    schedule, rows = _read(shipped.name)
    curves = [row[3] for row in rows if row[1] == game and shipped.agent_under(row[0]) == agent]
    if frames not in schedule or not curves:
        return None
    scores = [float(returns.split(",")[schedule.index(frames)]) for returns in curves]
    theirs, ours = shipped.protocol.apart_from([protocol]), protocol.apart_from([shipped.protocol])
    caution = f"it had {theirs}; this run has {ours}" if ours else None
    return ReferenceRange(shipped.name, frames, min(scores), max(scores), caution)
