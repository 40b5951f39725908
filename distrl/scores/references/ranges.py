"""The reference's range beside a run's latest score, for `status` and the training log."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from distrl.errors import DistrlError
from distrl.games import find_game
from distrl.runs import RunFolder
from distrl.scores.identity import agent_key, scoring_settings
from distrl.scores.protocol import GameProtocol, in_words
from distrl.scores.references.catalogue import packed_runs, shipped_scores, suiting
from distrl.scores.wording import frame_count


@dataclass(frozen=True)
class ReferenceRange:
    source: str
    frames: int
    low: float  # The lowest seed's score.
    high: float
    caution: str | None  # How their protocol differs.

    def __str__(self) -> str:
        span = " to ".join(dict.fromkeys([f"{self.low:,.1f}", f"{self.high:,.1f}"]))
        caution = f" ({self.caution})" if self.caution else ""
        return f"{shipped_scores()[self.source].title} at {frame_count(self.frames)}: {span}{caution}"


def reference_range(run: RunFolder) -> ReferenceRange | None:
    """What the same agent's shipped runs scored at the frames of this one's latest evaluation."""
    try:
        config = run.read_config()
        settings, game = scoring_settings(config), find_game(config["game"])
        agent, protocol = agent_key(settings["agent.name"]), GameProtocol.of_run(settings, is_atari=True)
        shipped = next((each for each in suiting(agent, protocol) if each.curves), None)
        if not shipped or not game or settings["recipe"] or settings["init_from"]:
            return None
        frames = max(result.frames for result in run.read_results())
    except (DistrlError, OSError, KeyError, TypeError, ValueError, AttributeError):
        return None  # Not evaluated yet, or damaged, which is for the caller to report.
    schedule, curves = _curves(shipped.name, agent)
    if frames not in schedule or game not in curves:
        return None
    scores = [float(returns.split(",")[schedule.index(frames)]) for returns in curves[game]]
    theirs = [in_words(*each) for each in shipped.protocol.departures if each not in protocol.departures]
    caution = None if protocol == shipped.protocol else ", ".join(theirs) or "evaluated otherwise"
    return ReferenceRange(shipped.name, frames, min(scores), max(scores), caution)


@cache
def _curves(name: str, agent: str) -> tuple[list[int], dict[str, list[str]]]:
    (schedule, runs), by_game = packed_runs(name), defaultdict(list)
    for heading, game, _, returns in runs:
        if shipped_scores()[name].agent_under(heading) == agent:
            by_game[game].append(returns)
    return schedule, by_game
