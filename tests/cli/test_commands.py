import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import distrl
from distrl.cli import COMMANDS, main
from tests.support import ATARI, CARTPOLE


@pytest.fixture(scope="module")
def atari_run(tmp_path_factory):
    return distrl.train([*ATARI, "frames=1200", f"run_dir={tmp_path_factory.mktemp('atari')}"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("game=pnog", "Did you mean pong"),
        ("game=ALE/Pnog-v5", "unknown game"),
        ("game=Cartpole-v1", "CartPole-v1"),
        ("game=cartpole", "Did you mean CartPole-v1"),
        ("game=pong,breakout", "distrl train -m"),
        ("agent=qrdqn", "qr_dqn_1"),
        ("agent=c51,dqn", "distrl train -m"),
        ("agent=mine.py", "give its YAML file"),
        ("preset=fast", "quick"),
        ("imputation=closed", "closed_form"),
        ("sed=1", "Did you mean seed"),
        ("lr=0.1", "optimizer.lr"),
        ("optimizer=adam", "optimizer.name"),
        ("agent.num_expectile=5", "agent.num_expectiles"),
        ("pong", "expected key=value"),
        ("seed=1,2", "distrl train -m"),
        ("seed=-1", "seed must be at least 0"),
        ("seed=one", "seed=one"),
        ("frames=2M", "frames: write 2M as 2e6"),
        ("replay.capacity=100k", "write 100k as 100e3"),
        ("frames=1.5", "frames=1.5"),
        ("frames=null", "frames"),
        ("threads=0", "threads must be at least 1"),
        ("threads=many", "threads must be auto or a whole number"),
        ("optimizer.lr=nan", "optimizer.lr must be finite"),
        ("optimizer.name=adamw", "optimizer.name"),
        ("learning.discount=1.5", "learning.discount must be at most 1"),
        ("learning.start_frames=8", "learning.start_frames must be at least 64"),
        ("learning.target_every_frames=100", "multiple of learning.update_every_frames"),
        ("network.hidden=512", "network.hidden"),
        ("network.hidden=[0]", "network.hidden must be at least 1"),
        ("network.torso.channels=[8]", "network.torso.channels"),
        ("env.frame_size=16", "env.frame_size=16"),
        ("agent.num_expectiles=10", "agent.num_expectiles must be odd"),
        ("agent.num_expectiles=many", "agent.num_expectiles must be of type int"),
        ("+agent.colour=red", "colour"),
        ("agent=c51 agent.min_return=20", "agent.min_return must be below"),
        ("agent=munchausen_dqn learning.double_q=true", "no argmax"),
        ("agent=missing.yaml", "is not a file"),
        ("device=gpu", "device must be"),
        ("device=cuda:99", "device=cuda:99 is not there"),
        ("precision=fp16", "precision"),
        ("game=Pendulum-v1", "discrete"),
        ("game=FrozenLake-v1 network=grid", "for vectors"),
        ("game=CartPole-v1 preset=paper", "preset=control"),
        ("game=CartPole-v1 network=nature", "network=mlp"),
        ("network=fourier", "network.torso.order"),
        ("replay.capacity=1000000000 preset=smoke", "lower replay.capacity"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(overrides, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *overrides.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "$" not in line
    assert not list(tmp_path.iterdir())


def test_a_folder_with_someone_elses_files_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    assert main(["train", *CARTPOLE, f"run_dir={tmp_path}"]) == 2
    assert "holds results.csv but is not a run" in capsys.readouterr().err
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_help_works_for_every_command_without_torch():
    code = f"""
import contextlib, sys
from distrl.cli import main
for command in {[[], *([name] for name in COMMANDS)]}:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
assert "torch" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(f"usage: distrl {name}" in output for name in COMMANDS)


def test_a_mistyped_command(capsys):
    assert main(["trian"]) == 2
    assert "Did you mean train" in capsys.readouterr().err


def test_training_shows_a_summary_and_plain_progress(tmp_path, capsys):
    main(["train", *CARTPOLE, "frames=100", f"run_dir={tmp_path}"])
    output = capsys.readouterr().out
    for part in (
        "er_dqn",
        "CartPole-v1",
        "control",
        "cpu",
        str(tmp_path),
        "frames/s",
        "recent return",
        "left",
    ):
        assert part in output
    assert "\r" not in output


def test_evaluate(atari_run, capsys):
    def returns(*options):
        assert (
            main(["evaluate", str(atari_run), "--episodes", "3", "--epsilon", "1", "--json", *options]) == 0
        )
        return json.loads(capsys.readouterr().out)["returns"]

    assert len(returns()) == 3
    assert main(["evaluate", str(atari_run), "--risk", "cvar:0.25"]) == 0
    assert "er_dqn on breakout: mean return" in capsys.readouterr().out


def test_evaluate_reads_frames_as_the_other_commands_do(atari_run, capsys):
    for frames in ("1000", "1e3", "1k"):
        assert main(["evaluate", str(atari_run), "--frames", frames, "--json"]) == 0
    assert len(set(capsys.readouterr().out.splitlines())) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate RUN/checkpoint", "not a run folder"),
        ("evaluate RUN --episodes 0", "episodes must be at least 1"),
        ("evaluate RUN --frames lots", "--frames takes a positive count such as 400k"),
        ("evaluate RUN --risk cvar:25", "level in (0, 1)"),
        ("evaluate RUN --device tpu", "device must be"),
        ("watch RUN --out RUN/film.avi", ".mp4 or .gif"),
        ("watch RUN --out RUN/film.gif --seconds 999", "at most 120"),
        ("watch RUN --out RUN/film.gif --start 60", "ended before"),
    ],
)
def test_bad_playing_options(arguments, message, atari_run, capsys):
    assert main([word.replace("RUN", str(atari_run)) for word in arguments.split()]) == 2
    assert message in capsys.readouterr().err


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_a_model_runs_no_code(tmp_path, capsys):
    run = distrl.train([*CARTPOLE, "frames=30", f"run_dir={tmp_path}/run"])
    torch.save(Touch(tmp_path / "touched"), run / "model.pt")
    assert main(["evaluate", str(run)]) == 2
    assert "more than tensors" in capsys.readouterr().err
    assert not (tmp_path / "touched").exists()
