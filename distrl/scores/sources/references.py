"""Choosing the shipped scores that a run can be set beside: the same agent, under the same protocol."""

from functools import cache

from distrl.errors import DistrlError
from distrl.games import find_game
from distrl.runs import RunFolder
from distrl.scores.columns import Column, agent_key
from distrl.scores.protocol import GameProtocol, in_words
from distrl.scores.rules import ScoringRule
from distrl.scores.sources.run_folders import scoring_settings
from distrl.scores.sources.shipped import Shipped, shipped_scores
from distrl.scores.wording import frame_count


def find_references(columns: list[Column], rule: ScoringRule) -> dict[Column, Column]:
    """Each of the user's runs' columns -> its reference, if it has one that is not among `columns`."""
    present = {(column.origin, column.agent) for column in columns}
    found = {}
    for column in columns:
        if (
            column.origin.kind == "shipped"
            or not column.has_curves
            or column.recipe
            or column.is_warm_started
        ):
            continue
        for shipped in _suiting(column.agent, column.protocol):
            if (shipped.origin, column.agent) in present:
                break
            reference = _read(shipped.name, column.agent, rule)
            if reference and reference.scores.keys() & column.scores:
                found[column] = reference
                break
    return found


def reference_range(run: RunFolder) -> str | None:
    """ "DQN Zoo at 3M: 19.0 to 33.5", for a run's latest evaluation. None if there is no such reference."""
    try:
        config, frames = run.read_config(), max(result.frames for result in run.read_results())
        settings, game = scoring_settings(config), find_game(config["game"])
        agent, protocol = agent_key(settings["agent.name"]), GameProtocol.of_run(settings, is_atari=True)
    except (DistrlError, OSError, KeyError, TypeError, ValueError, AttributeError):
        return None  # Not evaluated yet, or damaged, which is for the caller to report.
    if not game or settings["recipe"] or settings["init_from"]:
        return None
    shipped = next((each for each in _suiting(agent, protocol) if each.curves), None)
    reference = shipped and _read(shipped.name, agent, ScoringRule())
    if not shipped or not reference or game not in reference.scores:
        return None
    curves = [run.curve for run in reference.runs_by_game[game] if run.curve]
    scores = sorted(score for curve in curves for score in curve.returns[curve.frames == frames])
    if not scores:
        return None
    span = " to ".join(dict.fromkeys([f"{scores[0]:,.1f}", f"{scores[-1]:,.1f}"]))
    theirs = [in_words(*each) for each in shipped.protocol.departures if each not in protocol.departures]
    remark = f" ({', '.join(theirs) or 'evaluated otherwise'})" if protocol != shipped.protocol else ""
    return f"{shipped.title} at {frame_count(frames)}: {span}{remark}"


def _suiting(agent: str, protocol: GameProtocol | None) -> list[Shipped]:
    return [
        shipped
        for shipped in shipped_scores().values()
        if protocol and protocol.suits(shipped.protocol) and agent in map(shipped.agent_under, shipped.agents)
    ]


@cache
def _read(name: str, agent: str, rule: ScoringRule) -> Column | None:
    return next(iter(shipped_scores()[name].read(rule, [agent]).columns), None)
