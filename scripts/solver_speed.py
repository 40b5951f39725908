"""SciPy's imputation with compiled callbacks, side by side with the same equations in tuned NumPy.

Both solve a Pong network's outputs, in turns, and are timed in CPU seconds, so other jobs matter little.
"""

import argparse
import itertools
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from measuring import print_table, spread
from scipy.optimize import root

import distrl
from distrl.build import build_agent
from distrl.imputation.pool import SolverPool
from distrl.imputation.solver import Array, ExpectileSolver
from distrl.playing.playback import evaluator_for


class NumPyConditions:
    """At this size NumPy's cost is per call, so the residual is the Jacobian times the differences."""

    def __init__(self, expectiles: Array, taus: Array) -> None:
        count = len(taus)
        self._expectiles = expectiles.repeat(count).reshape(count, count)
        self._above = (taus / count).repeat(count).reshape(count, count)
        self._below = 1 / count - self._above
        self._columns = np.arange(count * count).reshape(count, count) % count

    def residual(self, particles: Array) -> Array:
        tiled = particles[self._columns]
        return np.vecdot(self.jacobian(tiled), tiled - self._expectiles)

    def jacobian(self, particles: Array) -> Array:
        return np.where(particles > self._expectiles, self._above, self._below)


def solve_with_numpy(rows: Array, taus: Array) -> Array:
    particles = rows.copy()
    for index, row in enumerate(rows):
        conditions = NumPyConditions(row, taus)
        particles[index] = root(conditions.residual, row, jac=conditions.jacobian).x
    return particles


def network_outputs(run_dir: Path, count: int) -> tuple[Array, Array]:
    """The expectiles [count, K] of the actions that a run's agent takes as it plays, and their levels."""
    policy = distrl.load_policy(run_dir, device="cpu")
    policy.config.eval.episodes = 8
    evaluator, rows = evaluator_for(policy, "mean"), []
    with torch.no_grad():
        for _ in itertools.islice(evaluator.play(seed=0), 0, 5 * count // 8, 5):
            statistics = policy._statistics(evaluator.actor.observation)
            rows.append(statistics[np.arange(8), evaluator.actor.actions()])
    return torch.cat(rows).double().numpy(), build_agent(policy.config).taus.numpy()


def briefly_trained(count: int) -> tuple[Array, Array]:
    with tempfile.TemporaryDirectory() as folder:
        settings = ["agent=er_dqn", "imputation=closed_form", "preset=quick", "frames=70000", "device=cpu"]
        distrl.train([*settings, "eval.episodes=1", "log.progress=false", f"run_dir={folder}"])
        return network_outputs(Path(folder), count)


def cpu_seconds(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def worker_start(solver: ExpectileSolver, row: Array) -> float:
    """A worker's CPU seconds up to its first answer."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with closing(SolverPool(solver, 1)) as pool:
        pool.submit(row)
        pool.collect()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare(run_dir: Path | None = None, count: int = 1000, repeats: int = 15) -> None:
    torch.set_num_threads(1)
    rows, taus = network_outputs(run_dir, count) if run_dir else briefly_trained(count)
    solver = ExpectileSolver(taus)
    contestants = {"compiled": lambda: solver(rows), "NumPy": lambda: solve_with_numpy(rows, taus)}
    answers = [solve() for solve in contestants.values()]
    speeds = len(rows) / np.array([list(map(cpu_seconds, contestants.values())) for _ in range(repeats)])
    table = []
    for name, speed, particles in zip(contestants, speeds.T, answers, strict=True):
        pairs = zip(rows, particles, strict=True)
        worst = [abs(NumPyConditions(row, taus).residual(found)).max() for row, found in pairs]
        table.append([name, spread(speed, 0), f"{np.mean(worst):.6f}", f"{max(worst):.6f}"])
    print(f"## SciPy's imputation of {len(rows):,} rows: median (range) of {repeats} turns\n")
    print_table(["callbacks", "rows a core-second", "a row's worst residual: mean", "largest"], table)
    summary = [
        ["speed over NumPy's", spread(speeds[:, 0] / speeds[:, 1])],
        ["rows with the same bits", f"{np.equal(*answers).all(-1).mean():.1%}"],
        ["a worker's start, CPU seconds", spread([worker_start(solver, rows[:1]) for _ in range(3)])],
    ]
    print_table(["compiled", "measured"], summary)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir", nargs="?", type=Path, help="an ER-DQN run; by default, train 70k frames")
    compare(parser.parse_args().run_dir)
