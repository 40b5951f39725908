"""How games were played and scored, as the settings that depart from the papers' protocol."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from distrl.scores.wording import frame_count, listing, setting

PAPER_MEANING = (
    "no sticky actions, up to 30 no-op starts, episodes cut at 108,000 frames, "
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
_PAPER_EVALUATION: dict[str, Any] = {
    "eval.every_frames": 1_000_000,
    "eval.frames": 500_000,
    "eval.episodes": None,
}

# The protocols that have a name, by their departures.
PRESETS: dict[str, dict[str, Any]] = {
    "sticky": {"env.sticky_actions": 0.25, "env.max_noops": 0, "env.life_loss_ends_return": False},
    "atari100k": {"eval.every_frames": 400_000, "eval.episodes": 100},
    "paper": {},
}

# The papers evaluate each agent with an ε of its own, so agents that keep theirs share one protocol.
_USUAL_EPSILON = 0.001
_OTHER_EPSILONS = {"dqn": 0.05, "double_dqn": 0.01, "rainbow": 0, "btr": 0.01}
_RECIPES_WITHOUT_EPSILON = ("quick", "control", "minatar")

_WRITTEN = re.compile(r"(paper|sticky|atari ?100k|Gymnasium)(?:(?: except | with )(.*))?", re.I)
_JSON_VALUE = re.compile(r"true|false|null|(0|[1-9][0-9]{0,17})(\.[0-9]+)?")

# These are settings in the words of someone who does not know the config's keys. Each follows "had".
_IN_WORDS = {
    "env.sticky_actions=0": "no sticky actions",
    "env.sticky_actions": "sticky actions at {}",
    "env.max_noops=0": "no no-op starts",
    "env.max_noops": "up to {} no-ops at the start",
    "env.life_loss_ends_return=false": "no life-loss signal",
    "env.life_loss_ends_return": "a life-loss signal",
    "env.max_game_frames": "episodes cut at {} frames",
    "eval.every_frames": "an evaluation every {} frames",
    "eval.frames": "{}-frame evaluations",
    "eval.episodes": "{}-episode evaluations",
    "eval.epsilon": "an evaluation ε of {}",
    "num_envs=1": "one copy of each game to train on",
    "num_envs": "{} copies of each game to train on",
    "returns": "scores from {} episodes",
}


@dataclass(frozen=True)
class GameProtocol:
    base: str = "paper"  # Or "Gymnasium", or whatever a user's file calls its protocol.
    departures: frozenset[tuple[str, Any]] = frozenset()
    preset: str = field(default="", compare=False)

    @classmethod
    def of_run(cls, settings: Mapping[str, Any], is_atari: bool) -> "GameProtocol":
        """`settings` are flat config keys."""
        if not is_atari:
            return cls("Gymnasium", frozenset((k, settings[k]) for k in _PAPER_EVALUATION if settings.get(k)))
        paper = _PAPER_EMULATOR | _PAPER_EVALUATION
        departures = {key: settings[key] for key, value in paper.items() if settings.get(key, value) != value}
        recipe = None if settings.get("recipe") in _RECIPES_WITHOUT_EPSILON else settings.get("recipe")
        own = _OTHER_EPSILONS.get(recipe or settings["agent.name"], _USUAL_EPSILON)
        epsilon = settings.get("eval.epsilon", own)
        if epsilon != own and not (departures and epsilon == _USUAL_EPSILON):  # Other protocols have one ε.
            departures["eval.epsilon"] = epsilon
        if PRESETS["atari100k"].items() <= departures.items() and settings.get("num_envs", 1) != 1:
            departures["num_envs"] = settings["num_envs"]  # That can matter in so short a run.
        return cls("paper", frozenset(departures.items()), str(settings.get("preset")))

    @classmethod
    def from_cell(cls, text: str) -> "GameProtocol":
        """It reads a file's `protocol` column, where `--format csv` or a person wrote it."""
        if not (match := _WRITTEN.fullmatch(text)):
            return cls(text)
        name, pairs = match[1].lower().replace(" ", ""), re.findall(r"([^,= ]+)=([^,]*)", match[2] or "")
        stated = {key: json.loads(value) if _JSON_VALUE.fullmatch(value) else value for key, value in pairs}
        departures = frozenset((PRESETS.get(name, {}) | stated).items())
        return cls("paper" if name in PRESETS else "Gymnasium", departures)

    def __str__(self) -> str:
        name, rest = self._named()
        settings = ", ".join(sorted(setting(*departure) for departure in rest))
        return f"{name} {'except' if self.base == 'paper' else 'with'} {settings}" if settings else name

    @property
    def eval_every_frames(self) -> int:
        return dict(self.departures).get("eval.every_frames", _PAPER_EVALUATION["eval.every_frames"])

    @property
    def emulator(self) -> set[tuple[str, Any]]:
        return {departure for departure in self.departures if departure[0] in _PAPER_EMULATOR}

    def apart_from(self, others: Collection["GameProtocol"]) -> str:
        """It words its own side of each difference from any of the others."""
        theirs = [other._aspects() for other in others]
        own = self._aspects().items()
        return listing(words for key, words in own if any(each.get(key, words) != words for each in theirs))

    def _aspects(self) -> dict[str, str]:
        """It has every setting in words, those that it shares with the papers too."""
        settings = {"returns": "evaluation", "eval.epsilon": "its agent's own"} | _PAPER_EVALUATION
        settings |= {"num_envs": 1} if self._named()[0] == "Atari 100k" else {}
        settings = (_PAPER_EMULATOR | settings if self.base == "paper" else {}) | dict(self.departures)
        words = {key: _in_words(key, value) for key, value in settings.items()}
        if (episodes := words.pop("eval.episodes", "")) and settings["eval.episodes"]:
            words["eval.frames"] = episodes  # Either is an evaluation's length.
        return {"base": f"the {self.base} protocol"} | words

    def suits(self, other: "GameProtocol") -> bool:
        """Whether the two are one protocol, or one preset's games evaluated in two ways."""
        is_alike = (self.base, self.preset, self.emulator) == (other.base, other.preset, other.emulator)
        return self == other or is_alike

    def _named(self) -> tuple[str, frozenset[tuple[str, Any]]]:
        """It returns the nearest protocol that has a name, and the departures from that."""
        if self.base != "paper":
            return self.base, self.departures
        name = next(name for name, settings in PRESETS.items() if settings.items() <= self.departures)
        return name.replace("atari", "Atari "), self.departures.difference(PRESETS[name].items())


def _in_words(key: str, value: Any) -> str:
    words = _IN_WORDS.get(setting(key, value)) or _IN_WORDS.get(key)
    return words.format(frame_count(value) if type(value) is int else value) if words else setting(key, value)
