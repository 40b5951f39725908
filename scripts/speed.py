"""Whole training on a CPU, beside Stable-Baselines3 and Tianshou. Needs `pip install -e ".[peers]"`.

Every replay agent plays 8 emulators and makes one update of batch 32 every 16 frames, and PQN has its paper's
sizes. Each gets its best thread count. They take turns, so that a slow spell of the machine falls on all.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from measuring import AGENTS, ROLLOUT_AGENTS, Ours, print_table, rate, seconds_each, spread
from peers import PEERS, Peer
from torch.utils.flop_counter import FlopCounterMode

from distrl.build import DTYPES
from distrl.hardware.devices import has_fast_bf16
from distrl.machine import usable_cores

OURS = AGENTS | ROLLOUT_AGENTS
COMPARISONS = [
    ("DQN", "SB3 DQN"),
    ("QR-DQN-1", "SB3-Contrib QR-DQN"),
    ("Rainbow", "Tianshou Rainbow"),
    ("C51", "DQN"),
    ("ER-DQN, closed form", "DQN"),
    ("ER-DQN, SciPy", "QR-DQN-1"),
    ("PQN", "DQN"),
    ("PQN", "SB3 DQN"),
    ("ER-DQN + PQN, closed form", "PQN"),
]


def with_threads(contestant: Ours | Peer, threads: int, seconds: float) -> float:
    torch.set_num_threads(threads)
    return rate(contestant.advance, seconds)


def compare(game: str, precision: str, seconds: float, repeats: int, names: list[str]) -> None:
    cores = usable_cores()
    counts = [threads for threads in (1, 2, 4, 8, 16) if threads <= cores]
    settings = [f"game={game}", "device=cpu", f"precision={precision}"]
    contestants: dict[str, Ours | Peer] = {
        name: PEERS[name](game) if name in PEERS else Ours([*settings, *OURS[name]]) for name in names
    }
    threads = {
        name: max(counts, key=lambda count: with_threads(contestant, count, seconds / 2)) if counts[1:] else 1
        for name, contestant in contestants.items()
    }
    speeds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, contestant in contestants.items():
            speeds[name].append(with_threads(contestant, threads[name], seconds))

    print(f"## {game}, ours in {precision}, {cores} cores: median (range) of {repeats} turns\n")
    print_table(["agent", "threads", "steps/s"], [[n, threads[n], spread(speeds[n], 0)] for n in speeds])
    ratios = [
        [a, b, spread(np.divide(speeds[a], speeds[b]).tolist())] for a, b in COMPARISONS if {a, b} <= {*names}
    ]
    print_table(["agent", "against", "ratio"], ratios)
    for contestant in contestants.values():
        if isinstance(contestant, Ours):
            contestant.trainer.close()


def profile(game: str, precision: str, agents: list[str], seconds: float) -> None:
    torch.set_num_threads(1)
    for agent in agents:
        settings = [f"game={game}", "device=cpu", f"precision={precision}", "threads=1"]
        ours = Ours([*settings, *f"agent={agent}".split()], 4)
        rows = [*phases(ours, seconds), *floor(ours)]
        print_table([f"{agent} in {precision} on one thread, an update and its frames", "ms"], rows)


def phases(ours: Ours, seconds: float) -> list[tuple[str, str]]:
    trainer, spent = ours.trainer, Counter[str]()
    methods = {
        "acting and storing": (trainer.actor, "begin"),
        "emulators": (trainer.games, "step"),
        "sampling and targets": (trainer.learner.blocks, "prepare"),
        "forward, backward and step": (trainer.learner._graphed_fit, "_function"),
    }

    def timed(phase: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = method(*arguments)
            spent[phase] += time.perf_counter() - started
            return result

        return call

    for phase, (owner, name) in methods.items():
        setattr(owner, name, timed(phase, getattr(owner, name)))
    before = trainer.learner.gradient_steps
    rate(timed("all", ours.advance), seconds)
    updates = trainer.learner.gradient_steps - before
    return [(phase, f"{1000 * spent[phase] / updates:.1f}") for phase in (*methods, "all")]


def floor(ours: Ours) -> list[tuple[str, str]]:
    """An update's share of the emulators alone, and its arithmetic at the speed of a large matrix product."""
    learner, config = ours.trainer.learner, ours.config
    emulators, rng = ours.trainer.games.emulators, np.random.default_rng(0)
    emulating = seconds_each(
        lambda: emulators.step(rng.integers(emulators.num_actions, size=emulators.count))
    )
    emulating *= (
        config.schedule.update_every_frames / config.schedule.updates_in_a_row / config.frames_per_round
    )
    before = learner.gradient_steps
    with FlopCounterMode(display=False) as counter:
        ours.advance()
    matrix = torch.randn(1024, 1024).to(DTYPES[ours.config.precision])
    speed = 2 * 1024**3 / seconds_each(lambda: matrix @ matrix)
    arithmetic = counter.get_total_flops() / (learner.gradient_steps - before) / speed
    return [
        ("floor: emulators alone", f"{1000 * emulating:.1f}"),
        (f"floor: arithmetic at {speed / 1e9:.0f} GFLOP/s", f"{1000 * arithmetic:.1f}"),
    ]


def main() -> None:
    precisions = ["bf16", "fp32"] if has_fast_bf16(torch.device("cpu")) else ["fp32"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", default=["pong", "breakout"])
    parser.add_argument("--precisions", nargs="+", default=precisions, choices=list(DTYPES))
    parser.add_argument(
        "--profile",
        nargs="*",
        default=["dqn", "rainbow", "iqn", "der", "drq", "dqn network=impala"],
        metavar="'AGENT [KEY=VALUE …]'",
    )
    parser.add_argument("--contestants", nargs="+", default=[*OURS, *PEERS], choices=[*OURS, *PEERS])
    parser.add_argument("--seconds", type=float, default=2.5, help="length of a turn")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for precision in options.precisions:
        for game in options.games:
            compare(game, precision, options.seconds, options.repeats, options.contestants)
        profile("pong", precision, options.profile, options.seconds)


if __name__ == "__main__":
    main()
