import json
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import distrl
from distrl.agents import DQN
from distrl.cli import main
from distrl.configs.shipped import group_options
from distrl.networks import MLP
from distrl.system.outputs import SIGNATURE
from tests.support import CARTPOLE

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

BRIEF = ["preset=smoke", "device=cpu", "frames=8", "env.max_game_frames=40", "eval.episodes=1"]
BRIEF += ["imputation.workers=0", "network.hidden=[16]", "log.progress=false"]
VECTORS = [*CARTPOLE, "frames=120", "log.progress=false"]

# Between them they have every network, every head and every way to impute.
CASES = {
    "nature": [*BRIEF, "agent=dqn"],
    "small": [*BRIEF, "agent=qr_dqn_1", "network=small"],
    "patches": [*BRIEF, "agent=der"],
    "padded": [*BRIEF, "agent=drq"],
    "impala": [*BRIEF, "agent=s51", "network=impala"],
    "wide_impala": [*BRIEF, "agent=bbf"],
    "spectral_impala": [*BRIEF, "agent=btr"],
    "hadamax": [*BRIEF, "agent=pqn", "network=hadamax", "network.torso.channels=[4,4,4]"],
    "grid": ["game=MinAtar/Breakout-v1", "agent=hl_gauss", "device=cpu", "frames=8", "eval.episodes=1"],
    "mlp": [*VECTORS, "agent=er_dqn", "imputation=closed_form"],
    "fourier": [*(one for one in VECTORS if "widths" not in one), "agent=fqf", "network=fourier"],
    "noisy iqn": [*VECTORS, "agent=iqn", "network.noisy=true", "env.frame_stack=2"],
}


def exported(overrides, folder, *options):
    run_dir = distrl.train([*overrides, f"run_dir={folder}/run"])
    assert main(["export", str(run_dir), "--out", f"{folder}/new/policy.onnx", *options]) == 0
    return run_dir, onnx.load(folder / "new/policy.onnx")


def run_onnx(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    found = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    return {output.name: torch.from_numpy(x) for output, x in zip(session.get_outputs(), found, strict=True)}


def random_numbers_as_inputs(model):
    """So that both sides can be given the same ones. Returns their names, in the order drawn."""
    nodes = [node for node in model.graph.node if node.op_type.startswith("Random")]
    for node in nodes:
        model.graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], 1, None))
        model.graph.node.remove(node)
    return [node.output[0] for node in nodes]


def with_draws(function, *arguments):
    draws = []

    class Keeping(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if function in (torch.rand, torch.randn):
                draws.append(result.clone())
            return result

    torch.manual_seed(0)
    with Keeping():
        return function(*arguments), draws


def test_the_cases_cover_every_network():
    assert set(group_options("network")) <= set(CASES)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.thorough("mlp")
def test_onnx_runtime_agrees_with_load_policy_at_any_batch_size(case, tmp_path, capsys):
    if case == "grid":
        pytest.importorskip("minatar")
    run_dir, model = exported(CASES[case], tmp_path)
    policy, names = distrl.load_policy(run_dir), random_numbers_as_inputs(model)
    assert ("draws random numbers" in capsys.readouterr().out) == bool(names)
    assert bool(names) == (policy.config.agent["_target_"] == "distrl.agents.IQN")
    policy.config.eval.noise = False  # The file has a noisy layer's mean weights.
    for batch in (1, 2, 7):
        observations = policy.as_module().example(batch)
        values, draws = with_draws(policy.action_values, observations)
        distributions, _ = with_draws(policy.distributions, observations)
        found = run_onnx(model, observations=observations, **dict(zip(names, draws, strict=True)))
        assert list(found) == ["action_values", "distribution_values", "distribution_weights"]
        assert_close(list(found.values()), [values, *distributions], atol=2e-5, rtol=1e-3)


def test_scipys_distribution_is_left_out_and_the_file_describes_itself(tmp_path, capsys):
    run_dir, model = exported([*VECTORS, "agent=er_dqn"], tmp_path)
    assert "It has no distribution: a solver imputes it" in capsys.readouterr().out
    policy, observations = distrl.load_policy(run_dir), torch.randn(5, 4)
    expected = {"action_values": policy.action_values(observations)}
    assert_close(run_onnx(model, observations=observations), expected)
    seen = torch.from_numpy(distrl.make_env(policy).reset(seed=0)[0][None])
    assert_close(run_onnx(model, observations=seen), {"action_values": policy.action_values(seen)})
    described = {entry.key: entry.value for entry in model.metadata_props}
    assert (described["game"], json.loads(described["actions"])) == ("CartPole-v1", policy.action_names)
    assert b".py" not in model.SerializeToString()
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["policy.onnx"]


def test_checkpoint_chooses_the_network(tmp_path):
    overrides = [*CARTPOLE, "agent=dqn", "checkpoint.keep_every_frames=300"]
    run_dir, model = exported(overrides, tmp_path, "--checkpoint", "300")
    observations = torch.randn(5, 4)
    found = run_onnx(model, observations=observations)["action_values"]
    assert_close(found, distrl.load_policy(run_dir, checkpoint=300).action_values(observations))
    assert not torch.allclose(found, distrl.load_policy(run_dir).action_values(observations), atol=1e-3)


def test_torch_export_works_on_an_atari_policy(tmp_path):
    policy = distrl.load_policy(distrl.train([*BRIEF, "agent=c51", f"run_dir={tmp_path}"]))
    module = policy.as_module()
    program = torch.export.export(
        module, (module.example(2),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    observations = module.example(5)
    expected = (policy.action_values(observations), *policy.distributions(observations))
    assert_close(program.module()(observations), expected)


def test_an_impute_that_cannot_be_exported_costs_only_the_distribution(tmp_path, monkeypatch, capsys):
    impute = DQN.impute
    monkeypatch.setattr(DQN, "impute", lambda agent, x: impute(agent, torch.from_numpy(np.sort(x.detach()))))
    _, model = exported([*VECTORS, "agent=dqn"], tmp_path)
    assert [output.name for output in model.graph.output] == ["action_values"]
    assert "`impute` cannot be exported" in capsys.readouterr().out


def test_bad_input_gets_a_line_and_keeps_the_old_file(tmp_path, monkeypatch, capsys):
    run_dir, out = distrl.train([*VECTORS, "agent=dqn", f"run_dir={tmp_path}/run"]), tmp_path / "old.onnx"
    out.write_text(SIGNATURE)

    def refusal(*arguments):
        assert main(["export", *map(str, arguments)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert out.read_text() == SIGNATURE
        return line

    assert "ends in .onnx" in refusal(run_dir, "--out", tmp_path / "policy.pt")
    assert "nowhere" in refusal(tmp_path / "nowhere", "--out", out)
    assert "77" in refusal(run_dir, "--out", out, "--checkpoint", "77")
    forward = MLP.forward
    monkeypatch.setattr(MLP, "forward", lambda torso, x: forward(torso, x) + torch.zeros(len(x), 1))
    assert "x.shape[0] where it has len(x)" in refusal(run_dir, "--out", out)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.setattr(sys, "executable", "/my env/python")
    assert "onnxscript: '/my env/python' -m pip install 'distrl[export]'" in refusal(run_dir, "--out", out)
