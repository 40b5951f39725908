"""Each of the doctor's checks passes here, and fails on a planted fault."""

import json

import pytest
import torch

from distrl.agents import DQN
from distrl.cli import main
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.networks import Network
from distrl.replay import Replay
from distrl.runs.doctor import checks, examination
from distrl.runs.doctor.checks import CHECKED_CAPACITY
from distrl.training import auto
from distrl.training.groups import ParameterGroups
from tests.system.cards import pretend_card
from tests.training.graphs import RecordedGraph, pretend_graphs

SMALL = ["threads=1", "network.hidden=[16]", "network.torso.channels=[4,4,4]"]


@pytest.fixture(autouse=True)
def small_doctor(monkeypatch):
    compose = checks.compose_config
    monkeypatch.setattr(checks, "compose_config", lambda overrides: compose([*SMALL, *overrides]))
    monkeypatch.setattr(checks, "CHECKED_CAPACITY", 8000)
    monkeypatch.setattr(examination, "AGENTS", ["dqn"])


def doctor(capsys, monkeypatch, *arguments, only=None):
    """The exit status, the report, and the checks by name. All but `only` are stood in for."""
    for name in ("update", "replay_buffer", "resume", "graphs") if only else ():
        if name != only:
            monkeypatch.setattr(checks, f"check_{name}", lambda *arguments: "left out")
    status = main(["doctor", "--json", *(arguments or ["--device", "cpu"])])
    report = json.loads(capsys.readouterr().out)
    return status, report, {check["name"]: check for check in report["checks"]}


def only_failure(capsys, monkeypatch, name, only):
    status, report, found = doctor(capsys, monkeypatch, only=only)
    assert status == 1 and not report["passed"]
    assert [check["name"] for check in found.values() if check["status"] == "failed"] == [name]
    return f"{found[name]['detail']}. {found[name]['cure']}"


def in_bf16(monkeypatch):
    monkeypatch.setattr(auto, "has_fast_bf16", lambda device: True)


@pytest.mark.thorough
def test_a_sound_machine_passes(capsys, monkeypatch):
    status, report, found = doctor(capsys, monkeypatch)
    assert {name: check["status"] for name, check in found.items() if check["status"] != "passed"} == {
        "graphs": "skipped"
    }
    assert status == 0 and report["passed"] and report["versions"]["torch"] == torch.__version__


@pytest.mark.parametrize(
    ("card", "cure"), [({"starts": False}, "Update the driver"), ({"capability": (7, 0)}, "cu126")]
)
def test_a_card_that_does_not_fit_the_build_fails(card, cure, capsys, monkeypatch, tmp_path):
    pretend_card(monkeypatch, tmp_path, **card)
    status, _, found = doctor(capsys, monkeypatch, "--device", "auto")
    assert status == 1 and list(found) == ["device"] and cure in found["device"]["detail"]


def test_wrong_arithmetic_fails(capsys, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "matrix_power", lambda matrix, power: matrix)
    assert "sums to 4096" in only_failure(capsys, monkeypatch, "device", "device")


@pytest.mark.parametrize("agent", ["rainbow", "drq", "fqf"])
def test_random_agents_agree_in_both_precisions(agent, monkeypatch):
    in_bf16(monkeypatch)
    seen = checks.check_update("cpu", agent, make_emulators(checks.config_for("cpu"), 1))
    assert "in bf16 and" in seen and "in fp32" in seen


def test_two_devices_get_the_same_random_numbers():
    def draws(seed):
        with checks.HostRandomness():
            torch.manual_seed(seed)  # Another device's generator gives other numbers.
            return torch.cat(
                [torch.rand(3), torch.empty(3).normal_(), torch.randint(99, (3,)), torch.rand(3)]
            )

    assert torch.equal(draws(1), draws(2)) and not torch.equal(draws(1)[:3], draws(1)[-3:])


@pytest.mark.parametrize("loss_scale", [1, 1e-6])
@pytest.mark.thorough
def test_a_faulty_tuned_kernel_fails_however_small_the_gradient(loss_scale, capsys, monkeypatch):
    features, loss = Network.features, DQN.loss
    monkeypatch.setattr(DQN, "loss", lambda *arguments: loss_scale * loss(*arguments))
    monkeypatch.setattr(
        Network, "features", lambda *both: features(*both) * (1.05 if torch.backends.mkldnn.enabled else 1)
    )
    assert "in fp32, the gradient is off" in only_failure(capsys, monkeypatch, "update dqn", "update")


@pytest.mark.thorough
def test_a_faulty_bf16_kernel_fails(capsys, monkeypatch):
    in_bf16(monkeypatch)
    features = Network.features

    def faulty(network, observation):
        return (
            features(network, observation)
            .roll(int(network.dtype == torch.bfloat16), 0)
            .roll(int(network.dtype == torch.bfloat16), 1)
        )

    monkeypatch.setattr(Network, "features", faulty)
    said = only_failure(capsys, monkeypatch, "update dqn", "update")
    assert "in bf16, the gradient is off" in said and "precision=fp32" in said


@pytest.mark.thorough
def test_graphs_pass_and_faulty_ones_fail(capsys, monkeypatch):
    pretend_graphs(monkeypatch)
    assert doctor(capsys, monkeypatch, only="graphs")[2]["graphs dqn"]["status"] == "passed"
    monkeypatch.setattr(RecordedGraph, "replay", lambda graph: None)
    said = only_failure(capsys, monkeypatch, "graphs dqn", "graphs")
    assert "differs from eager" in said and "cuda_graphs=false" in said


@pytest.mark.thorough
def test_a_store_whose_late_tiles_land_elsewhere_fails(capsys, monkeypatch):
    class Overflowing(Replay):
        def add(self, *row):
            super().add(*row)
            self.frames._store_of_tiles[700_000:] = 0

    monkeypatch.setattr(checks, "Replay", Overflowing)
    assert "is not what was written" in only_failure(capsys, monkeypatch, "replay", "replay_buffer")


def test_the_checked_store_ends_beyond_what_32_bits_reach():
    assert (CHECKED_CAPACITY - 1000) * 84 * 84 > 2**31


@pytest.mark.thorough
def test_a_ring_too_large_for_the_machine_is_skipped(capsys, monkeypatch):
    monkeypatch.setattr("distrl.replay.tiles.available_memory", lambda: 10**6)
    status, _, found = doctor(capsys, monkeypatch, only="replay_buffer")
    assert status == 0 and found["replay"]["status"] == "skipped"


@pytest.mark.thorough
def test_a_resume_that_forgets_the_optimiser_fails(capsys, monkeypatch):
    monkeypatch.setattr(ParameterGroups, "load_state_dict", lambda groups, state: None)
    assert "than an unbroken one" in only_failure(capsys, monkeypatch, "resume", "resume")


def test_a_failure_is_printed_with_its_cure_and_hides_no_other_check(capsys, monkeypatch):
    def fails(*arguments):
        raise DistrlError("planted")

    for name in ("update", "resume"):
        monkeypatch.setattr(checks, f"check_{name}", fails)
    assert main(["doctor", "--device", "cpu"]) == 1
    out = capsys.readouterr().out
    assert "passed  replay" in out and "TMPDIR" in out and out.endswith("Failed: update dqn, resume.\n")


def test_a_bad_device_is_refused(capsys):
    assert main(["doctor", "--device", "gpu"]) == 2
    assert "must be" in capsys.readouterr().err
