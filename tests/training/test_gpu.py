import pytest
from torch.testing import assert_close

import distrl
from distrl.configs.shipped import group_options
from distrl.system.tensor_files import deserialise, serialise
from distrl.training import graphs
from tests.support import (
    ATARI,
    Corridor,
    assert_same_run,
    held_frames,
    network_of,
    restore_frames,
    step_until,
    trainer_for,
)
from tests.training.graphs import RecordedGraph

ON_GPU = [*ATARI, "device=cuda", "deterministic=true"]
AGENTS = [f"agent={agent}" for agent in group_options("agent")] + ["imputation=closed_form"]
CASES = [pytest.param("cuda", agent, marks=pytest.mark.gpu) for agent in AGENTS]
# These have a stand-in for the graphs.
CASES += [
    pytest.param("cpu", agent, marks=pytest.mark.thorough) for agent in ("agent=bbf", "imputation=scipy")
]


def final_weights(*overrides):
    """The ring grows and wraps, the target is copied or reset, and the state is reloaded half way."""
    settings = [one for one in ON_GPU if "channels" not in one]
    with trainer_for(
        *settings, "replay.capacity=400", "learning.update_every_frames=32", *overrides
    ) as trainer:
        step_until(trainer, 1600)
        state, frames = deserialise(serialise(trainer.state_dict())), held_frames(trainer)
        step_until(trainer, 1700)
        trainer.load_state_dict(state)
        restore_frames(trainer, frames)
        step_until(trainer, 2400)
        return network_of(trainer)


@pytest.mark.parametrize(("device", "agent"), CASES)
def test_graphs_agree_with_eager(device, agent, monkeypatch):
    replayed = set()

    class Watched(graphs.GRAPHS.get(device, RecordedGraph)):
        def __init__(self, function, device):
            super().__init__(function, device)
            self.function = function

        def replay(self):
            replayed.add(self.function)
            super().replay()

    monkeypatch.setitem(graphs.GRAPHS, device, Watched)
    eager = final_weights(f"device={device}", agent, "cuda_graphs=false")
    assert not replayed
    assert_close(final_weights(f"device={device}", agent), eager, atol=0, rtol=0)
    assert len(replayed) == 5


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu), "cpu"])
def test_graphs_follow_the_tiles_when_they_move(device, monkeypatch):
    """The pictures turn to noise only once every graph is captured."""
    captures = []

    class Watched(graphs.GRAPHS.get(device, RecordedGraph)):
        def capture(self):
            captures.append(self)
            super().capture()

    class BlankAtFirst(Corridor):
        shown = 0

        def frames(self):
            self.shown += 1
            return super().frames() * (self.shown > 40)

    def trained(*overrides):
        settings = [*ON_GPU, f"device={device}", "agent=dqn", "num_envs=4", "learning.block_updates=1"]
        settings += ["learning.start_frames=160", "replay.capacity=2000", *overrides]
        with trainer_for(*settings, emulators=BlankAtFirst) as trainer:
            step_until(trainer, 16 * 38)
            assert trainer.replay.frames.moves == 0
            step_until(trainer, 16 * 150)
            assert trainer.replay.frames.moves > 0
            return network_of(trainer)

    monkeypatch.setitem(graphs.GRAPHS, device, Watched)
    assert_close(trained(), trained("cuda_graphs=false"), atol=0, rtol=0)
    assert len(captures) > 4


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("cpu", marks=pytest.mark.thorough)]
)
@pytest.mark.parametrize("agent", ["imputation=scipy", "imputation=closed_form", "agent=rainbow"])
def test_a_resumed_run_equals_an_unbroken_one(device, agent, tmp_path):
    command = [*ON_GPU, f"device={device}", agent, "imputation.workers=2", "frames=2400"]
    distrl.train([*command, f"run_dir={tmp_path}/unbroken"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed", "frames=1200"])
    distrl.train([*command, f"run_dir={tmp_path}/resumed"])
    assert_same_run(tmp_path / "unbroken", tmp_path / "resumed")
