"""Measures every speed that the docs give, on this machine's GPU or CPU, and prints tables in Markdown.

    python scripts/speed.py --only training run --agents er_dqn pqn --set game=breakout num_envs=32

Each agent has its paper's sizes. `peers` needs `pip install -e ".[peers]"`, and runs only if it is named.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from measuring import now, print_table, rate, spread

from distrl.configs.compose import compose
from distrl.configs.schema import Config
from distrl.envs import make_emulators
from distrl.networks.weights import Weights
from distrl.policy.evaluation import Evaluator
from distrl.runs.checkpoint import Checkpoint
from distrl.stored import Manifest, RunFolder
from distrl.sweeps.costs import timer
from distrl.sweeps.costs.model import solved_rows_a_frame, updates_a_frame
from distrl.system.limits import usable_cores
from distrl.system.provenance import describe_hardware
from distrl.training import graphs
from distrl.training.auto import resolve_auto
from distrl.training.optimizers import Optimizer
from distrl.training.torch_settings import applied
from distrl.training.trainer import Trainer

AGENTS = {
    "dqn": ["agent=dqn"],
    "c51": ["agent=c51"],
    "qr_dqn_1": ["agent=qr_dqn_1"],
    "er_dqn": ["agent=er_dqn", "imputation=closed_form"],
    "er_dqn_scipy": ["agent=er_dqn", "imputation=scipy"],
    "iqn": ["agent=iqn"],
    "rainbow": ["agent=rainbow"],
    "der": ["agent=der"],
    "pqn": ["agent=pqn"],
    "er_dqn_pqn": ["agent=er_dqn", "recipe=pqn", "imputation=closed_form"],
    "btr": ["agent=btr"],
    "bbf": ["agent=bbf"],
}
RIVALS = {"dqn": "SB3 DQN", "qr_dqn_1": "SB3-Contrib QR-DQN", "rainbow": "Tianshou Rainbow", "pqn": "SB3 DQN"}
FULL_LENGTH = 200_000_000
NEVER = 10**15
_DEVICES_WORK = [
    (graphs.Graphed, "__call__"),
    (Optimizer, "zero_negligible_averages"),
    (Weights, "sync_target"),
]


class Request(NamedTuple):
    agents: list[str]
    settings: list[str]
    seconds: float
    repeats: int
    period: int | None

    def config(self, agent: str, *more: str) -> Config:
        """Returns the config of a whole run, so that `compile=auto` chooses as it would there."""
        return resolve_auto(compose([*AGENTS[agent], *self.settings, *more]).config)


class Training:
    """A trainer in its steady state, which learns from the start and acts at its final ε."""

    def __init__(self, config: Config) -> None:
        self.config = config = replace(
            config,
            learning=replace(config.learning, start_frames=50 * config.frames_per_round),
            replay=replace(config.replay, capacity=20_000),
            exploration=replace(config.exploration, decay_frames=1),
        )
        if config.compile:
            torch.compiler.reset()
        with applied(config):
            self.trainer = Trainer(config, make_emulators(config, config.num_envs))
            learner, blocks = self.trainer.learner, graphs.WARM_UP_CALLS + 1 if config.device != "cpu" else 1
            while learner.gradient_steps < blocks * learner.blocks.updates:
                self.trainer.step()

    def frames_a_second(self, seconds: float) -> float:
        with applied(self.config):
            return rate(self._advance, seconds)

    def close(self) -> None:
        self.trainer.close()

    def _advance(self) -> int:
        """Trains until the next block has been learnt."""
        trainer, learner = self.trainer, self.trainer.learner
        frames, goal = trainer.frames, learner.gradient_steps + learner.blocks.updates
        while learner.gradient_steps < goal:
            trainer.step()
        return trainer.frames - frames


def training(request: Request) -> None:
    """Each agent's whole training, and then its gradient step alone, with its share of the targets."""
    rows = []
    for agent in request.agents:
        config = request.config(agent)
        with closing(Training(config)) as ours:
            speeds = [ours.frames_a_second(request.seconds) for _ in range(request.repeats)]
        costs = timer.measure(config, request.seconds)
        step = 1e6 * costs.learning / updates_a_frame(config)
        solved = f"{solved_rows_a_frame(config) / costs.solver:,.0f}" if costs.solver else ""
        rows.append([agent, config.compile, spread(speeds, 0), f"{step:,.0f}", solved])
    header = ["agent", "compiled", "frames a second", "µs a gradient step", "SciPy's rows a core-second"]
    print_table(header, rows)


