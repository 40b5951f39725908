"""A round of training with the device's work taken out, by part. It bounds frames a second on any GPU.

The run is real, but where a graph would be replayed nothing happens, so a launch's own cost is left out.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from measuring import print_table

import distrl
from distrl.envs import EpisodeStreams
from distrl.hardware.graphs import Graphed
from distrl.learning.learner import Learner
from distrl.learning.optimizers import Optimizer
from distrl.playing.actor import Actor
from distrl.playing.evaluation import Evaluator, Scores
from distrl.replay import Frames
from distrl.replay.tile_table import TILE_BYTES, TileTable
from distrl.training.logger import Logger
from distrl.training.loop import Loop
from distrl.training.progress import Progress

PARTS = [
    ("the loop and its schedules", Loop, "_train"),
    ("emulators", AtariVectorEnv, "recv"),
    ("games: lives, scores and the action log", EpisodeStreams, "step"),
    ("acting: staging and seeding", Actor, "begin"),
    ("acting: staging and seeding", Actor, "actions"),
    ("frames: finding and sending new tiles", Frames, "write"),
    ("updates: seeding", Learner, "update"),
    ("logging", Logger, "add_training_step"),
    ("progress", Progress, "advance"),
    ("left out", Optimizer, "zero_negligible_averages"),
    ("left out", Loop, "_save"),
    ("left out", Loop, "_log"),
    ("left out", Loop, "_keep"),
    ("left out", Loop, "_require_finite"),
    ("left out", Progress, "evaluated"),
]


class Stopwatch:
    """Each part's time, less that of the parts that it calls."""

    def __init__(self) -> None:
        self.spent: Counter[str] = Counter()
        self._running = ["left out"]

    def timing(self, part: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            self._running.append(part)
            started = time.perf_counter()
            result = method(*arguments)
            seconds = time.perf_counter() - started
            self.spent[self._running.pop()] += seconds
            self.spent[self._running[-1]] -= seconds
            return result

        return call


def measure(overrides: Sequence[str], rounds: int, emulators: int) -> None:
    TileTable(1, 1, 2).place(np.zeros((1, 1, TILE_BYTES), np.uint8))  # Compiling is no part of a round.
    watch, frames = Stopwatch(), 4 * emulators * rounds
    for part, owner, name in PARTS:
        patch.object(owner, name, watch.timing(part, getattr(owner, name))).start()
    patch("distrl.training.run.check_fits_here").start()  # It would need real updates, as saving would.
    patch.object(
        Learner, "state_dict", lambda self: {"context": None, "weights": self.weights.state_dict()}
    ).start()
    wrap = Graphed.__init__
    patch.object(Graphed, "__init__", lambda self, _, *rest: wrap(self, lambda: None, *rest)).start()
    patch.object(Evaluator, "__init__", return_value=None).start()
    patch.object(Evaluator, "evaluate", return_value=Scores([0.0])).start()
    settings = ["agent=c51", "device=cpu", "threads=1", "log.progress=false"]
    settings += [] if any("pqn" in override for override in overrides) else ["replay.capacity=1000"]
    settings += [f"frames={frames}", f"num_envs={emulators}", f"learning.start_frames={64 * emulators}"]
    with tempfile.TemporaryDirectory() as folder:
        distrl.train([*settings, *overrides, f"run_dir={folder}"])
    patch.stopall()

    each = {part: 1e6 * seconds / rounds for part, seconds in watch.spent.items() if part != "left out"}
    ours = sum(each.values()) - each["emulators"]
    rows = [*each.items(), ("**all but the emulators**", ours)]
    print_table([f"a round of {emulators} emulators", "µs"], [(part, f"{time:,.0f}") for part, time in rows])
    print(f"That allows {4e6 * emulators / sum(each.values()):,.0f} frames a second.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--rounds", type=int, default=3000)
    parser.add_argument("--emulators", type=int, default=8)
    options = parser.parse_args()
    measure(options.overrides, options.rounds, options.emulators)
