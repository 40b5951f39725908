import math

import pytest
from torch.testing import assert_close

import distrl
from distrl.hardware import graphs
from distrl.tensor_files import deserialise, serialise
from tests.support import ATARI, assert_same_run, step_until, trainer_for

pytestmark = pytest.mark.gpu

ON_GPU = [*ATARI, "device=cuda", "deterministic=true"]
AGENTS = ["agent=dqn", "agent=c51", "agent=qr_dqn_1", "imputation=scipy", "imputation=closed_form"]
AGENTS += ["agent=rainbow", "agent=iqn"]


def weights_after_80_updates(agent):
    """The ring grows and wraps, the target is copied twice, and the state is reloaded half way."""
    with trainer_for(*ON_GPU, agent, "replay.capacity=400") as trainer:
        step_until(trainer, 1400)
        state, frames = deserialise(serialise(trainer.state_dict())), trainer.replay.frames.clone()
        step_until(trainer, 1700)
        trainer.load_state_dict(state)
        trainer.replay.frames.copy_(frames)
        step_until(trainer, 2400)
        return trainer.weights.model(), trainer.learner._graphed_fit._graph is not None


@pytest.mark.parametrize("agent", AGENTS)
def test_graphs_agree_with_eager(agent, monkeypatch):
    graphed, was_captured = weights_after_80_updates(agent)
    assert was_captured
    monkeypatch.setattr(graphs, "WARM_UP_CALLS", math.inf)
    eager, was_captured = weights_after_80_updates(agent)
    assert not was_captured
    assert_close(graphed, eager, atol=0, rtol=0)


@pytest.mark.parametrize("agent", ["imputation=scipy", "imputation=closed_form", "agent=rainbow"])
def test_a_resumed_run_equals_an_unbroken_one(agent, tmp_path):
    command = [*ON_GPU, agent, "imputation.workers=2"]
    distrl.train([*command, f"run_dir={tmp_path}/unbroken"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed", "frames=1200"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed"])
    assert_same_run(tmp_path / "unbroken", tmp_path / "resumed")
