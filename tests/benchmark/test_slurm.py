"""Submitting and requeueing, against shell scripts that stand in for Slurm's commands."""

import os
import signal
import threading

import pytest
from submitit.core.utils import DelayedSubmission

from distrl.benchmark import slurm
from distrl.benchmark.attempt import read_failure
from distrl.benchmark.slurm_task import run_task
from distrl.errors import RunFailed
from tests.benchmark.support import states, wait_until

COMMANDS = {
    "sbatch": """[ -e refuse ] && { echo "sbatch: error: invalid partition" >&2; exit 1; }
cat "$1" >> submitted
echo "Submitted batch job $(grep -c '^#!' submitted)"
""",
    "squeue": '[ -e refuse ] && { echo "no controller" >&2; exit 1; }\ncat queue',
    "scontrol": 'echo "$@" >> controls',
    "srun": "",
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    folder = tmp_path / "cluster"
    folder.mkdir()
    for name, script in COMMANDS.items():
        (folder / name).write_text(f'#!/bin/sh\ncd "$(dirname "$0")"\n{script}\n')
        (folder / name).chmod(0o755)
    for name in ("queue", "submitted", "controls"):
        (folder / name).touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def flags(cluster):
    return [line.split()[1] for line in (cluster / "submitted").read_text().splitlines() if "#SBATCH" in line]


def test_options_reach_sbatch_and_each_task_gets_its_job(benchmark, cluster, sweep_dir):
    options = ["partition=long", "gpus=2", "cpus=6", "time_minutes=90", "parallelism=2", "wait=false"]
    benchmark("seeds=3", "agents=er_dqn", "launcher=slurm", *(f"launcher.{option}" for option in options))
    expected = "--partition=long --gres=gpu:2 --cpus-per-task=6 --time=90 --array=0-2%2 --mem=4G --requeue"
    assert {*expected.split(), "--signal=USR2@180"} <= set(flags(cluster))
    run_dir, overrides, *_ = DelayedSubmission.load(sweep_dir / "slurm/1_2_submitted.pkl").args
    assert run_dir == sweep_dir / "er_dqn/CartPole-v1/seed2"
    assert {"seed=2", "device=cuda", "env.threads=3", "imputation.workers=3"} <= set(overrides)


def test_jobs_that_slurm_has_are_left_alone_by_either_launcher(benchmark, cluster, stand_in, sweep_dir):
    on_slurm = ["launcher=slurm", "launcher.wait=false", "device=cpu"]
    benchmark("seeds=3", *on_slurm)
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    (cluster / "queue").write_text(f"{array} 0 1_0 RUNNING\n{array} 2 1_2 PENDING\n")
    assert states(sweep_dir) == ["running", "queued", "queued"]

    benchmark("seeds=4", *on_slurm)
    folders = [
        DelayedSubmission.load(file).args[0].name for file in sweep_dir.glob("slurm/2_*_submitted.pkl")
    ]
    assert sorted(folders) == ["seed1", "seed3"]
    assert not any(flag.startswith("--gres") for flag in flags(cluster))
    assert benchmark("seeds=3") == 0
    assert stand_in.seeds == [1]

    (cluster / "refuse").touch()
    assert benchmark("seeds=3") == 1  # Without Slurm's word, no job is known to be free.
    assert stand_in.seeds == [1]
    assert "finished" in states(sweep_dir)


def test_a_long_sweep_becomes_several_arrays_that_share_the_parallelism(benchmark, cluster, monkeypatch):
    monkeypatch.setattr(slurm, "_ARRAY_SIZE", 4)
    benchmark("seeds=7", "launcher=slurm", "launcher.parallelism=4", "launcher.wait=false")
    assert [flag for flag in flags(cluster) if "array" in flag] == ["--array=0-3%2", "--array=0-2%2"]


def test_a_job_that_vanishes_from_slurm_is_named(benchmark, cluster, capsys):
    assert benchmark("launcher=slurm") == 1
    assert "dqn/CartPole-v1/seed0" in capsys.readouterr().err


def test_a_refusal_is_one_line_and_binds_the_folder_to_nothing(benchmark, cluster, sweep_dir, capsys):
    (cluster / "refuse").touch()
    assert benchmark("launcher=slurm", "seeds=2") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "invalid partition" in line
    assert not (sweep_dir / "sweep.json").exists()


def test_without_slurm(benchmark, sweep_dir, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert benchmark("launcher=slurm") == 2
    assert "needs Slurm's sbatch" in capsys.readouterr().err
    assert not sweep_dir.exists()


@pytest.mark.parametrize(
    ("number", "state", "controls"),
    [(signal.SIGUSR2, "RUNNING", "requeue 7_3\n"), (signal.SIGTERM, "COMPLETING", "")],
)
def test_a_signalled_task_is_requeued_unless_cancelled(
    cluster, stand_in, tmp_path, monkeypatch, number, state, controls
):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")
    (cluster / "queue").write_text(f"{state}\n")
    stand_in.order("hold")

    def signal_once_started():
        wait_until(lambda: stand_in.starts)
        os.kill(os.getpid(), number)

    threading.Thread(target=signal_once_started, daemon=True).start()
    run_task(tmp_path / "run", ["seed=0", f"run_dir={tmp_path / 'run'}"], threads=1, retries=2)
    assert (cluster / "controls").read_text() == controls
    assert stand_in.seeds == [0]


def test_a_failing_task_is_retried_and_leaves_its_reason(stand_in, tmp_path):
    stand_in.order("fail-0")
    with pytest.raises(RunFailed):
        run_task(tmp_path / "run", ["seed=0", f"run_dir={tmp_path / 'run'}"], threads=1, retries=1)
    assert stand_in.seeds == [0, 0]
    assert "told to fail" in read_failure(tmp_path / "run")
