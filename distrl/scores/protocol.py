"""How games were played and scored, as the settings that depart from the papers' protocol."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from distrl.scores.wording import frame_count, setting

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
    "env.mode": None,
    "env.difficulty": None,
}
_PAPER_EVALUATION = {"eval.every_frames": 1_000_000, "eval.frames": 500_000, "eval.episodes": None}

# The papers evaluate each agent with an ε of its own, so agents that keep theirs share one protocol.
_USUAL_EPSILON = 0.001
_OTHER_EPSILONS = {"dqn": 0.05, "double_dqn": 0.01, "rainbow": 0, "btr": 0.01}

# What the random and human scores depend on.
_BASELINE_KEYS = {"env.sticky_actions", "env.max_noops", "env.max_game_frames", "env.mode", "env.difficulty"}

_WRITTEN = re.compile(r"(?P<base>paper|Gymnasium)(?: except | with )(?P<settings>.*)")

Setting = tuple[str, Any]


@dataclass(frozen=True)
class GameProtocol:
    base: str = "paper"  # Or "Gymnasium", or whatever a user's file calls its protocol.
    departures: tuple[Setting, ...] = ()
    preset: str = field(default="", compare=False)

    @classmethod
    def of_run(cls, settings: Mapping[str, Any], is_atari: bool) -> "GameProtocol":
        """`settings` are flat config keys."""
        if not is_atari:
            return cls(
                "Gymnasium", tuple((key, settings[key]) for key in _PAPER_EVALUATION if settings.get(key))
            )
        paper = _PAPER_EMULATOR | _PAPER_EVALUATION
        departures = [
            (key, settings[key]) for key, value in paper.items() if settings.get(key, value) != value
        ]
        own = _OTHER_EPSILONS.get(settings.get("recipe") or settings["agent.name"], _USUAL_EPSILON)
        epsilon = settings.get("eval.epsilon", own)
        # Other protocols have one ε for every agent.
        if epsilon != own and not (departures and epsilon == _USUAL_EPSILON):
            departures.append(("eval.epsilon", epsilon))
        return cls("paper", tuple(departures), str(settings.get("preset")))

    @classmethod
    def from_cell(cls, text: str) -> "GameProtocol":
        """From a file's `protocol` column, where `--format csv` or a person wrote it."""
        if not (match := _WRITTEN.fullmatch(text)):
            return cls(text)
        pairs = (item.partition("=") for item in match["settings"].split(", "))
        return cls(match["base"], tuple((key, _typed(value)) for key, _, value in pairs))

    def __str__(self) -> str:
        settings = ", ".join(setting(*departure) for departure in self.departures)
        return (
            f"{self.base} {'except' if self.base == 'paper' else 'with'} {settings}"
            if settings
            else self.base
        )

    @property
    def departs_from_baselines(self) -> bool:
        return any(key in _BASELINE_KEYS for key, _ in self.departures)

    def suits(self, other: "GameProtocol") -> bool:
        """Whether the two are one protocol, or one preset's games evaluated in two ways."""
        return self == other or (self.preset == other.preset and self._emulator == other._emulator)

    @property
    def _emulator(self) -> tuple[str, list[Setting]]:
        return self.base, [departure for departure in self.departures if departure[0] in _PAPER_EMULATOR]


def in_words(key: str, value: Any) -> str:
    """A departure, for someone who does not know the config's keys."""
    match key, value:
        case "env.sticky_actions", 0.25:
            return "sticky actions"
        case "env.max_noops", 0:
            return "no no-op starts"
        case "env.life_loss_ends_return", False:
            return "no life-loss signal"
        case "env.max_game_frames", int():
            return f"games cut at {frame_count(value)} frames"
        case "eval.every_frames", int():
            return f"evaluation every {frame_count(value)} frames"
        case "eval.frames", int():
            return f"{frame_count(value)}-frame evaluations"
        case "eval.episodes", int():
            return f"{value}-game evaluations"
        case "eval.epsilon", _:
            return f"evaluation at ε {value}"
        case "returns", _:
            return f"{value} returns"
    return setting(key, value)


def _typed(text: str) -> Any:
    return (
        json.loads(text) if re.fullmatch(r"true|false|null|(0|[1-9][0-9]{0,17})(\.[0-9]+)?", text) else text
    )
