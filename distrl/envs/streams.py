"""Endless streams of episodes from several environments: scores, lost lives and exact resumption."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from distrl.configs.schema import EnvConfig
from distrl.envs.emulators import Emulators, Outcome, true_rewards
from distrl.system.seeding import derive_seed


class Timestep(NamedTuple):
    """This is what each environment shows after a step. Every field is [E, ...]."""

    frame: np.ndarray
    reward: np.ndarray  # It is unclipped, and was earned by the previous action.
    continues: np.ndarray  # It is false at a termination or a lost life, and true at a truncation.
    first: np.ndarray  # This is an episode's first frame.
    last: np.ndarray  # This is an episode's last frame, whose action is ignored.
    score: np.ndarray  # It is the episode's unclipped return so far, over all of its lives.
    rolled_over: np.ndarray  # The game's own counter has just wrapped round, which `reward` makes good.


class EpisodeStreams:
    """Steps the environments, and logs seeds and actions: their state cannot be saved, but can be replayed.

    To bound that log, each environment is reseeded at its first episode end after `reseed_every_frames`.
    That cuts no episode short, and does not depend on when the run is saved. Where the emulators forget
    finished episodes, a reset stands for each of those, and only the episode in progress is replayed.
    """

    timestep: Timestep
    _actions: list[list[int]]  # It has a row for each step, back to the oldest seed.
    _seeded_at: np.ndarray  # [E]; the row of `_actions` that follows each environment's seed.
    _episodes: np.ndarray  # [E]; how many episodes each has finished since then.
    _steps_into_episode: np.ndarray  # [E]

    def __init__(self, emulators: Emulators, config: EnvConfig, seed: int) -> None:
        self.emulators = emulators
        self.resumed_exactly = True
        self.progress: Callable[[range], Iterable[int]] = iter  # It may show how far a replay has got.
        self._config = config
        self._seed = seed
        self._reseeds = np.zeros(emulators.count, np.int64)
        self._start_all()

    def send(self, actions: np.ndarray) -> None:
        """Starts a step, which Atari's emulators play until `receive` is called."""
        self._actions.append(actions.tolist())
        self.emulators.send(self._actions[-1])

    def receive(self) -> Timestep:
        if self._take(self.emulators.receive()):
            self._reseed_those_due()
        return self.timestep

    def step(self, actions: np.ndarray) -> Timestep:
        self.send(actions)
        return self.receive()

    def state_dict(self) -> dict[str, Any]:
        return {
            "reseeds": self._reseeds.tolist(),
            "steps_since_seed": (len(self._actions) - self._seeded_at).tolist(),
            "episodes": self._episodes.tolist(),
            "steps_into_episode": self._steps_into_episode.tolist(),
            "actions": np.array(self._actions, "<i4").tobytes().hex(),
            "checksum": self._checksum(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        actions = np.frombuffer(bytes.fromhex(state["actions"]), "<i4").reshape(-1, self.emulators.count)
        self._reseeds, episodes = np.array(state["reseeds"]), np.array(state["episodes"])
        self._actions = actions.tolist()
        self._seeded_at = len(actions) - np.array(state["steps_since_seed"])
        starts = [(self._seeded_at, 0 * episodes)]
        if episodes.any() and self.emulators.forgets_episodes():
            starts.insert(0, (len(actions) - np.array(state["steps_into_episode"]), episodes))
        self.resumed_exactly = any(self._replayed(*start) == state["checksum"] for start in starts)
        if not self.resumed_exactly:
            # Another version of the environment played differently. New episodes keep the two apart.
            self._reseeds += 1
            self._start_all()

    def _replayed(self, first_rows: np.ndarray, resets: np.ndarray) -> int:
        """Each environment is seeded, is reset that often, and plays from its row. Returns the checksum."""
        for row in self.progress(range(first_rows.min(), len(self._actions) + 1)):
            if (first_rows == row).any():
                self._restart(first_rows == row, resets)
            if row < len(self._actions):
                self.emulators.send(self._actions[row])
                self._take(self.emulators.receive())
        return self._checksum()

    def _start_all(self) -> None:
        count, space = self.emulators.count, self.emulators.frame_space
        self._actions = []
        self._seeded_at, self._episodes, self._steps_into_episode = np.zeros((3, count), np.int64)
        self._lives = np.zeros(count, np.int32)
        self.timestep = _first_timestep(np.zeros((count, *space.shape), space.dtype))
        self._restart(np.ones(count, bool))

    def _restart(self, mask: np.ndarray, resets: np.ndarray | int = 0) -> None:
        seeds = [derive_seed(self._seed, "emulator", *pair) for pair in enumerate(self._reseeds.tolist())]
        frame, lives = self.emulators.reset(mask, seeds)
        self._episodes, self._steps_into_episode[mask] = np.where(mask, resets, self._episodes), 0
        for done in range(self._episodes[mask].max()):
            frame, lives = self.emulators.reset(mask & (self._episodes > done), None)
        self._lives = np.where(mask, lives, self._lives)
        self.timestep = Timestep(*(field.copy() for field in self.timestep))
        for field, fresh in zip(self.timestep, _first_timestep(frame), strict=True):
            field[mask] = fresh[mask]

    def _take(self, outcome: Outcome) -> bool:
        """Makes the next timestep, and returns whether any environment began a new episode."""
        frame, reward, terminated, truncated, lives = outcome
        first, (reward, rolled_over) = self.timestep.last, true_rewards(self.emulators, reward.astype(float))
        score = self.timestep.score + reward
        life_lost = lives < self._lives
        self._steps_into_episode += 1
        if any_first := bool(np.count_nonzero(first)):  # It is rare, so most steps are spared this work.
            reward[first] = score[first] = life_lost[first] = self._steps_into_episode[first] = 0
            self._episodes += first
        ends = terminated | life_lost if self._config.life_loss_ends_return else terminated
        self._lives = lives
        self.timestep = Timestep(frame, reward, ~ends, first, terminated | truncated, score, rolled_over)
        return any_first

    def _reseed_those_due(self) -> None:
        frames_since_seed = (len(self._actions) - self._seeded_at) * self._config.frame_skip
        due = self.timestep.first & (frames_since_seed >= self._config.reseed_every_frames)
        if due.any():
            self._reseeds += due
            self._seeded_at[due] = len(self._actions)
            del self._actions[: self._seeded_at.min()]
            self._seeded_at -= self._seeded_at.min()
            self._restart(due)

    def _checksum(self) -> int:
        return zlib.crc32(b"".join(field.tobytes() for field in self.timestep[:-1]))  # Format 1 did so.


def _first_timestep(frame: np.ndarray) -> Timestep:
    yes, zeros = np.ones(len(frame), bool), np.zeros(len(frame))
    return Timestep(frame, reward=zeros, continues=yes, first=yes, last=~yes, score=zeros, rolled_over=~yes)
