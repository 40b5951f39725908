"""Playing games with a saved policy."""

from functools import partial

from distrl.runs import Calibration, RunFolder
from distrl.training import calibration, hardware
from distrl.training.checkpoint import Checkpoint
from distrl.training.evaluation import Evaluator, Scores
from distrl.training.policy import Policy


def evaluator_for(policy: Policy, risk: str) -> Evaluator:
    # A risk measure imputes, which SciPy does on the host, where no graph can follow.
    return Evaluator(policy.config, partial(policy.action_values, risk=risk), capture=risk == "mean")


def evaluate(policy: Policy, risk: str, seed: int) -> Scores:
    with hardware.applied(policy.config):
        scores = evaluator_for(policy, risk).evaluate(seed)
    assert scores is not None
    return scores


def saved_frames(policy: Policy, folder: RunFolder) -> int:
    """How far the saved network had trained. A running or killed run's record is ahead of its last save."""
    record, checkpoint = folder.read_record(), Checkpoint(folder.checkpoint_dir)
    if not checkpoint.exists():
        return record.frames
    return min(checkpoint.manifest.rounds * policy.config.frames_per_round, record.total_frames)


def calibrate(policy: Policy, seed: int, frames: int) -> tuple[Scores, Calibration]:
    with hardware.applied(policy.config):
        evaluator = evaluator_for(policy, "mean")
        return calibration.calibrate(policy.config, evaluator, policy.predict, seed, frames)
