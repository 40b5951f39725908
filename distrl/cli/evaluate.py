"""`distrl evaluate`"""

import argparse
import json
import statistics
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from distrl.cli import command_parser
from distrl.configs.checks import check_config
from distrl.runs import RunFolder

if TYPE_CHECKING:
    from distrl.training.policy import Policy


def main(arguments: list[str]) -> int:
    parser = command_parser("evaluate", "By default it plays as the run's own evaluations do.")
    add_playing_options(parser)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--episodes", type=int, metavar="N", help="play exactly this many games")
    budget.add_argument("--frames", type=int, metavar="N", help="start no game after this many frames")
    parser.add_argument("--json", action="store_true", help="print every game's score as JSON")
    options = parser.parse_args(arguments)
    policy = load(options, options.episodes, options.frames)

    from distrl.training.playback import evaluate

    scores = evaluate(policy, options.risk, options.seed)
    returns = scores.returns
    if options.json:
        summary = {"eval_return": scores.mean, "eval_episodes": len(returns), "returns": returns}
        print(json.dumps(summary | {"score_rollover": scores.rolled_over}))
        return 0
    print(
        f"{policy.config.agent['name']} on {policy.config.game}: mean return {scores.mean:,.1f} over "
        f"{len(returns)} games (standard deviation {statistics.pstdev(returns):,.1f}, "
        f"from {min(returns):,g} to {max(returns):,g})"
    )
    if scores.rolled_over:
        print("A game's score counter rolled over, so this is too low.")
    return 0


def add_playing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument("--seed", type=int, default=0, help="decides the games played (default: 0)")
    parser.add_argument("--epsilon", type=float, help="chance of a random action (default: the run's)")
    parser.add_argument(
        "--risk", default="mean", help="choose actions by mean (the default), cvar:LEVEL or expectile:LEVEL"
    )
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    parser.add_argument(
        "--trust-code", action="store_true", help="import an agent or network that is not part of distrl"
    )


def load(options: argparse.Namespace, episodes: int | None, frames: int | None = None) -> "Policy":
    """The run's policy, with the options in place of its evaluation settings."""
    folder = RunFolder(options.run_dir)
    folder.read_record()  # A wrong folder is refused without waiting for torch.

    from distrl.training.policy import Policy, risk_measure

    risk_measure(options.risk)
    policy = Policy(folder, options.device, options.trust_code)
    settings = policy.config.eval
    if episodes is not None or frames is not None:
        settings = replace(settings, episodes=episodes, frames=settings.frames if frames is None else frames)
    if options.epsilon is not None:
        settings = replace(settings, epsilon=options.epsilon)
    policy.config.eval = settings
    check_config(policy.config)
    return policy
