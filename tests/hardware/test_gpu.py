import pytest
from torch.testing import assert_close

import distrl
from distrl.configs.layers import group_options
from distrl.hardware import graphs
from distrl.tensor_files import deserialise, serialise
from tests.hardware.graphs import RecordedGraph
from tests.support import ATARI, assert_same_run, step_until, trainer_for

ON_GPU = [*ATARI, "device=cuda", "deterministic=true"]
AGENTS = [f"agent={agent}" for agent in group_options("agent")] + ["imputation=closed_form"]
CASES = [pytest.param("cuda", agent, marks=pytest.mark.gpu) for agent in AGENTS]
CASES += [("cpu", "agent=bbf"), ("cpu", "imputation=scipy")]  # With a stand-in for the graphs.


def final_weights(*overrides):
    """The ring grows and wraps, the target is copied or reset, and the state is reloaded half way."""
    settings = [one for one in ON_GPU if "channels" not in one]
    with trainer_for(
        *settings, "replay.capacity=400", "learning.update_every_frames=32", *overrides
    ) as trainer:
        step_until(trainer, 1600)
        state, frames = deserialise(serialise(trainer.state_dict())), trainer.replay.frames.clone()
        step_until(trainer, 1700)
        trainer.load_state_dict(state)
        trainer.replay.frames.copy_(frames)
        step_until(trainer, 2400)
        return trainer.weights.model()


@pytest.mark.parametrize(("device", "agent"), CASES)
def test_graphs_agree_with_eager(device, agent, monkeypatch):
    replayed = set()

    class Watched(graphs.GRAPHS.get(device, RecordedGraph)):
        def replay(self):
            replayed.add(id(self))
            super().replay()

    monkeypatch.setitem(graphs.GRAPHS, device, Watched)
    eager = final_weights(f"device={device}", agent, "cuda_graphs=false")
    assert not replayed
    assert_close(final_weights(f"device={device}", agent), eager, atol=0, rtol=0)
    assert len(replayed) == 4


@pytest.mark.gpu
@pytest.mark.parametrize("agent", ["imputation=scipy", "imputation=closed_form", "agent=rainbow"])
def test_a_resumed_run_equals_an_unbroken_one(agent, tmp_path):
    command = [*ON_GPU, agent, "imputation.workers=2"]
    distrl.train([*command, f"run_dir={tmp_path}/unbroken"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed", "frames=1200"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed"])
    assert_same_run(tmp_path / "unbroken", tmp_path / "resumed")
