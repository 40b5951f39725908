"""Playing games with a saved policy."""

from functools import partial

from distrl.envs import SeparateEmulators
from distrl.hardware.settings import applied
from distrl.playing import calibration
from distrl.playing.evaluation import Evaluator, Scores
from distrl.playing.policy import Policy
from distrl.runs import Calibration, RunFolder


def evaluator_for(policy: Policy, risk: str, emulators: SeparateEmulators | None = None) -> Evaluator:
    # A risk measure imputes, which SciPy does on the host, where no graph can follow.
    return Evaluator(
        policy.config, partial(policy.action_values, risk=risk), capture=risk == "mean", emulators=emulators
    )


def evaluate(policy: Policy, risk: str, seed: int) -> Scores:
    with applied(policy.config):
        scores = evaluator_for(policy, risk).evaluate(seed)
    assert scores is not None
    return scores


def saved_frames(policy: Policy, folder: RunFolder) -> int:
    """How far the saved network had trained. A running or killed run's record is ahead of its last save."""
    record, save = folder.read_record(), folder.read_save()
    return min(save.rounds * policy.config.frames_per_round, record.total_frames) if save else record.frames


def calibrate(policy: Policy, seed: int, frames: int) -> tuple[Scores, Calibration]:
    with applied(policy.config):
        evaluator = evaluator_for(policy, "mean")
        return calibration.calibrate(policy.config, evaluator, policy.predict, seed, frames)
