"""Endless games on several emulators: their scores, their lost lives, and exact resumption."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from distrl.configs.schema import EnvConfig
from distrl.envs.emulators import Emulators
from distrl.seeding import derive_seed

# In Asterix, Defender and Video Pinball the score wraps at a million, which arrives as a huge penalty.
_ROLLOVER_REWARD = -900_000


class Timestep(NamedTuple):
    """What each emulator shows now. Every field is [E, ...]."""

    frame: np.ndarray
    reward: np.ndarray  # Raw, earned by the action before.
    continues: np.ndarray  # False at a termination or a lost life; a game that was cut short continues.
    first: np.ndarray  # A game's first frame.
    last: np.ndarray  # A game's last frame, whose action is ignored.
    score: np.ndarray  # Raw, over all of the game's lives so far.

    @property
    def rolled_over(self) -> np.ndarray:
        return self.reward < _ROLLOVER_REWARD


class Games:
    """An emulator's state cannot be saved exactly, but a seed and the actions since reproduce it.

    To bound that log, each emulator is reseeded at its first game end after `reseed_every_frames`.
    That cuts no game, and does not depend on when the run is saved.
    """

    timestep: Timestep
    _actions: list[list[int]]  # A row a step, back to the oldest seed.

    def __init__(self, emulators: Emulators, config: EnvConfig, seed: int) -> None:
        self.emulators = emulators
        self.resumed_exactly = True
        self._config = config
        self._seed = seed
        self._reseeds = np.zeros(emulators.count, np.int64)
        self._start_all()

    def step(self, actions: np.ndarray) -> Timestep:
        self._play(actions)
        self._actions.append(actions.tolist())
        self._steps_since_seed += 1
        due = self._steps_since_seed * self._config.frame_skip >= self._config.reseed_every_frames
        reseeding = due & self.timestep.first
        if reseeding.any():
            self._reseeds += reseeding
            self._steps_since_seed[reseeding] = 0
            del self._actions[: len(self._actions) - self._steps_since_seed.max()]
            self._restart(reseeding)
        return self.timestep

    def state_dict(self) -> dict[str, Any]:
        return {
            "reseeds": self._reseeds.tolist(),
            "steps_since_seed": self._steps_since_seed.tolist(),
            "actions": np.array(self._actions, "<i4").tobytes().hex(),
            "checksum": self._checksum(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        actions = np.frombuffer(bytes.fromhex(state["actions"]), "<i4").reshape(-1, self.emulators.count)
        self._reseeds = np.array(state["reseeds"])
        self._steps_since_seed = np.array(state["steps_since_seed"])
        self._actions = actions.tolist()
        seeded_at = len(actions) - self._steps_since_seed
        for step in range(len(actions) + 1):
            if (seeded_at == step).any():
                self._restart(seeded_at == step)
            if step < len(actions):
                self._play(actions[step].astype(np.int64))
        self.resumed_exactly = self._checksum() == state["checksum"]
        if not self.resumed_exactly:
            # Another emulator version has played other games. New ones keep the two apart in the replay.
            self._reseeds += 1
            self._start_all()

    def _start_all(self) -> None:
        count, space = self.emulators.count, self.emulators.frame_space
        self._actions = []
        self._steps_since_seed = np.zeros(count, np.int64)
        self._lives = np.zeros(count, np.int32)
        self.timestep = _first_timestep(np.zeros((count, *space.shape), space.dtype))
        self._restart(np.ones(count, bool))

    def _restart(self, mask: np.ndarray) -> None:
        seeds = [derive_seed(self._seed, "emulator", *pair) for pair in enumerate(self._reseeds.tolist())]
        frame, lives = self.emulators.reset(mask, seeds)
        self._lives = np.where(mask, lives, self._lives)
        self.timestep = Timestep(*(field.copy() for field in self.timestep))
        for field, fresh in zip(self.timestep, _first_timestep(frame), strict=True):
            field[mask] = fresh[mask]

    def _play(self, actions: np.ndarray) -> None:
        frame, reward, terminated, truncated, lives = self.emulators.step(actions)
        first = self.timestep.last
        reward = np.where(first, 0.0, reward)
        life_lost = (lives < self._lives) & ~first & self._config.life_loss_ends_return
        score = np.where(first, 0.0, self.timestep.score + reward)
        self._lives = lives
        self.timestep = Timestep(
            frame, reward, ~(terminated | life_lost), first, terminated | truncated, score
        )

    def _checksum(self) -> int:
        return zlib.crc32(b"".join(field.tobytes() for field in self.timestep))


def _first_timestep(frame: np.ndarray) -> Timestep:
    yes, zeros = np.ones(len(frame), bool), np.zeros(len(frame))
    return Timestep(frame, reward=zeros, continues=yes, first=yes, last=~yes, score=zeros)
