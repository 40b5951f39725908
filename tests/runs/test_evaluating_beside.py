"""A run that evaluates beside training ends bit for bit as one that stops to evaluate."""

import shutil
import signal
from pathlib import Path

import pytest
import torch

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.runs import loop, start
from distrl.runs.checkpoint import Checkpoint
from distrl.runs.evaluations import has_cores_to_spare
from distrl.stored import RunFolder
from distrl.training.trainer import Trainer
from tests.runs.test_survival import on_call
from tests.support import ATARI, CARTPOLE, assert_same_run, same_tensors

# An evaluation lasts for about 40 rounds of training, and the next is due after 67.
RUN = [*CARTPOLE, "agent=rainbow", "env.threads=3", "eval.episodes=8", "eval.num_envs=2", "precision=bf16"]
RUN += ["exploration.initial_epsilon=0.5"]


def beside(patch):
    patch.setattr(loop, "has_cores_to_spare", lambda config: True)


def assert_same_folder(first, second):
    assert_same_run(first, second)
    (ours,), (theirs,) = (folder.glob("kept/best-*") for folder in (first, second))
    assert ours.name == theirs.name and same_tensors(torch.load(ours), torch.load(theirs))


def evaluation_in_checkpoint(folder):
    return RunFolder(folder).read_manifest() and Checkpoint(RunFolder(folder)).load_state()["evaluation"]


@pytest.fixture(scope="module")
def stopping(tmp_path_factory):
    return distrl.train([*RUN, f"run_dir={tmp_path_factory.mktemp('stopping')}"])


@pytest.mark.parametrize("resumes_beside", [True, False])
def test_a_signal_saves_the_evaluation_in_progress(resumes_beside, stopping, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        beside(patch)
        on_call(patch, Trainer, "step", 90, lambda: signal.raise_signal(signal.SIGTERM))
        assert main(["train", *RUN, f"run_dir={tmp_path}"]) == 143
    assert evaluation_in_checkpoint(tmp_path)["frames"] == 200 and not distrl.read_results(tmp_path)
    if resumes_beside:
        beside(monkeypatch)
    assert_same_folder(distrl.train([f"run_dir={tmp_path}"]), stopping)


@pytest.mark.thorough
def test_killed_before_any_checkpoint_or_result_is_renamed(stopping, tmp_path, monkeypatch):
    copies, replace = [], Path.replace

    def copy_then_replace(partial, path):
        if path.name.startswith(("manifest", "results", "best")):
            copies.append(shutil.copytree(tmp_path / "run", tmp_path / f"killed-{len(copies)}"))
        return replace(partial, path)

    beside(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        assert_same_folder(distrl.train([*RUN, f"run_dir={tmp_path}/run"]), stopping)
    assert any(map(evaluation_in_checkpoint, copies))
    for copy in copies:
        assert_same_folder(distrl.train([*RUN, f"run_dir={copy}"]), stopping)


def test_an_evaluation_that_outlasts_its_period_is_finished_before_the_next(tmp_path, monkeypatch):
    settings = [*ATARI, "agent=dqn", "threads=1", "frames=1200", "eval.every_frames=300", "eval.episodes=2"]
    stopping = distrl.train([*settings, "env.threads=1", f"run_dir={tmp_path}/stopping"])
    results = []
    on_call(
        monkeypatch, Trainer, "step", 50, lambda: results.extend(distrl.read_results(tmp_path / "beside"))
    )
    assert_same_folder(distrl.train([*settings, "env.threads=8", f"run_dir={tmp_path}/beside"]), stopping)
    assert not results  # At 400 frames, training had gone on without the result of 300.


def test_a_mark_and_a_callback_see_a_finished_evaluation(tmp_path, monkeypatch):
    beside(monkeypatch)
    ending = start.train(compose_config([*RUN, f"run_dir={tmp_path}"]), start.Control(until=400))
    assert [row.frames for row in ending.folder.read_results()] == [200, 400]
    seen = []
    distrl.train(
        [*RUN, "frames=900", f"run_dir={tmp_path}"],
        on_evaluation=lambda row: seen.append(ending.folder.read_record().frames - row.frames),
    )
    assert seen == [0, 1, 0]  # A round is three frames.


@pytest.mark.parametrize(
    ("settings", "has"),
    [
        ("device=cuda env.threads=8", True),
        ("device=cuda env.threads=16 agent=pqn", True),
        ("device=cuda env.threads=4 imputation.workers=12", True),
        ("device=cuda env.threads=2", False),
        ("device=cuda env.threads=1 num_envs=1", False),
        ("device=cpu env.threads=8 threads=8", False),
        ("device=cuda env.threads=16 game=CartPole-v1", False),
    ],
)
def test_which_runs_have_cores_to_spare(settings, has):
    assert has_cores_to_spare(compose_config(["imputation.workers=0", *settings.split()])) == has
