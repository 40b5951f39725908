"""The one model of time. A frame costs core-seconds and GPU-seconds, and a sweep waits for the scarcest."""

import math
from typing import NamedTuple

import gymnasium

from distrl.configs.schema import Config
from distrl.training.blocks import block_size

FRAMES_AN_EPISODE = 10_000  # An evaluation episode is assumed to be this long, as nobody knows beforehand.
_THREAD_POWER = 0.75  # Every round waits for its slowest emulator: 8 threads play 4.7 times as fast as one.


class Costs(NamedTuple):
    """Holds the seconds that each part of a job takes for one frame."""

    emulators: float  # Their threads share this out.
    playing: float  # The job's own thread acts and stores.
    evaluating: float  # The job's own thread acts in an evaluation.
    learning: float  # The device makes gradient steps, with no other job beside it.
    solver: float  # SciPy's workers share this out.
    crowding: float = 1  # Under MPS, each further job on a card adds this share of `learning` to every job's.
    start: float = 10  # This allowance is paid once, and not for each frame.


class Demand(NamedTuple):
    """Holds the hours that a job needs."""

    cores: float
    gpu: float
    alone: float  # It takes this long if nothing else wants the cores or the card.
    solver: float  # This part of `cores` is SciPy's.


def demand(config: Config, costs: Costs, done: int, end: int, on_card: int, has_mps: bool) -> Demand:
    """Returns what it takes to go from `done` frames to `end`, as one of `on_card` such jobs on a GPU."""
    if done >= end:
        return Demand(0, 0, 0, 0)
    played, evaluated = end - done, _evaluation_frames(config, done, end)
    learnt = max(end - max(done, config.schedule.start_frames), 0)
    own_thread = played * costs.playing + evaluated * costs.evaluating
    learning, solver, workers = learnt * costs.learning, learnt * costs.solver, int(config.imputation.workers)

    def emulating(environments: int) -> float:
        return costs.emulators / min(int(config.env.threads), environments) ** _THREAD_POWER

    playing = played * (costs.playing + emulating(config.num_envs)) + (0 if workers else solver)
    evaluating = evaluated * (costs.evaluating + emulating(config.eval.num_envs))
    if config.device == "cpu":
        training, gpu = playing + learning, 0.0
        own_thread = (own_thread + learning) * int(config.threads)
    else:
        training = max(playing, learning)
        gpu = learning * (1 + (on_card - 1) * (costs.crowding if has_mps else 1)) / on_card
    alone = costs.start + max(training, solver / workers if workers else 0) + evaluating
    cores = costs.start + (played + evaluated) * costs.emulators + own_thread + solver
    return Demand(*(seconds / 3600 for seconds in (cores, gpu, alone, solver)))


def updates_a_frame(config: Config) -> float:
    return config.schedule.updates_in_a_row / config.schedule.update_every_frames


def solved_rows_a_frame(config: Config) -> float:
    return block_size(config, config.schedule.updates_in_a_row) / config.schedule.update_every_frames


def _evaluation_frames(config: Config, done: int, end: int) -> int:
    period, spec = config.eval.every_frames, gymnasium.registry.get(config.game)
    time_limit = (spec and spec.max_episode_steps) or FRAMES_AN_EPISODE
    episode = min(config.env.max_game_frames, time_limit, FRAMES_AN_EPISODE)
    each = config.eval.episodes * episode if config.eval.episodes else config.eval.frames
    return (math.ceil(end / period) - done // period) * each
