"""Sweeps of real training processes, whole and interrupted."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import distrl
from distrl.cli import main
from distrl.stored import RunFolder
from distrl.sweeps.status.states import read_statuses
from tests.sweeps.support import (
    TINY,
    assert_same_run,
    background,
    logged,
    states,
    wait_until,
    write_dawdler,
)

FAULT_RUN = Path(__file__).parents[2] / "scripts" / "fault_run.py"


@pytest.mark.thorough
def test_a_job_learns_what_it_would_alone_and_then_drops_its_replay(tmp_path, sweep_dir, capsys):
    settings = [*TINY, "agent=er_dqn", "frames=240"]
    command = ["train", "-m", *settings, "optimizer.lr=1e-2,1e-3", f"sweep_dir={sweep_dir}"]
    assert main(command) == 0
    output = capsys.readouterr().out
    assert re.search(r"^er_dqn .* \d+\.\d$", output, re.MULTILINE)
    assert "CartPole-v1" in (sweep_dir / "scores.csv").read_text()

    job = sweep_dir / "er_dqn,optimizer.lr=0.01/CartPole-v1/seed0"
    alone = distrl.train(
        [*settings, "optimizer.lr=1e-2", "imputation.workers=0", f"run_dir={tmp_path / 'alone'}"]
    )
    assert_same_run(job, alone)
    assert list(alone.glob("checkpoint/frames-*"))
    assert not list(job.glob("checkpoint/frames-*"))

    assert main([*command, "frames=480"]) == 2
    assert "checkpoint.keep_replay" in capsys.readouterr().err
    assert states(sweep_dir) == ["finished"] * 2


def test_evaluation_keys_that_come_after_the_end_are_named(benchmark, sweep_dir, capsys):
    run = distrl.train([*TINY, "agent=dqn", f"run_dir={sweep_dir / 'dqn/CartPole-v1/seed0'}"])
    for command in (benchmark, lambda *overrides: main(["train", f"run_dir={run}", *overrides])):
        assert command("eval.episodes=2") == 0
        assert "no effect" not in capsys.readouterr().err
        assert command("eval.episodes=30") == 0
        assert "eval.episodes=30 has no effect on a run that finished with 2" in capsys.readouterr().err


def test_a_finished_run_with_other_settings_is_not_taken_for_a_job(benchmark, sweep_dir, capsys):
    distrl.train([*TINY, "agent=dqn", "optimizer.lr=0.02", f"run_dir={sweep_dir / 'dqn/CartPole-v1/seed0'}"])
    assert benchmark() == 2
    assert "with optimizer.lr=0.02" in capsys.readouterr().err


@pytest.mark.thorough
def test_ctrl_c_saves_every_running_job_and_the_same_command_resumes_them(tmp_path, sweep_dir, capsys):
    settings = [*TINY, write_dawdler(tmp_path), "frames=4000"]
    command = ["benchmark", *settings, "launcher.slots=2", f"sweep_dir={sweep_dir}"]
    runs = [sweep_dir / f"dawdler/CartPole-v1/seed{seed}" for seed in (0, 1)]
    with background(*command, "seeds=3") as launcher:
        wait_until(lambda: all(logged(run, "120 of") for run in runs) or launcher.poll() is not None)
        assert launcher.poll() is None, launcher.stdout.read()
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait() == 130, launcher.stdout.read()
    assert states(sweep_dir) == ["stopped", "stopped", "queued"]
    assert all(status.frames >= 120 for status in read_statuses(sweep_dir)[:2])

    assert main([*command, "threads=2"]) == 2
    assert "holds a run with threads=1" in capsys.readouterr().err
    (tmp_path / "slow").unlink()
    assert main([*command, "seeds=[1]"]) == 0
    assert logged(runs[1], "resuming at") == 1
    assert_same_run(runs[1], distrl.train([*settings, "seed=1", f"run_dir={tmp_path / 'alone'}"]))


@pytest.mark.thorough
def test_a_job_that_outlives_its_launcher_is_not_started_again_and_can_be_saved(tmp_path, sweep_dir):
    command = ["benchmark", *TINY, write_dawdler(tmp_path), "frames=100000", f"sweep_dir={sweep_dir}"]
    run = sweep_dir / "dawdler/CartPole-v1/seed0"
    with background(*command, "launcher.slots=2") as first:
        # The job is still importing torch, so it does not hold its run's lock yet.
        next(line for line in first.stdout if line.startswith("started"))
        first.kill()
        first.wait()
        assert states(sweep_dir) == ["running"]
        with background(*command, "launcher.slots=2", "seeds=2") as second:
            assert "seed1" in next(line for line in second.stdout if line.startswith("started"))
            wait_until(lambda: logged(run, "120 of"))
            second.terminate()
            assert second.wait() == 143
        assert logged(run, "$ distrl train") == 1
        assert RunFolder(run).read_record().status == "stopped"


@pytest.mark.thorough
def test_a_short_fault_run(tmp_path):
    sweep = ["agents=er_dqn", "games=breakout", "frames=4000", "learning.batch_size=2", "eval.episodes=1"]
    command = [sys.executable, FAULT_RUN, tmp_path / "faults", "--kills", "3", "--seed", "0", *sweep]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"1 × {target}" in done.stdout for target in ("training job", "SciPy worker", "launcher"))
    assert "from a checkpoint 0 times" not in done.stdout
