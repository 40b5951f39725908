"""What the timing scripts share: trainers in steady state, and a stopwatch that waits for the device."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

from distrl.configs.compose import compose
from distrl.envs import make_emulators
from distrl.hardware.settings import applied
from distrl.hardware.sharing import resolve_auto
from distrl.training.trainer import Trainer

AGENTS = {
    "DQN": ["agent=dqn"],
    "C51": ["agent=c51"],
    "QR-DQN-1": ["agent=qr_dqn_1"],
    "ER-DQN, closed form": ["agent=er_dqn", "imputation=closed_form"],
    "ER-DQN, SciPy": ["agent=er_dqn", "imputation=scipy"],
    "Rainbow": ["agent=rainbow"],
}
ROLLOUT_AGENTS = {
    "PQN": ["agent=pqn"],
    "ER-DQN + PQN, closed form": ["agent=er_dqn", "recipe=pqn", "imputation=closed_form"],
}

# The papers' batch, network and ratios, but learning and acting greedily from the start.
STEADY_STATE = ["replay.capacity=20000", "learning.start_frames=1600", "exploration.decay_frames=1"]


class Ours:
    def __init__(self, overrides: Sequence[str], warm_up_updates: int = 40) -> None:
        """The default warm-up goes past the capture of every graph."""
        self.config = resolve_auto(compose([*STEADY_STATE, *overrides]).config)
        self.trainer = Trainer(self.config, make_emulators(self.config, self.config.num_envs))
        with applied(self.config):
            while self.trainer.learner.gradient_steps < warm_up_updates:
                self.trainer.step()

    def advance(self) -> int:
        """Trains for a rollout, or for the papers' block of ten updates, and returns the steps taken."""
        rounds = self.config.rollout.steps or 5
        for _ in range(rounds):
            self.trainer.step()
        return rounds * self.config.num_envs


def rate(advance: Callable[[], int], seconds: float) -> float:
    """Units of work a second. The first call counts only if it alone takes `seconds`."""
    started = now()
    work = advance()
    if now() - started < seconds:
        started, work = now(), 0
    while time.perf_counter() - started < seconds:
        work += advance()
    return work / (now() - started)


def seconds_each(function: Callable[[], object], seconds: float = 1.0) -> float:
    def once() -> int:
        function()
        return 1

    return 1 / rate(once, seconds)


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median and the range."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