def peers(request: Request) -> None:
    """Ours and another library's take turns, so that a slow spell of the machine falls on both."""
    from peers import PEERS

    rows = []
    for agent in filter(RIVALS.__contains__, request.agents):
        config = request.config(agent)
        theirs = PEERS[RIVALS[agent]](config.game, config.device)

        def their_speed(threads: int) -> float:
            torch.set_num_threads(threads)
            return rate(theirs.advance, request.seconds)  # noqa: B023

        threads = max((count for count in (1, 2, 4, 8, 16) if count <= usable_cores()), key=their_speed)
        with closing(Training(config)) as ours:
            speeds = [
                (ours.frames_a_second(request.seconds), their_speed(threads)) for _ in range(request.repeats)
            ]
        rows.append(
            [agent, RIVALS[agent], spread([b for _, b in speeds], 0), spread([a / b for a, b in speeds])]
        )
    print_table(["agent", "peer", "its frames a second", "our speed over its"], rows)


def host(request: Request) -> None:
    """The CPU time of the run's own thread, without the device's work. It bounds the speed on any GPU."""
    rows = []
    for agent in request.agents:
        config = request.config(agent, "device=cpu", "threads=1", "compile=false", "eval.episodes=null")
        with closing(Training(config)) as ours, applied(config), ExitStack() as stack:
            for owner, name in _DEVICES_WORK:
                stack.enter_context(patch.object(owner, name, lambda *_: None))
            evaluation = Evaluator(config, ours.trainer.action_values).play(seed=0)
            next(evaluation)
            times = [
                _thread_time_each(one, request.seconds) for one in (ours.trainer.step, evaluation.__next__)
            ]
        times.append(timer.measure(config, request.seconds / 4).emulators * config.env.frame_skip)
        rows.append([agent, config.num_envs, *(f"{1e6 * seconds:,.0f}" for seconds in times)])
    header = ["agent", "environments", "µs a round", "µs a round of evaluation", "µs an emulator's step"]
    print_table(header, rows)


def _thread_time_each(function: Callable[[], object], seconds: float) -> float:
    started, deadline, calls = time.thread_time(), now() + seconds, 0
    while not calls or now() < deadline:
        function()
        calls += 1
    return (time.thread_time() - started) / calls


