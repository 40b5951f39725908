"""Measuring a job's costs on this machine.

Work on the CPU is timed in CPU time, so that other programs on the machine hardly change the result.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import torch

from distrl.configs.schema import Config
from distrl.envs import make_emulators
from distrl.policy.evaluation import Evaluator
from distrl.runs.trials import made_up
from distrl.runs.trials.memory import check_fits_here
from distrl.sweeps.costs.model import Costs, solved_rows_a_frame, updates_a_frame
from distrl.training.auto import resolve_auto
from distrl.training.build import build_agent
from distrl.training.graphs import WARM_UP_CALLS, has_graphs
from distrl.training.torch_settings import applied
from distrl.training.trainer import Trainer

_REPLAY_CAPACITY = 20_000
_SOLVED_ROWS = 32

Clock = Callable[[], float]


def measure(config: Config, seconds: float, games: Sequence[str] = ()) -> Costs:
    """Times each part of a job for about `seconds`, at its final ε. Raises if the job does not fit here.

    The emulators' cost is the mean over `games`, or else that of the config's own game.
    """
    config = resolve_auto(config)
    small = replace(
        config,
        learning=replace(config.learning, start_frames=2**62),  # So `step` only plays.
        replay=replace(config.replay, capacity=_REPLAY_CAPACITY),
        exploration=replace(config.exploration, initial_epsilon=config.exploration.final_epsilon),
        imputation=replace(config.imputation, strategy="closed_form", workers=0),
        eval=replace(config.eval, episodes=None, frames=2**62),
    )
    check_fits_here(small)
    if config.compile:
        torch.compiler.reset()  # PyTorch keeps only a few versions of a function.
    games = games or [config.game]
    emulators = fmean(_emulator_frame(replace(config, game=game), seconds / len(games)) for game in games)
    warm_up = WARM_UP_CALLS + 1 if has_graphs(config.device) else 0
    with applied(small), closing(Trainer(small, make_emulators(small, small.num_envs))) as trainer:
        made_up.fill(trainer)
        playing = _seconds_each(trainer.step, seconds, warm_up)
        evaluation = Evaluator(small, trainer.action_values).play(seed=0)
        evaluating = _seconds_each(evaluation.__next__, seconds, warm_up)
        updates = trainer.learner.blocks.updates
        clock = time.thread_time if config.device == "cpu" else _gpu_time
        block = _seconds_each(partial(_learn, trainer, updates), seconds, warm_up, clock)
    return Costs(
        emulators,
        playing / config.frames_per_round,
        evaluating / (config.eval.num_envs * config.env.frame_skip),
        learning=block / updates * updates_a_frame(config),
        solver=_solved_row(config, seconds) * solved_rows_a_frame(config) if config.uses_scipy else 0,
    )


def _learn(trainer: Trainer, updates: int) -> None:
    for _ in range(updates):
        trainer.learner.update()


def _emulator_frame(config: Config, seconds: float) -> float:
    """Times the emulators' own threads. A game that is written in Python runs in the job's, and gives 0."""
    emulators, random = make_emulators(config, 1), np.random.default_rng(0)
    emulators.reset(np.ones(1, bool), [0])

    def step() -> None:
        emulators.step(random.integers(emulators.num_actions, size=1))

    each = _seconds_each(step, seconds, clock=lambda: time.process_time() - time.thread_time())
    return max(each, 0) / config.env.frame_skip


def _solved_row(config: Config, seconds: float) -> float:
    """Times SciPy on statistics that are as spread out as a trained network's."""
    agent = build_agent(config)
    rows = np.sort(np.random.default_rng(0).normal(size=(_SOLVED_ROWS, agent.num_statistics)))
    solver = agent.solver
    return _seconds_each(lambda: solver(rows), seconds) / _SOLVED_ROWS if solver else 0


def _seconds_each(
    function: Callable[[], object], seconds: float, warm_up: int = 0, clock: Clock = time.thread_time
) -> float:
    """Times one call by `clock`. One more call comes first, which pays for choosing kernels."""
    for _ in range(warm_up + 1):
        function()
    started, deadline, calls = clock(), time.perf_counter() + seconds, 0
    while not calls or time.perf_counter() < deadline:
        function()
        calls += 1
    return (clock() - started) / calls


def _gpu_time() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()
