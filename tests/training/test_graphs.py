"""A run's protection from faulty graphs, shown with a CPU's stand-in for them."""

import random

import pytest
import torch

import distrl
from distrl.agents import DQN
from distrl.cli import main
from distrl.configs.compose import compose
from distrl.configs.shipped import group_options
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.runs.trials.agreement import graph_fault
from distrl.stored import RunFolder
from distrl.training.auto import resolve_auto
from distrl.training.learner import Learner
from tests.support import CARTPOLE, assert_same_run
from tests.training.graphs import RecordedGraph, pretend_graphs

SMALL = ["preset=smoke", "device=cpu", "network.hidden=[16]", "learning.batch_size=4"]
DQN_RUN = [*CARTPOLE, "agent=dqn"]


class NeverCaptures(RecordedGraph):
    def capture(self):
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing\nand much more")


class RunsOutOfMemory(RecordedGraph):
    def capture(self):
        raise torch.OutOfMemoryError("CUDA out of memory")


class SkipsAnOperation(RecordedGraph):
    def capture(self):
        super().capture()
        self.operations = [one for one in self.operations if "adam" not in str(one[0])]


class RepeatsItsRandomNumbers(RecordedGraph):
    def replay(self):
        torch.manual_seed(0)
        super().replay()


def fault_of(*overrides):
    config = resolve_auto(compose(overrides).config)  # Not every agent uses each of the small sizes.
    return graph_fault(config, make_emulators(config, 1))


@pytest.mark.parametrize("agent", group_options("agent"))
@pytest.mark.thorough("er_dqn", "rainbow", "pqn")
def test_every_agents_replay_equals_eager(agent, monkeypatch):
    pretend_graphs(monkeypatch)
    assert fault_of(*SMALL, f"agent={agent}", "precision=fp32") is None


@pytest.mark.parametrize("settings", [["imputation=closed_form"], ["agent=spr", "precision=bf16"]])
def test_so_do_the_closed_forms_and_bf16s(settings, monkeypatch):
    pretend_graphs(monkeypatch)
    assert fault_of(*SMALL, *settings) is None


def test_a_python_number_frozen_into_the_graph_is_seen(monkeypatch):
    pretend_graphs(monkeypatch)
    loss = DQN.loss

    def growing_loss(agent, *arguments):
        agent.calls = getattr(agent, "calls", 0) + 1
        return agent.calls * loss(agent, *arguments)

    monkeypatch.setattr(DQN, "loss", growing_loss)
    assert "differs from eager" in fault_of(*DQN_RUN)


def test_a_wait_for_the_device_is_seen(monkeypatch):
    pretend_graphs(monkeypatch)
    monkeypatch.setattr(DQN, "mean", lambda agent, statistics: statistics[..., 0] - statistics.max().item())
    assert "not permitted when stream is capturing" in fault_of(*DQN_RUN)


def test_kernels_that_add_in_any_order_raise_no_false_alarm(monkeypatch):
    pretend_graphs(monkeypatch)
    loss, unseeded = DQN.loss, random.Random(0)

    def unrepeatable_loss(agent, *arguments):
        wobble = 1 if torch.are_deterministic_algorithms_enabled() else unseeded.uniform(0.5, 2)
        return wobble * loss(agent, *arguments)

    monkeypatch.setattr(DQN, "loss", unrepeatable_loss)
    assert fault_of(*DQN_RUN) is None
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize("reported_by", ["update", "is_finite"])  # At once, or at the next wait for the GPU.
def test_a_kernels_crash_is_not_blamed_on_graphs(reported_by, tmp_path, monkeypatch, capsys):
    def crash(learner):
        raise torch.AcceleratorError("CUDA error: misaligned address")

    pretend_graphs(monkeypatch)
    monkeypatch.setattr(Learner, reported_by, crash)
    assert main(["train", *DQN_RUN, f"run_dir={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "the GPU failed" in line and "misaligned address" in line and "graph" not in line


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    return distrl.train([*DQN_RUN, f"run_dir={tmp_path_factory.mktemp('plain')}"])


def test_the_comparison_and_the_graphs_change_nothing_that_is_learnt(plain_run, tmp_path, monkeypatch):
    replays = []

    class Counted(RecordedGraph):
        def replay(self):
            replays.append(self)
            super().replay()

    pretend_graphs(monkeypatch, Counted)
    assert_same_run(distrl.train([*DQN_RUN, f"run_dir={tmp_path}"]), plain_run)
    assert RunFolder(tmp_path).read_record().eager_because is None
    assert len(replays) > 300


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (NeverCaptures, "capturing a CUDA graph failed: RuntimeError: CUDA error: operation not permitted"),
        (RunsOutOfMemory, "too little memory"),
        (SkipsAnOperation, "differs from eager"),
        (RepeatsItsRandomNumbers, "differs from eager"),
    ],
)
@pytest.mark.thorough
def test_a_run_with_faulty_graphs_says_so_records_it_and_learns_the_same(
    graph, words, plain_run, tmp_path, monkeypatch, capsys
):
    pretend_graphs(monkeypatch, graph)
    for frames in (400, 600):
        distrl.train([*DQN_RUN, f"run_dir={tmp_path}", f"frames={frames}"])
        (line,) = capsys.readouterr().err.splitlines()
        assert words in line and "trains eagerly" in line
        assert words in RunFolder(tmp_path).read_record().eager_because
    assert_same_run(tmp_path, plain_run)


def test_the_key_turns_graphs_and_their_comparison_off(tmp_path, monkeypatch, capsys):
    pretend_graphs(monkeypatch, NeverCaptures)
    distrl.train([*DQN_RUN, f"run_dir={tmp_path}", "cuda_graphs=false"])
    assert not capsys.readouterr().err


def test_a_capture_that_breaks_the_device_names_the_cure(tmp_path, monkeypatch):
    class Poisons(NeverCaptures):
        def capture(self):
            monkeypatch.setattr(Learner, "update", lambda learner: NeverCaptures.capture(self))
            super().capture()

    pretend_graphs(monkeypatch, Poisons)
    with pytest.raises(DistrlError, match="start with cuda_graphs=false"):
        distrl.train([*DQN_RUN, f"run_dir={tmp_path}"])
    assert not RunFolder(tmp_path).holds_run()