def run(request: Request) -> None:
    """The `train` command, over one period from evaluation to evaluation, and over the same without any."""
    rows = []
    for agent in request.agents:
        config = request.config(agent)
        period = _period(request, config)
        command = ["train", *AGENTS[agent], *request.settings, *_shortened(config, period, 2.125)]
        periods = []
        for every in (period, NEVER):
            budget = [] if config.eval.episodes else [f"eval.frames={period // 2 if every == period else 1}"]
            with tempfile.TemporaryDirectory() as folder:
                started = _distrl(*command, *budget, f"eval.every_frames={every}", f"run_dir={folder}")
                times = _times(Path(folder))
                start = Path(folder, "config.yaml").stat().st_mtime - started  # Training's loop writes it.
            periods.append(times[period * 17 // 8] - times[period * 9 // 8])
        hours = FULL_LENGTH / period * periods[0] / 3600
        rows.append([agent, f"{start:.0f}", f"{periods[0] / periods[1] - 1:.0%}", f"{hours:,.1f}"])
    print_table(["agent", "seconds to start", "evaluation adds", "hours for 200M frames"], rows)


def sweep(request: Request) -> None:
    """The `benchmark` command with a job for each core, against as many emulators that do nothing else."""
    rows, cores = [], usable_cores()
    for agent in request.agents:
        config = request.config(agent)
        period = _period(request, config)
        command = ["train", "-m", *AGENTS[agent], *request.settings, *_shortened(config, period, 0.5)]
        with tempfile.TemporaryDirectory() as folder:
            _distrl(*command, "eval.episodes=1", "eval.epsilon=1", f"seeds={cores}", f"sweep_dir={folder}")
            jobs = [_times(file.parent) for file in Path(folder).rglob("run.json")]
        # Each job counts for the part of its time in which the last to start was under way.
        since = max(times[period // 8] for times in jobs)
        until = min(times[period // 2] for times in jobs)
        if until <= since:
            sys.exit("The jobs did not all run at once: raise --period, or use fewer cores.")
        frames = sum(np.ptp(np.interp([since, until], list(times.values()), list(times))) for times in jobs)
        speed, limit = frames / (until - since), cores / timer.measure(config, request.seconds).emulators
        rows.append([agent, len(jobs), f"{speed:,.0f}", f"{limit:,.0f}", f"{speed / limit:.0%}"])
    print_table(["agent", "jobs", "frames a second", "the emulators' limit", "share of it"], rows)


def resuming(request: Request) -> None:
    """A full replay buffer of repeated frames, and random play for half the longest time between seeds."""
    config = request.config(request.agents[0])
    with applied(config), closing(Trainer(config, make_emulators(config, config.num_envs))) as trainer:
        games, frames, random = trainer.games, trainer.replay.frames, np.random.default_rng(0)
        rounds = config.env.reseed_every_frames // config.env.frame_skip // 2
        played = []
        for actions in random.integers(games.emulators.num_actions, size=(rounds, config.num_envs)):
            played = [*played[-500:], games.step(actions).frame]
        for first in range(0, frames.rounds, len(played)):
            frames.write(first, np.stack(played)[: frames.rounds - first])

        with tempfile.TemporaryDirectory() as folder:
            checkpoint = Checkpoint(RunFolder(Path(folder)), int(config.env.threads))
            checkpoint.save(trainer.state_dict(), frames, Manifest(frames.rounds))
            later = Manifest(frames.rounds + config.checkpoint.every_frames // config.frames_per_round)
            rows = [
                (
                    "seconds to write a checkpoint",
                    _seconds(now, checkpoint.save, trainer.state_dict(), frames, later),
                ),
                ("seconds to load its frames", _seconds(now, checkpoint.load_frames, frames)),
            ]
    rows.append(
        ("core-seconds to replay", _seconds(time.process_time, games.load_state_dict, games.state_dict()))
    )
    print_table([f"{request.agents[0]}, with {config.num_envs} environments", "measured"], rows)


def _seconds(clock: Callable[[], float], function: Callable[..., object], *arguments: object) -> str:
    started = clock()
    function(*arguments)
    return f"{clock() - started:.1f}"


def _period(request: Request, config: Config) -> int:
    """Returns the frames between evaluations, whose eighths are whole rounds. A CPU gets far fewer."""
    wanted = request.period or (1_000_000 if config.device != "cpu" else 16_000)
    return max(wanted // (8 * config.frames_per_round), 1) * 8 * config.frames_per_round


def _shortened(config: Config, period: int, periods: float) -> list[str]:
    return [
        f"frames={round(periods * period)}",
        f"compile={config.compile}",
        f"learning.start_frames={min(config.learning.start_frames, period // 8)}",
        f"log.every_frames={period // 8}",
        f"checkpoint.every_frames={period}",
    ]


def _distrl(*arguments: str) -> float:
    """Runs a command, and returns the time at which it was started."""
    started = time.time()
    subprocess.run([sys.executable, "-m", "distrl", *arguments], stdout=subprocess.DEVNULL, check=True)
    return started


def _times(run_dir: Path) -> dict[int, float]:
    """Returns the time at which the run reached each logged count of frames."""
    points = json.loads(Checkpoint(RunFolder(run_dir)).load_state()["journal"]["points"])
    return {frames: moment for frames, moment, values in points if "train/epsilon" in values}


PARTS = {part.__name__: part for part in (training, peers, host, run, sweep, resuming)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=[name for name in PARTS if name != "peers"]
    )
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=["er_dqn", "rainbow", "pqn"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="keys of `distrl train`")
    parser.add_argument("--seconds", type=float, default=2, help="the length of one timing")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--period", type=int, help="frames between evaluations: 1M, or 16,000 on a CPU")
    options = parser.parse_args(arguments)
    request = Request(options.agents, options.set, options.seconds, options.repeats, options.period)
    config = request.config(request.agents[0])
    hardware = describe_hardware().get("gpu") or describe_hardware()["cpu"]
    print(f"{config.game} on {config.device} in {config.precision}; {usable_cores()} cores; {hardware}\n")
    for name in options.only:
        print(f"## {name}\n\n{PARTS[name].__doc__}\n")
        PARTS[name](request)


if __name__ == "__main__":
    main()
