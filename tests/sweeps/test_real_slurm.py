"""Runs only as `scripts/slurm_cluster.sh pytest tests/sweeps/test_real_slurm.py`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import distrl
from distrl.cli import main
from distrl.stored.sweep_folder import SweepFolder
from distrl.sweeps.launchers.slurm_queue import slurm_tasks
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

pytestmark = pytest.mark.skipif(
    "DISTRL_TEST_CLUSTER" not in os.environ, reason="needs scripts/slurm_cluster.sh"
)

EXAMPLES = Path(__file__).parents[2] / "examples"
ON_SLURM = ["launcher=slurm", "launcher.gpus=0", "launcher.partition=main"]


def slurm(*command):
    return subprocess.check_output(command, text=True)


def test_a_signalled_job_with_scipy_workers_is_requeued_and_equals_an_unbroken_one(tmp_path, sweep_dir):
    settings = [*TINY, "agent=er_dqn", "imputation.workers=2", "frames=8000"]
    command = [
        "benchmark",
        *settings,
        *ON_SLURM,
        "seeds=2",
        "launcher.parallelism=1",
        f"sweep_dir={sweep_dir}",
    ]
    name = "er_dqn/CartPole-v1/seed0"
    with background(*command) as launcher:
        wait_until(lambda: logged(sweep_dir / name, "\n400 of"))
        slurm("scancel", "--signal=USR2", slurm_tasks(SweepFolder(sweep_dir))[name].id)
        assert main([*command, "launcher.wait=false"]) == 0
        output = launcher.communicate()[0]
    assert launcher.returncode == 0, output
    assert re.search(r"^er_dqn .* \d+\.\d$", output, re.MULTILINE)
    assert len(list(sweep_dir.glob("slurm/*.json"))) == 1
    assert logged(sweep_dir / name, "Saved at") == logged(sweep_dir / name, "resuming at") == 1
    assert_same_run(sweep_dir / name, distrl.train([*settings, f"run_dir={tmp_path / 'alone'}"]))


def test_a_job_survives_preemption_and_its_time_limit_and_stays_cancelled(tmp_path, sweep_dir):
    (tmp_path / "own.yaml").write_text(
        "network: {torso: {_target_: distrl.networks.MLP, widths: [4]}, hidden: [4]}"
    )
    settings = [*TINY, write_dawdler(tmp_path), f"network={tmp_path / 'own.yaml'}", "frames=8000"]
    command = ["benchmark", *settings, *ON_SLURM, "launcher.time_minutes=1", f"sweep_dir={sweep_dir}"]
    sweep, run = SweepFolder(sweep_dir), sweep_dir / "dawdler/CartPole-v1/seed0"

    assert main([*command, "launcher.wait=false"]) == 0
    wait_until(lambda: logged(run, "120 of"))
    slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: logged(run, "resuming at") == 1)
    wait_until(lambda: logged(run, "resuming at") == 2)  # Only the time limit can have stopped it again.
    (task,) = slurm_tasks(sweep).values()
    slurm("scancel", task.id)
    wait_until(lambda: not slurm_tasks(sweep))
    assert states(sweep_dir) == ["stopped"]
    assert logged(run, "Saved at") == 3

    (tmp_path / "slow").unlink()
    assert main(command) == 0
    assert_same_run(run, distrl.train([*settings, f"run_dir={tmp_path / 'alone'}"]))


def test_a_users_agent_runs_after_a_task_that_could_not_start(tmp_path, sweep_dir, monkeypatch, capsys):
    settings = [*TINY, f"agent={EXAMPLES / 'mmd_dqn.yaml'}"]
    command = ["benchmark", *settings, *ON_SLURM, f"sweep_dir={sweep_dir}"]
    monkeypatch.setenv("SQUEUE_STATES", "SUSPENDED")
    monkeypatch.setenv("SBATCH_JOB_NAME", "mine")
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONHOME", str(tmp_path))  # As if the node had no Python.
        assert main([*command, "seeds=2"]) == 1
    assert states(sweep_dir) == ["failed"] * 2
    logs = [line.partition("log: ")[2] for line in capsys.readouterr().err.splitlines() if "log: " in line]
    assert ["Fatal Python error" in Path(log).read_text() for log in set(logs)] == [True] * 2

    assert main(command) == 0
    assert states(sweep_dir) == ["finished", "failed"]
    alone = distrl.train([*settings, f"run_dir={tmp_path / 'alone'}"])
    assert_same_run(sweep_dir / "mmd_dqn/CartPole-v1/seed0", alone)


def test_jobs_that_share_a_tasks_gpu_are_submitted_from_an_allocation_and_requeued(tmp_path, sweep_dir):
    """The GPUs are make-believe, so the jobs only hold one, and train on the CPU."""
    settings = [*TINY, write_dawdler(tmp_path), "frames=2000"]
    options = [f"launcher.{one}" for one in ("gpus=a100:1", "jobs_per_task=2", "cpus=2", "wait=false")]
    command = ["benchmark", *settings, "seeds=2", "launcher=slurm", *options, f"sweep_dir={sweep_dir}"]
    allocation = ["srun", "--cpus-per-task=1", "--mem-per-cpu=2000", "--cpu-bind=cores", "--gres=gpu:1"]
    slurm(*allocation, sys.executable, "-m", "distrl", *command)
    runs = [sweep_dir / f"dawdler/CartPole-v1/seed{seed}" for seed in (0, 1)]
    wait_until(lambda: all(logged(run, "120 of") for run in runs) or "failed" in states(sweep_dir))
    assert states(sweep_dir) == ["running"] * 2
    (task,) = {task.id for task in slurm_tasks(SweepFolder(sweep_dir)).values()}
    assert re.search(r"NumCPUs=4 .*gpu:a100:1", slurm("scontrol", "--oneliner", "show", "job", task))

    slurm("scancel", "--signal=USR2", task)
    wait_until(lambda: all(logged(run, "Saved at") for run in runs))
    (tmp_path / "slow").unlink()
    assert main([*command, "launcher.wait=true"]) == 0
    assert [logged(run, "resuming at") for run in runs] == [1, 1]
    assert_same_run(
        runs[1], distrl.train([*settings, "seed=1", "threads=2", f"run_dir={tmp_path / 'alone'}"])
    )
    assert main([*command, "seeds=3", "launcher.gpus=h100:1"]) == 2


def test_halving_submits_stage_after_stage(tmp_path, sweep_dir):
    settings = [*TINY, "agent=dqn", "eval.every_frames=200", "eval.episodes=20"]  # So that none tie.
    halving = ["eval.epsilon=0.0,0.5,1.0", "halving.frames=[200,400]"]
    command = ["benchmark", *settings, *halving, *ON_SLURM, f"sweep_dir={sweep_dir}"]
    assert main([*command, "launcher.wait=false"]) == 0
    assert main(command) == 0
    ended = sorted(read_statuses(sweep_dir), key=lambda status: status.frames)
    assert [(one.state, one.frames) for one in ended] == [("pruned", 200), ("pruned", 400), ("finished", 800)]
    winner = sweep_dir / ended[-1].name
    setting = winner.parts[-3].partition(",")[2]
    assert_same_run(winner, distrl.train([*settings, setting, f"run_dir={tmp_path / 'alone'}"]))
