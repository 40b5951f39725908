"""Small configs, and ways to run and compare runs, that many tests share."""

import functools
import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import torch
import yaml
from gymnasium.spaces import Box
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from distrl.configs.checks import check_config
from distrl.configs.compose import compose
from distrl.envs import make_emulators
from distrl.envs.emulators import Emulators, Outcome
from distrl.runs.model_file import portable
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied
from distrl.training.trainer import Trainer

# Short games, a ring that wraps, several target copies and reseeds: everything a long run does.
CARTPOLE = [
    "game=CartPole-v1",
    "device=cpu",
    "frames=600",
    "num_envs=3",
    "network.torso.widths=[16]",
    "network.hidden=[16]",
    "env.reseed_every_frames=40",
    "replay.capacity=150",
    "replay.n_step=1",
    "learning.batch_size=4",
    "learning.start_frames=60",
    "learning.update_every_frames=4",
    "learning.target_every_frames=120",
    "exploration.decay_frames=300",
    "imputation.workers=0",
    "eval.every_frames=200",
    "eval.episodes=3",
    "checkpoint.every_frames=130",
    "log.every_frames=50",
]
ATARI = [
    "preset=smoke",
    "game=breakout",
    "device=cpu",
    "network.torso.channels=[4,4,4]",
    "network.hidden=[16]",
    "env.max_game_frames=300",
    "env.reseed_every_frames=400",
    "env.sticky_actions=0.25",
    "replay.capacity=150",
    "learning.batch_size=4",
    "imputation.workers=0",
    "eval.episodes=1",
]


class Scripted(Emulators):
    """A game that a test writes as `reset` and `step`."""

    def send(self, actions):
        self.actions = np.array(actions)

    def receive(self):
        return self.step(self.actions)


class Corridor(Scripted):
    """A door shows on the left or the right of a noisy picture. Taking it pays, and missing it costs a life.

    A game has three lives, and is cut after 12 steps.
    """

    num_actions = 2
    time_limit = 12

    def __init__(self, config):
        self.count, self.side = config.num_envs, config.env.frame_size
        self.frame_space = Box(0, 255, (self.side, self.side), np.uint8)
        self.random = np.random.default_rng(0)
        self.time, self.lives, self.over = (np.zeros(self.count, kind) for kind in (int, int, bool))

    def reset(self, mask, seeds):
        self.time[mask], self.lives[mask], self.over[mask] = 0, 3, False
        return self.frames(), self.lives.copy()

    def step(self, actions):
        playing, passed = ~self.over, actions == self.doors
        self.time, self.lives = (self.time + 1) * playing, np.where(playing, self.lives - ~passed, 3)
        self.over = (self.lives == 0) | (self.time == self.time_limit)
        reward = (playing * (3 * passed - 1)).astype(np.float32)
        return Outcome(
            self.frames(), reward, self.lives == 0, self.time == self.time_limit, self.lives.copy()
        )

    def frames(self):
        self.doors = self.random.integers(2, size=self.count)
        frames = self.random.integers(40, size=(self.count, self.side, self.side), dtype=np.uint8)
        for frame, door in zip(frames, self.doors, strict=True):
            np.split(frame, 2, axis=1)[door][:] += 200
        return frames


@contextmanager
def trainer_for(*overrides, emulators=None):
    # Tests share lists of sizes among agents, not all of which use each key.
    config = compose(overrides).config
    check_config(config)
    config = resolve_auto(config)
    if isinstance(emulators, type):
        emulators = emulators(config)
    emulators = emulators or make_emulators(config, config.num_envs)
    with applied(config), closing(Trainer(config, emulators)) as trainer:
        yield trainer


def step_until(trainer, frames):
    while trainer.frames < frames:
        trainer.step()


def held_frames(trainer):
    """The first round that its replay buffer still holds, and the frames from there on."""
    oldest = max(trainer.rounds - trainer.replay.frames.rounds, 0)
    return oldest, trainer.replay.frames.played(oldest, trainer.rounds)


def restore_frames(trainer, held):
    trainer.replay.frames.write(*held)


MISSING = object()


def edited(tree, changes):
    for key, value in changes.items():
        *sections, name = key.split(".")
        section = functools.reduce(lambda node, part: node.setdefault(part, {}), sections, tree)
        section.pop(name) if value is MISSING else section.update({name: value})
    return tree


def edit_stored_config(run_dir, changes):
    """In every copy that the folder has, as someone who meant it would."""
    file = run_dir / "config.yaml"
    file.write_text(yaml.safe_dump(edited(yaml.safe_load(file.read_text()), changes)))
    for file in (run_dir / "run.json", run_dir / "checkpoint/manifest.json"):
        stored = json.loads(file.read_text())
        if stored.get("config"):
            edited(stored["config"], changes)
            file.write_text(json.dumps(stored))


def start_command(*arguments, **options):
    command = [sys.executable, "-m", "distrl", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def network_of(trainer):
    return portable(trainer.weights.state_dict()["online"])


def weights_of(run_dir):
    return torch.load(run_dir / "model.pt", weights_only=True)


def tensorboard_rows(run_dir):
    """(step, tag, value) in the order written, without the timings."""
    return [
        (event.step, value.tag, value.simple_value)
        for file in sorted((run_dir / "tensorboard").iterdir())
        for event in LegacyEventFileLoader(str(file)).Load()
        for value in event.summary.value
        if not value.tag.startswith("speed/")
    ]


def assert_same_run(first, second):
    assert same_tensors(weights_of(first), weights_of(second))
    assert (first / "results.csv").read_text() == (second / "results.csv").read_text()
    assert tensorboard_rows(first) == tensorboard_rows(second)
