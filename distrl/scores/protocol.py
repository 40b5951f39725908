"""A run's protocol, judged from its settings: "paper", or "paper except" what departs from it."""

from collections.abc import Mapping
from typing import Any

from distrl.scores.wording import setting

PAPER_MEANING = (
    "no sticky actions, up to 30 no-op starts, games cut at 108,000 frames, "
    "and 500k frames of evaluation after every 1M of training"
)

_PAPER_EMULATOR = {
    "env.sticky_actions": 0,
    "env.max_noops": 30,
    "env.max_game_frames": 108_000,
    "env.full_action_space": False,
    "env.life_loss_ends_return": True,
    "env.reward_clip": 1,
    "env.frame_skip": 4,
    "env.frame_stack": 4,
    "env.frame_size": 84,
    "env.max_pool": True,
}
_PAPER_EVALUATION = {"eval.every_frames": 1_000_000, "eval.frames": 500_000, "eval.episodes": None}

# The papers evaluate each agent with an ε of its own, so agents that keep theirs share one protocol.
_USUAL_EPSILON = 0.001
_OTHER_EPSILONS = {"dqn": 0.05, "double_dqn": 0.01, "rainbow": 0}

# What the random and human scores depend on.
_BASELINE_KEYS = ("env.sticky_actions", "env.max_noops", "env.max_game_frames")


def describe_protocol(settings: Mapping[str, Any], atari: bool) -> str:
    """`settings` are flat config keys. Equal protocols get equal descriptions."""
    if not atari:
        evaluation = ", ".join(setting(key, settings[key]) for key in _PAPER_EVALUATION if settings.get(key))
        return f"Gymnasium with {evaluation}"
    epsilon = _OTHER_EPSILONS.get(settings["agent.name"], _USUAL_EPSILON)
    expected = {**_PAPER_EMULATOR, **_PAPER_EVALUATION, "eval.epsilon": epsilon}
    departures = [
        setting(key, settings[key]) for key, value in expected.items() if settings.get(key, value) != value
    ]
    return f"paper except {', '.join(departures)}" if departures else "paper"


def departs_from_baselines(protocol: str) -> bool:
    return any(f"{key}=" in protocol for key in _BASELINE_KEYS)
