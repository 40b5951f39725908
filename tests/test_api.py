import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch

import distrl
from distrl.errors import DistrlError
from distrl.maths import Particles, particles
from distrl.stored import RunFolder
from tests.support import CARTPOLE, assert_same_run

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_callback_hears_each_evaluation_and_may_stop_the_run(tmp_path):
    heard = []
    unbroken = distrl.train([*CARTPOLE, "agent=dqn", f"run_dir={tmp_path}/a"], on_evaluation=heard.append)
    assert heard == distrl.read_results(unbroken)
    assert [row.frames for row in heard] == [200, 400, 600]

    def prune(result):
        raise OSError("pruned")

    with pytest.raises(OSError, match="pruned"):
        distrl.train([*CARTPOLE, "agent=dqn", f"run_dir={tmp_path}/b"], on_evaluation=prune)
    assert RunFolder(tmp_path / "b").read_record().status == "stopped"
    assert_same_run(distrl.train([*CARTPOLE, "agent=dqn", f"run_dir={tmp_path}/b"]), unbroken)


@pytest.mark.parametrize(
    ("handler", "error", "message"),
    [
        (signal.default_int_handler, KeyboardInterrupt, None),
        (signal.SIG_IGN, DistrlError, "SIGINT stopped the run at 201 frames"),  # As after a script's `&`.
        (lambda *_: None, DistrlError, "SIGINT stopped the run at 201 frames"),
    ],
    ids=["default", "ignored", "handled"],
)
@pytest.mark.thorough
def test_ctrl_c_saves_and_then_interrupts_the_caller(handler, error, message, tmp_path, request):
    inherited = signal.signal(signal.SIGINT, handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with pytest.raises(error, match=message):
        distrl.train(
            [*CARTPOLE, f"run_dir={tmp_path}"], on_evaluation=lambda _: signal.raise_signal(signal.SIGINT)
        )
    assert RunFolder(tmp_path).read_record().frames == 201


def test_training_leaves_the_callers_torch_as_it_was(tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    distrl.train([*CARTPOLE, "frames=90", "threads=2", f"run_dir={tmp_path}"])
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


def test_a_policy_computes_in_full_fp32_and_leaves_the_callers_switches(tmp_path):
    policy, seen = distrl.load_policy(distrl.train([*CARTPOLE, "frames=90", f"run_dir={tmp_path}"])), []
    convolutions = torch.backends.cudnn.conv
    policy.as_module().network.register_forward_hook(lambda *_: seen.append(convolutions.fp32_precision))
    observations = torch.zeros(1, 4)
    policy.actions(observations), policy.distributions(observations)
    assert seen == ["ieee"] * 2 and convolutions.fp32_precision == "tf32"


@pytest.mark.thorough
def test_training_sets_none_of_cudas_environment_variables(tmp_path):
    script = f"""
import os, torch
before = dict(os.environ)
import distrl
distrl.train({CARTPOLE} + ["agent=dqn", "frames=90", "deterministic=true", "run_dir=run"])
assert not [name for name in os.environ.keys() - before.keys() if "CU" in name]
"""
    others = {name: value for name, value in os.environ.items() if name != "CUBLAS_WORKSPACE_CONFIG"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=others, check=True)


@pytest.mark.thorough
def test_a_script_with_no_main_guard_trains_twice_with_any_number_of_workers(tmp_path):
    script = f"""
import distrl
for workers in (0, 2):
    distrl.train({CARTPOLE} + ["frames=240", f"imputation.workers={{workers}}", f"run_dir={{workers}}"])
"""
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert_same_run(tmp_path / "0", tmp_path / "2")


def test_a_policy_gives_actions_and_distributions(tmp_path):
    policy = distrl.load_policy(distrl.train([*CARTPOLE, "agent=c51", "frames=90", f"run_dir={tmp_path}"]))
    observations = np.random.default_rng(0).normal(size=(5, 4))
    distributions = policy.distributions(observations)
    assert isinstance(distributions, Particles) and distributions.values.shape == (5, 2, 51)
    torch.testing.assert_close(particles.mean(distributions), policy.action_values(observations))
    assert policy.actions(observations).tolist() == policy.action_values(observations).argmax(-1).tolist()
    with pytest.raises(DistrlError, match=r"shape \[B, 4\]"):
        policy.actions(np.zeros(4))


def test_a_policy_plays_on_one_thread_however_many_cores_there_are(tmp_path, monkeypatch):
    run = distrl.train([*CARTPOLE, "agent=dqn", "frames=30", f"run_dir={tmp_path}"])
    monkeypatch.setattr("distrl.training.auto.usable_cores", lambda: 16)
    assert distrl.load_policy(run).config.threads == 1


@pytest.mark.parametrize(
    ("risk", "action"), [("mean", 0), ("cvar:0.5", 1), ("expectile:0.1", 1), ("expectile:0.9", 0)]
)
@pytest.mark.thorough
def test_a_cautious_policy_prefers_the_sure_thing(risk, action, tmp_path):
    run = distrl.train(
        [*CARTPOLE, "agent=qr_dqn_1", "agent.num_quantiles=2", "frames=30", f"run_dir={tmp_path}"]
    )
    model = torch.load(run / "model.pt")
    model["head.output.weight"].zero_()
    model["head.output.bias"].copy_(torch.tensor([-5, 9, 1, 1]))  # A gamble with mean 2, and a sure 1.
    torch.save(model, run / "model.pt")
    assert distrl.load_policy(run).actions(np.zeros((1, 4)), risk).tolist() == [action]


@pytest.mark.thorough
def test_the_optuna_example_stops_the_trials_that_its_pruner_picks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["", *CARTPOLE, "frames=90", "eval.every_frames=45"])
    monkeypatch.setattr(optuna.pruners.MedianPruner, "prune", lambda self, study, trial: trial.number >= 3)
    study = runpy.run_path(str(EXAMPLES / "optuna_search.py"))["study"]
    records = [RunFolder(run).read_record() for run in tmp_path.glob("runs/optuna/*")]
    assert sorted((r.status, r.frames) for r in records) == [("finished", 90)] * 3 + [("pruned", 45)] * 5
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 3 + ["PRUNED"] * 5


def test_a_pruned_run_says_so_and_can_be_continued_to_the_same_bits(tmp_path):
    def prune(result):
        raise distrl.errors.Pruned

    settings = [*CARTPOLE, "agent=dqn", f"run_dir={tmp_path}/a"]
    with pytest.raises(distrl.errors.Pruned):
        distrl.train(settings, on_evaluation=prune)
    assert RunFolder(tmp_path / "a").read_record().status == "pruned"
    assert not any("unfinished" in warning for warning in distrl.scores(tmp_path / "a")["warnings"])
    assert_same_run(distrl.train(settings), distrl.train([*settings, f"run_dir={tmp_path}/b"]))


def test_the_metrics_that_are_read_are_those_that_were_logged(tmp_path):
    heard = {}

    def hear(frames, values):
        for name, value in values.items():
            heard.setdefault(name, {})[frames] = pytest.approx(value)

    run = distrl.train(
        [*CARTPOLE, "agent=dqn", "log.every_frames=100", f"run_dir={tmp_path}"], on_metrics=hear
    )
    assert distrl.read_metrics(run) == heard and len(heard["train/loss"]) > 2
    (events,) = (run / "tensorboard").iterdir()
    events.write_bytes(events.read_bytes()[:-5])  # A kill may cut the last point short.
    assert list(distrl.read_metrics(run)["eval/return"]) == [200, 400]
    with pytest.raises(DistrlError, match="not a run"):
        distrl.read_metrics(tmp_path / "nowhere")


def test_the_public_modules_need_only_import_distrl():
    names = "errors.DistrlError", "maths.expectile.impute", "maths.categorical.project", "agents.Agent"
    script = "import distrl; " + "; ".join(f"print(distrl.{name}.__name__)" for name in names)
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["DistrlError", "impute", "project", "Agent"]


def test_one_string_of_overrides_is_refused_with_the_list_to_write():
    with pytest.raises(DistrlError, match=r"\['agent=c51', 'seed=1'\]"):
        distrl.train("agent=c51 seed=1")


def test_overrides_may_be_a_dict(tmp_path):
    listed = distrl.train(
        [*CARTPOLE, "frames=90", "optimizer.max_grad_norm=null", "optimizer.lr=1e-3", f"run_dir={tmp_path}/a"]
    )
    overrides = dict(override.split("=") for override in CARTPOLE) | {
        "frames": np.int64(90),
        "network.hidden": [16],
        "optimizer": {"max_grad_norm": None, "lr": 1e-3},
        "log.progress": False,
        "run_dir": tmp_path / "b, or another",
    }
    assert_same_run(distrl.train(overrides), listed)


def test_dir_lists_the_names_that_the_docs_make_public():
    page = (EXAMPLES.parent / "docs/python.md").read_text()
    assert set(dir(distrl)) == set(re.findall(r"^\| `distrl\.(\w+)", page, re.MULTILINE))
    assert all(getattr(distrl, name) for name in dir(distrl))


def test_a_policy_takes_observations_that_are_a_reversed_view(tmp_path):
    policy = distrl.load_policy(distrl.train([*CARTPOLE, "agent=dqn", "frames=30", f"run_dir={tmp_path}"]))
    backwards = np.arange(8, dtype=np.float32).reshape(2, 4)[::-1]
    assert policy.action_values(backwards).equal(policy.action_values(backwards.copy()))


def test_every_function_finds_a_run_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert distrl.train([*CARTPOLE, "agent=dqn", "frames=200", "run_dir=~/run"]) == tmp_path / "run"
    assert len(distrl.read_results("~/run")) == len(distrl.read_metrics("~/run")["eval/return"]) == 1
    assert len(distrl.scores("~/run").rows()) == 1
    policy = distrl.load_policy("~/run", device=torch.device("cpu"))
    with pytest.raises(DistrlError, match="one array or tensor"):
        policy.actions(distrl.make_env(policy).reset())
    with pytest.raises(DistrlError, match="run_dir="):
        distrl.train(tmp_path / "run")


def test_no_run_dir_means_the_default_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = dict(one.split("=") for one in CARTPOLE) | {"agent": "dqn", "frames": 30}
    assert distrl.train(settings | {"run_dir": None}) == distrl.train(settings)
