"""The timer of the doctor and of dry runs: frames a second on this machine, once learning has started."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import numpy as np
import torch

from distrl.build import build_agent
from distrl.configs.schema import Config
from distrl.envs import Emulators, make_emulators
from distrl.hardware.graphs import WARM_UP_CALLS, has_graphs
from distrl.hardware.settings import applied
from distrl.imputation.pool import SolverPool
from distrl.machine import usable_cores
from distrl.playing.evaluation import Evaluator
from distrl.training.trainer import Trainer
from distrl.training.trials import made_up

REPLAY_CAPACITY = 20_000

_START_SECONDS = 300  # Runs that share a device wait this long for each other to be ready.


def training(config: Config, seconds: float, ready: Callable[[], object] = lambda: None) -> float:
    with _trainer(config) as trainer:
        learning, frames = trainer.config.schedule, config.frames_per_round
        updates_a_round = learning.updates_in_a_row * frames / learning.update_every_frames
        block = trainer.learner.blocks.updates
        if not has_graphs(config.device):
            # Playing and learning take turns here, so each is timed alone: BBF's whole round is 16 updates.
            ready()
            playing = _seconds_each(trainer.step, seconds / 5)
            update = _seconds_each(_repeated(trainer.learner.update, block), seconds) / block
            return frames / (playing + updates_a_round * update)
        trainer.config.learning.start_frames = trainer.frames
        while trainer.learner.gradient_steps <= (WARM_UP_CALLS + 1) * block:
            trainer.step()
        ready()
        rounds = max(round(block / updates_a_round), 1)
        return rounds * frames / _seconds_each(_repeated(trainer.step, rounds), seconds)


def evaluation(config: Config, seconds: float) -> float:
    with _trainer(config) as trainer:
        endless = replace(config, eval=replace(config.eval, episodes=None, frames=2**62))
        steps = Evaluator(endless, trainer.action_values).play(seed=0)
        _repeated(steps.__next__, WARM_UP_CALLS + 1)()
        return config.eval.num_envs * config.env.frame_skip / _seconds_each(steps.__next__, seconds)


def environments_alone(config: Config, seconds: float) -> float:
    """Returns the frames a second that the environments play on one thread, with no agent."""
    emulators = _running_emulators(replace(config, env=replace(config.env, threads=1)))
    noops = np.zeros(emulators.count, np.int64)
    return config.frames_per_round / _seconds_each(lambda: emulators.step(noops), seconds)


def solver_rows(config: Config, workers: int, seconds: float) -> float:
    """Returns the rows a second that SciPy solves, on statistics as spread out as a trained network's."""
    agent = build_agent(config)
    assert agent.solver is not None
    count = max(320, workers) if workers else 32  # Workers are sent a whole block's rows.
    rows = np.sort(np.random.default_rng(0).normal(size=(count, agent.num_statistics)))
    with closing(SolverPool(agent.solver, workers)) as pool:

        def solve() -> None:
            pool.submit(rows)
            pool.collect()

        solve()
        return len(rows) / _seconds_each(solve, seconds)


def together(config: Config, runs: int, seconds: float) -> float:
    """Returns the total speed of several runs, each in its own process with its share of the cores."""
    cores, context = max(usable_cores() // runs, 1), multiprocessing.get_context("spawn")
    env = replace(config.env, threads=min(int(config.env.threads), cores))
    config = replace(config, threads=min(int(config.threads), cores), env=env)
    with ProcessPoolExecutor(runs, context, _keep_barrier, (context.Barrier(runs),)) as pool:
        return sum(pool.map(_train_with_others, [config] * runs, [seconds] * runs))


def mps_is_on() -> bool:
    """Tells if NVIDIA's Multi-Process Service runs. Without it, processes on one GPU take turns."""
    return Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control").exists()


@contextmanager
def _trainer(config: Config) -> Iterator[Trainer]:
    """Yields a trainer at its final ε, with enough in its replay buffer to learn, which only acts so far."""
    config = replace(
        config,
        learning=replace(config.learning, start_frames=2**62),
        replay=replace(config.replay, capacity=REPLAY_CAPACITY),
        exploration=replace(config.exploration, initial_epsilon=config.exploration.final_epsilon),
    )
    with applied(config), closing(Trainer(config, _running_emulators(config))) as trainer:
        made_up.fill(trainer)
        yield trainer


class _Running:
    """Keeps environments running from one timing to the next, as starting them outlasts most timings."""

    def __init__(self, emulators: Emulators) -> None:
        self.count, self.frame_space, self.step = emulators.count, emulators.frame_space, emulators.step
        self.num_actions, self.action_names = emulators.num_actions, emulators.action_names
        emulators.reset(np.ones(self.count, bool), list(range(self.count)))

    def reset(self, mask: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
        outcome = self.step(np.zeros(self.count, np.int64))
        return outcome.frame, outcome.lives


_last_emulators: dict[str, _Running] = {}


def _running_emulators(config: Config) -> Emulators:
    if (key := repr((config.game, config.num_envs, config.env))) not in _last_emulators:
        _last_emulators.clear()
        _last_emulators[key] = _Running(make_emulators(config, config.num_envs))
    return _last_emulators[key]


def _repeated(function: Callable[[], object], times: int) -> Callable[[], object]:
    return lambda: [function() for _ in range(times)]


def _seconds_each(function: Callable[[], object], seconds: float) -> float:
    """Times one call. The first pays for choosing kernels, and counts only if it alone takes `seconds`."""
    started = _now()
    function()
    if (first := _now() - started) >= seconds:
        return first
    started, calls = _now(), 0
    while not calls or time.perf_counter() - started < seconds:
        function()
        calls += 1
    return (_now() - started) / calls


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


_barriers: list[Barrier] = []  # A barrier can reach a process only as it starts.


def _keep_barrier(barrier: Barrier) -> None:
    _barriers.append(barrier)


def _train_with_others(config: Config, seconds: float) -> float:
    try:
        training(config, 0)  # A new process's first update imports much of PyTorch.
        return training(config, seconds, lambda: _barriers[0].wait(_START_SECONDS))
    except BaseException:
        _barriers[0].abort()  # Otherwise the other runs would wait for this one.
        raise
