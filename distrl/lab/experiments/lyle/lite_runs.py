"""Lyle et al.'s "lite" agents, as runs of the shared trainer.

`_FROM_THE_PAPER` holds the settings that the paper gives. We chose `_OURS`, the episodes' lengths, the
supports and the networks' widths. ε falls over the first quarter of the updates, and evaluation is greedy.
"""

import shutil
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
import pandas as pd

from distrl.api import train
from distrl.errors import RunFailed
from distrl.lab.experiments.keys import ControlSettings
from distrl.stored import RunFolder
from distrl.system.paths import write_atomically

METHODS = {
    "DQN-lite": ["agent=dqn", "agent.huber_threshold=1e30"],  # No error is this large: the loss is squared.
    "C51-lite": ["agent=c51"],
    "S51-lite (CDF)": ["agent=s51", "agent.gradient=cdf"],
    "S51-lite (PMF)": ["agent=s51", "agent.gradient=pmf"],
}
_STEPS_PER_UPDATE = 4
_STEPS_BEFORE_LEARNING = 1_000

# All that bears on learning is set here, so that tuning preset=control changes no result.
_FROM_THE_PAPER = f"""replay.capacity=50000 learning.batch_size=128 optimizer.max_grad_norm=null
    learning.target_every_frames={10 * _STEPS_PER_UPDATE}"""
_OURS = """learning.discount=0.99 learning.double_q=false learning.updates_in_a_row=1
    learning.block_updates=10 replay.n_step=1 replay.prioritized=false network.dueling=false
    optimizer.beta1=0.9 optimizer.beta2=0.999 exploration.initial_epsilon=1 exploration.final_epsilon=0.02
    env.frame_stack=1 env.reward_clip=null env.reseed_every_frames=10000 num_envs=16
    eval.episodes=4 eval.epsilon=0 device=cpu precision=fp32 threads=1
    log.progress=false checkpoint.keep_replay=false"""
# From random weights, S51's first values would be about 50 times as scattered as DQN's.
# It then stays at Acrobot's worst score, so the weights start at zero.
_FOURIER = "network=fourier network.hidden=[] network.zero_output=true optimizer.name=sgd"
_RELU = """network=mlp network.torso.widths=[128] network.hidden=[128] network.zero_output=false
    optimizer.name=adam optimizer.eps=1e-8"""


class _Game(NamedTuple):
    dimensions: int
    episode_steps: int
    support: tuple[int, int]  # Every discounted return lies here.
    worst_score: float


_GAMES = {"CartPole-v1": _Game(4, 200, (0, 100), 0.0), "Acrobot-v1": _Game(6, 500, (-100, 0), -500.0)}


class Problem(NamedTuple):
    game: str
    network: str  # fourier or mlp
    order: int = 0  # This is the order of the Fourier basis.

    @property
    def features(self) -> int:
        """The size of the Fourier basis, without its constant, for which the bias stands."""
        return (self.order + 1) ** _GAMES[self.game].dimensions - 1

    def __str__(self) -> str:
        basis = f"order {self.order} ({self.features:,} features)" if self.order else "ReLU network"
        return f"{self.game.removesuffix('-v1')}, {basis}"


def by_problem(table: pd.DataFrame) -> dict[Problem, pd.DataFrame]:
    return {Problem(*fields): rows for fields, rows in table.groupby(list(Problem._fields), sort=False)}


class Curve(NamedTuple):
    steps: list[int]
    scores: list[float]
    diverged: bool  # Evaluations that it did not reach have the game's worst score.


def learning_curve(
    problem: Problem, method: str, step_size: float, size: ControlSettings, seed: int, runs: Path
) -> Curve:
    """Trains a run in `runs`, or resumes it. Once it ends, only its curve is kept there."""
    period = (_STEPS_BEFORE_LEARNING + _STEPS_PER_UPDATE * size.updates) // size.evaluations
    steps = [period * (index + 1) for index in range(size.evaluations)]
    settings = [
        *overrides(problem, method),
        f"frames={steps[-1]}",
        f"eval.every_frames={period}",
        f"checkpoint.every_frames={period}",
        f"exploration.decay_frames={size.updates}",
        f"optimizer.lr={step_size}",
        f"seed={seed}",
    ]
    folder = runs / sha256(" ".join(settings).encode()).hexdigest()[:16]
    curve_file = folder.with_suffix(".json")
    if not curve_file.exists():
        diverged = _diverges([*settings, f"run_dir={folder}"])
        scores = [result.eval_return for result in RunFolder(folder).read_results()]
        scores += [_GAMES[problem.game].worst_score] * (len(steps) - len(scores))
        write_atomically(curve_file, msgspec.json.encode(Curve(steps, scores, diverged)))
        shutil.rmtree(folder)
    return msgspec.json.decode(curve_file.read_bytes(), type=Curve)


def _diverges(settings: list[str]) -> bool:
    try:
        train(settings)
    except RunFailed as error:
        if not isinstance(error.__cause__, RunFailed):  # The run did not diverge: the disk is full, say.
            raise
        return True
    return False


def overrides(problem: Problem, method: str) -> list[str]:
    """Returns what `distrl train` is given, apart from a run's length, step size and seed."""
    game = _GAMES[problem.game]
    low, high = game.support
    atoms = ["agent.num_atoms=51", f"agent.min_return={low}", f"agent.max_return={high}"]
    support = [] if method == "DQN-lite" else atoms
    network = _FOURIER + f" network.torso.order={problem.order}" if problem.network == "fourier" else _RELU
    own = [f"game={problem.game}", f"env.max_game_frames={game.episode_steps}", *METHODS[method], *support]
    periods = [
        f"learning.start_frames={_STEPS_BEFORE_LEARNING}",
        f"learning.update_every_frames={_STEPS_PER_UPDATE}",
    ]
    return ["preset=control", *own, *periods, *f"{network} {_FROM_THE_PAPER} {_OURS}".split()]
