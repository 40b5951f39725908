"""Playing games with a saved policy."""

from functools import partial

from distrl.training import hardware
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
