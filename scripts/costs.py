"""The costs around training: start-up, a full replay, saving, priorities, evaluation, SciPy and compiling."""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import torch
from measuring import AGENTS, Ours, now, print_table, rate, seconds_each, spread

from distrl.hardware.settings import applied
from distrl.imputation.pool import SolverPool
from distrl.machine import usable_cores
from distrl.playing.evaluation import Evaluator
from distrl.runs import Manifest, RunFolder
from distrl.training.storage.checkpoint import Checkpoint

Rows = list[tuple[str, str]]


def start_up(settings: list[str]) -> Rows:
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "distrl", "train", f"run_dir={folder}", "log.every_frames=32"]
            started = time.perf_counter()
            with subprocess.Popen([*command, *settings], stdout=subprocess.PIPE, text=True) as process:
                assert process.stdout
                next(line for line in process.stdout if line.startswith("32 of"))
                times.append(time.perf_counter() - started)
                process.kill()
    return [("from the command to the first frames, s", spread(times, 1))]


def fill(ours: Ours) -> None:
    """Fills the ring with real frames, played once and stored many times."""
    trainer, rng = ours.trainer, np.random.default_rng(0)
    rows = []
    for _ in range(1000):
        actions = rng.integers(trainer.games.emulators.num_actions, size=ours.config.num_envs)
        step = trainer.games.step(actions)
        fields = (step.reward.astype(np.float32), step.continues, step.first, actions)
        rows.append((step.frame[None], [torch.tensor(field, device=ours.config.device) for field in fields]))
    for round_, (frames, fields) in zip(range(-trainer.replay.frames.rounds, 0), itertools.cycle(rows)):
        trainer.replay.frames.write(trainer.rounds + round_, frames)
        trainer.replay.add(*fields)


def resident_gb() -> float:
    return psutil.Process().memory_info().rss / 1e9


def full_replay(settings: list[str]) -> Rows:
    small, large = (Ours([*settings, "agent=c51", f"replay.capacity={size}"]) for size in (10**5, 10**6))
    fill(small)
    fill(large)
    filled = resident_gb()
    with applied(large.config):
        speeds = [(rate(large.advance, 2), rate(small.advance, 2)) for _ in range(5)]
    trained = resident_gb()

    trainer, ring = large.trainer, large.trainer.replay.frames
    period = large.config.checkpoint.every_frames
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Checkpoint(RunFolder(Path(folder)), int(large.config.env.threads))
        checkpoint.save(trainer.state_dict(), ring, Manifest(ring.rounds))
        started = now()
        checkpoint.save(
            trainer.state_dict(), ring, Manifest(ring.rounds + period // trainer.frames_per_round)
        )
        saving, started = now() - started, now()
        checkpoint.load_frames(ring)
        loading = now() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    training = period / 4 / np.median([speed for speed, _ in speeds])
    return [
        ("speed with 1M transitions over speed with 100k", spread([a / b for a, b in speeds])),
        ("host memory added by training on, GB", f"{trained - filled:.2f}"),
        ("peak host memory added by saving and loading, GB", f"{peak - trained:.2f}"),
        ("a save with a full replay, s", f"{saving:.1f}"),
        ("that save as a share of training", f"{saving / training:.2%}"),
        ("loading a full replay, s", f"{loading:.1f}"),
    ]


def priorities(settings: list[str]) -> Rows:
    ours = Ours([*settings, "agent=c51", "replay.prioritized=true", "replay.capacity=1000000"])
    sampler, device = ours.trainer.replay.sampler, ours.config.device
    with applied(ours.config):
        update = seconds_each(ours.trainer.learner.update, 2)
        for slots in torch.arange(10**6, device=device).split(10**4):
            sampler.admit(slots, torch.ones_like(slots, dtype=torch.bool))

        def prioritise() -> None:
            slots = sampler.draw(32)
            sampler.report(slots, sampler.importance(slots) * torch.rand(32, device=device))

        return [
            (
                "priorities over 1M slots, as a share of a C51 update",
                f"{seconds_each(prioritise) / update:.1%}",
            )
        ]


def evaluation(settings: list[str]) -> Rows:
    ours = Ours([*settings, "agent=qr_dqn_1"])
    with applied(ours.config):
        evaluator = Evaluator(ours.config, ours.trainer.action_values)
        games, noops = evaluator.play(seed=0), np.zeros(evaluator.emulators.count, np.int64)
        playing = rate(lambda: 4 * int(next(games)[1].sum()), 3)
        alone = rate(lambda: 4 * len(evaluator.emulators.step(noops).reward), 2)
    return [("evaluation, frames/s", f"{playing:,.0f}"), ("its emulators alone, frames/s", f"{alone:,.0f}")]


def scipy_workers(settings: list[str]) -> Rows:
    """A frame needs two rows solved."""
    ours = Ours([*settings, *AGENTS["ER-DQN, SciPy"], "imputation.workers=0"])
    trainer = ours.trainer
    with applied(ours.config):
        rate(ours.advance, 10)  # An untrained network's outputs are not what the solver meets.
        statistics = trainer.weights.online(trainer.replay.sample(320).observation).detach()
    block = statistics[:, 0].cpu().double().numpy()
    rows = []
    assert trainer.agent.solver
    for workers in (count for count in (1, 2, 4, 8, 16, 32, 64) if count <= usable_cores()):
        with closing(SolverPool(trainer.agent.solver, workers)) as pool:

            def solve() -> int:
                pool.submit(block)
                return len(pool.collect())

            rows.append((f"SciPy rows/s, workers: {workers}", f"{rate(solve, 3):,.0f}"))
    return rows


def compiling(settings: list[str]) -> Rows:
    plain, compiled = (Ours([*settings, "agent=qr_dqn_1"]) for _ in range(2))
    if plain.config.device != "cpu":
        return [("torch.compile", "not measured: the graphs are already captured")]
    with applied(plain.config):
        started = now()
        compiled.trainer.weights.online.compile(dynamic=False)
        compiled.trainer.weights.target.compile(dynamic=False)
        compiled.advance()
        waiting = now() - started
        ratios = [rate(compiled.advance, 2) / rate(plain.advance, 2) for _ in range(5)]
    return [("speed with torch.compile over without", spread(ratios)), ("its start-up, s", f"{waiting:.0f}")]


COSTS = {f.__name__: f for f in (start_up, full_replay, priorities, evaluation, scipy_workers, compiling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as game=breakout device=cpu")
    parser.add_argument("--only", nargs="+", choices=list(COSTS), default=list(COSTS))
    options = parser.parse_args()
    for name in options.only:
        print_table([name, "measured"], COSTS[name](options.overrides))


if __name__ == "__main__":
    main()
