"""`distrl evaluate`"""

import argparse
import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from distrl.cli import command_parser
from distrl.errors import DistrlError
from distrl.stored import Calibration, RunFolder
from distrl.stored.settings import parse_frames

if TYPE_CHECKING:
    from distrl.policy.evaluation import Scores
    from distrl.policy.policy import Policy


def main(arguments: list[str]) -> int:
    parser = command_parser("evaluate", "By default it plays as the run's own evaluations do.")
    add_playing_options(parser)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--episodes", type=int, metavar="N", help="play exactly this many episodes")
    budget.add_argument("--frames", metavar="N", help="start no episode after this many frames, such as 500k")
    parser.add_argument("--json", action="store_true", help="print every episode's score as JSON")
    parser.add_argument(
        "--calibration",
        action="store_true",
        help="also compare the predicted distributions with the returns that follow, for `report`",
    )
    options = parser.parse_intermixed_args(arguments)
    if options.calibration and options.risk != "mean":
        raise DistrlError("--calibration takes no --risk: the predictions are of acting by the mean")
    frames = None if options.frames is None else parse_frames(options.frames, "--frames takes")
    policy = load(options, options.episodes, frames)

    from distrl.policy.playback import calibrate, evaluate

    folder, calibration = RunFolder(options.run_dir), None
    if options.calibration:
        scores, calibration = calibrate(policy, options.seed)
    else:
        scores = evaluate(policy, options.risk, options.seed)
    if options.json:
        _print_json(scores, calibration)
    else:
        _print_text(policy, scores, calibration)
        if options.checkpoint.lower() == "best":
            print(
                f"This network, of {policy.frames:,} frames, had the run's highest evaluation. A maximum is "
                "partly luck; these episodes are fresh, so their mean is free of that bias."
            )
    # A report shows the saved result as the run's, so it must come from the run's own way of playing.
    if calibration and not options.overrides and options.epsilon is None:
        folder.write_calibration(calibration)  # It comes last, so a read-only folder loses nothing.
    return 0


def _print_json(scores: "Scores", calibration: Calibration | None) -> None:
    summary = {
        "eval_return": scores.mean,
        "eval_episodes": len(scores.returns),
        "returns": scores.returns,
        "score_rollover": scores.rolled_over,
    }
    print(json.dumps(summary | ({"calibration": asdict(calibration)} if calibration else {})))


def _print_text(policy: "Policy", scores: "Scores", calibration: Calibration | None) -> None:
    returns = scores.returns
    print(
        f"{policy.config.agent['name']} on {policy.config.game}: mean return {scores.mean:,.1f} over "
        f"{len(returns)} episodes (standard deviation {statistics.pstdev(returns):,.1f}, "
        f"from {min(returns):,g} to {max(returns):,g})"
    )
    if scores.rolled_over:
        print("A game's score counter rolled over, and the million that it dropped is counted.")
    if calibration:
        _print_calibration(calibration)


def _print_calibration(found: Calibration) -> None:
    coverage = dict(zip(found.levels, found.coverage, strict=True))
    print(
        f"Calibration over {found.states:,} states ({found.states_cut_off:,} more were near a time limit)\n"
        f"  coverage  {coverage[0.5]:.0%} of returns in the central 50%, {coverage[0.9]:.0%} in the 90%\n"
        f"  spread    {found.predicted_spread:.3f} predicted, {found.observed_spread:.3f} observed\n"
        f"  bias      {found.bias:+.3f} (predicted mean − return)"
    )


def add_network_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument(
        "--checkpoint", default="last", help="which network: last (the default), best or a frame count"
    )
    parser.add_argument(
        "--trust-code", action="store_true", help="import an agent or network that is not part of distrl"
    )


def add_playing_options(parser: argparse.ArgumentParser) -> None:
    add_network_options(parser)
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="other env and eval settings: env.sticky_actions=0.25",
    )
    parser.add_argument("--seed", type=int, default=0, help="decides the episodes played (default: 0)")
    parser.add_argument("--epsilon", type=float, help="chance of a random action (default: the run's)")
    parser.add_argument(
        "--risk", default="mean", help="choose actions by mean (the default), cvar:LEVEL or expectile:LEVEL"
    )
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")


def load(options: argparse.Namespace, episodes: int | None, frames: int | None = None) -> "Policy":
    """Loads the run's policy, with the options in place of its evaluation settings."""
    folder = RunFolder(options.run_dir)
    folder.check_readable()  # A wrong folder is refused without waiting for torch.

    from distrl.policy.playback import set_evaluation
    from distrl.policy.policy import Policy, risk_measure

    risk_measure(options.risk)
    policy = Policy(folder, options.device, options.trust_code, options.checkpoint)
    set_evaluation(policy, options.overrides, episodes, frames, options.epsilon)
    return policy
