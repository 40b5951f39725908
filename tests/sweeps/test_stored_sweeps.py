"""Sweeps that an older distrl made, or that have lost files."""

import json
import shutil
from itertools import chain, combinations
from pathlib import Path

import pytest

from distrl.cli import main
from distrl.stored import FORMAT_VERSION, RunFolder
from distrl.sweeps.status.states import read_statuses
from tests.sweeps.support import TINY, assert_same_run, logged, states

# distrl 0.1.0 made it with `distrl benchmark` and these. It had other defaults for ε, and fewer keys.
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "sweep_format_1"
ITS_OVERRIDES = [
    *("agent=dqn", "game=pong", "preset=sticky", "device=cpu", "network=mlp", "network.torso.widths=[4]"),
    *("network.hidden=[4]", "env.frame_size=8", "env.max_game_frames=200", "num_envs=2", "frames=400"),
    *("replay.capacity=200", "learning.start_frames=160", "learning.batch_size=4", "eval.every_frames=400"),
    *("eval.episodes=1", "checkpoint.keep_replay=true"),
]
FILES = ("run.json", "config.yaml", "results.csv", "model.pt", "checkpoint")


@pytest.fixture
def old(sweep_dir):
    shutil.copytree(FORMAT_1, sweep_dir)
    return lambda *overrides: main(["benchmark", *ITS_OVERRIDES, f"sweep_dir={sweep_dir}", *overrides])


def epsilons(config):
    return config["exploration"]["final_epsilon"], config["eval"]["epsilon"]


@pytest.mark.thorough
def test_a_sweep_of_format_1_opens_and_resumes_with_its_own_defaults(old, sweep_dir, capsys):
    run = RunFolder(sweep_dir / "dqn/pong/seed0")
    assert states(sweep_dir) == ["finished"]
    assert old() == 0
    assert "exploration.final_epsilon=0.1 (now 0.01)" in capsys.readouterr().err
    assert old("frames=800") == 0
    assert logged(run.path, "resuming at 400 frames") == 1
    assert [result.frames for result in run.read_results()] == [400, 800]
    assert epsilons(run.read_config()) == (0.1, 0.05)


@pytest.mark.parametrize("has_index", [True, False])
def test_what_is_added_to_it_takes_its_defaults(old, stand_in, sweep_dir, has_index):
    if not has_index:
        (sweep_dir / "sweep.json").unlink()
    assert old("seed=0,1") == 0
    assert old("seed=0,1", "optimizer.lr=0.00025,0.1") == 0
    assert [epsilons(start) for start in stand_in.starts] == [(0.1, 0.05)] * 3


@pytest.mark.parametrize("change", ["exploration.final_epsilon=0.01", "optimizer.lr=0.1"])
def test_what_the_user_changes_in_it_is_refused(old, change, capsys):
    assert old(change) == 2
    assert f"where this command has {change}" in capsys.readouterr().err


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.thorough
def test_whatever_a_finished_job_has_lost_the_rest_is_kept_and_shown(benchmark, sweep_dir, tmp_path, capsys):
    run, whole = sweep_dir / "dqn/CartPole-v1/seed0", tmp_path / "whole"
    assert main(["train", "agent=dqn", *TINY, "checkpoint.keep_replay=false", f"run_dir={whole}"]) == 0
    shutil.copytree(whole, run)
    assert benchmark() == 0
    table = (sweep_dir / "scores.csv").read_text()

    for lost in chain(*(combinations(FILES, count) for count in range(1, len(FILES)))):
        shutil.rmtree(run)
        shutil.copytree(whole, run, ignore=lambda _, names, lost=lost: {*lost} & {*names})
        before = contents(run)
        has_scores = not {"results.csv", "checkpoint", "run.json"} <= {*lost}
        (status,) = read_statuses(sweep_dir)
        assert contents(run) == before
        assert (status.state == "finished", status.eval_return is not None) == (has_scores,) * 2, lost

        assert benchmark("launcher.retries=0") == int(not has_scores), lost
        assert before.items() <= contents(run).items(), lost
        if "checkpoint" not in lost:
            assert_same_run(run, whole)
            assert json.loads((run / "run.json").read_text())["status"] == "finished"
            assert (sweep_dir / "scores.csv").read_text() == table


@pytest.mark.parametrize("linked", [".claims", "slurm", "dqn/CartPole-v1/seed0"])
def test_a_sweep_writes_through_no_link_to_other_files(linked, benchmark, sweep_dir, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    for name in ("job.yaml", "failure.txt", "x.job"):
        (theirs / name).write_text("mine")
    (sweep_dir / linked).parent.mkdir(parents=True, exist_ok=True)
    (sweep_dir / linked).symlink_to(theirs)
    assert benchmark() == 2
    assert [file.read_text() for file in theirs.iterdir()] == ["mine"] * 3


@pytest.mark.parametrize("hardware", [{"device": 5}, {"threads": "x"}, {"precision": "x"}])
def test_damaged_hardware_in_the_index_is_named(hardware, benchmark, stand_in, sweep_dir, capsys):
    assert benchmark() == 0
    index = json.loads((sweep_dir / "sweep.json").read_text())
    (sweep_dir / "sweep.json").write_text(json.dumps(index | {"hardware": {"dqn": hardware}}))
    assert benchmark("seeds=2") == 2
    assert "sweep.json is damaged" in capsys.readouterr().err


def test_so_is_a_damaged_list_of_slurm_jobs(benchmark, stand_in, sweep_dir, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")  # The machine may have a Slurm of its own.
    assert benchmark() == 0
    (sweep_dir / "slurm").mkdir()
    (sweep_dir / "slurm/distrl-a.json").write_text("[")
    (sweep_dir / "slurm/distrl-a.0.started").write_text("1")
    assert main(["status", str(sweep_dir)]) == 2
    assert "distrl-a.json is damaged" in capsys.readouterr().err


def test_a_job_added_to_an_older_sweep_is_of_todays_format(benchmark, stand_in, sweep_dir):
    assert benchmark() == 0
    index = json.loads((sweep_dir / "sweep.json").read_text())
    del index["settings"]["dqn"]["first_format"]
    (sweep_dir / "sweep.json").write_text(json.dumps(index))
    assert benchmark("seeds=2") == 0
    assert stand_in.starts[-1]["first_format"] == FORMAT_VERSION


def test_a_sweep_keeps_its_extensions_when_the_shipped_recipe_gains_one(stand_in, sweep_dir):
    command = [
        "benchmark",
        "agents=spr",
        "games=pong",
        "preset=smoke",
        "device=cpu",
        f"sweep_dir={sweep_dir}",
    ]
    assert main(command) == 0
    index = json.loads((sweep_dir / "sweep.json").read_text())
    del index["settings"]["spr"]["extensions"]["priorities"]
    (sweep_dir / "sweep.json").write_text(json.dumps(index))
    assert main([*command, "seeds=2"]) == 0
    assert [start["seed"] for start in stand_in.starts if "priorities" not in start["extensions"]] == [1]


def test_a_sweep_of_format_2_keeps_its_names_and_decisions(sweep_dir, capsys):
    shutil.copytree(FORMAT_1.with_name("sweep_format_2"), sweep_dir)
    before = states(sweep_dir)
    assert sorted(before) == ["finished", "pruned"]
    command = [
        "benchmark",
        f"experiment={FORMAT_1.with_name('sweep_format_2.yaml')}",
        f"sweep_dir={sweep_dir}",
    ]
    assert main(command) == 0
    out = capsys.readouterr().out
    assert "high rate minus usual" in out and "The winner is" in out and "started" not in out
    assert states(sweep_dir) == before
