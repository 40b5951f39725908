"""Submitting and requeueing, against shell scripts that stand in for Slurm's commands."""

import os
import signal
import subprocess
import threading
from dataclasses import replace

import pytest
from submitit.core.utils import DelayedSubmission

from distrl.configs.stored import stored_config
from distrl.errors import RunFailed
from distrl.sweeps.launchers import slurm, slurm_task
from distrl.sweeps.launchers.attempt import read_failure
from distrl.sweeps.launchers.slurm_queue import SlurmUnreachable
from distrl.sweeps.launchers.slurm_task import run_task
from distrl.sweeps.status.states import read_statuses
from tests.sweeps.support import states, wait_until

COMMANDS = {
    "sbatch": """[ -e refuse ] && { echo "sbatch: error: invalid partition" >&2; exit 1; }
cat "$1" >> submitted
env | grep -e ^SBATCH_ -e ^SLURM_ > variables
echo "Submitted batch job $(grep -c '^#!' submitted)"
""",
    "squeue": """[ -e refuse ] && { echo "no controller" >&2; exit 1; }
[ -e busy-squeue ] && { rm busy-squeue; echo "Socket timed out" >&2; exit 1; }
grep "$SQUEUE_STATES" queue || true
""",
    "scontrol": """[ -e busy-scontrol ] && { rm busy-scontrol; echo "Socket timed out" >&2; exit 1; }
echo "$@" >> controls
""",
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


def submitted(file):
    configs = DelayedSubmission.load(file).args[0]
    return [replace(stored_config(config), run_dir=config["run_dir"]) for config in configs]


def job(folder, seed=0, device="cpu"):
    return {"seed": seed, "run_dir": str(folder / f"run{seed}"), "threads": 1, "device": device, "frames": 8}


def flags(cluster):
    return [line.split()[1] for line in (cluster / "submitted").read_text().splitlines() if "#SBATCH" in line]


def test_options_reach_sbatch_and_each_task_gets_its_job(benchmark, cluster, sweep_dir):
    options = ["partition=long", "gpus=2", "cpus=6", "time_minutes=90", "parallelism=2", "wait=false"]
    options = [f"launcher.{option}" for option in options]
    benchmark("seeds=3", "agents=er_dqn", "device=auto", "launcher=slurm", *options)
    expected = "--partition=long --gres=gpu:2 --cpus-per-task=6 --time=90 --array=0-2%2 --mem=4G --requeue"
    assert {*expected.split(), "--signal=USR2@180"} <= set(flags(cluster))
    (config,) = submitted(sweep_dir / "slurm/1_2_submitted.pkl")
    assert (config.run_dir, config.seed) == (str(sweep_dir / "er_dqn/CartPole-v1/seed2"), 2)
    assert (config.device, config.env.threads, config.imputation.workers) == ("cuda", 2, 4)


def test_jobs_share_a_tasks_gpu_of_the_type_asked_for(benchmark, cluster, sweep_dir):
    options = [f"launcher.{one}" for one in ("gpus=a100:1", "jobs_per_task=3", "cpus=2", "memory_gb=5")]
    benchmark("seeds=5", "device=auto", "launcher=slurm", "launcher.wait=false", *options)
    assert {"--gres=gpu:a100:1", "--cpus-per-task=6", "--mem=15G", "--array=0-1%2"} <= set(flags(cluster))
    tasks = [submitted(sweep_dir / f"slurm/1_{index}_submitted.pkl") for index in (0, 1)]
    assert [[config.seed for config in task] for task in tasks] == [[0, 1, 2], [3, 4]]
    assert {config.env.threads for config in tasks[1]} == {6}  # Each can use the cores that the others leave.


@pytest.mark.parametrize(("memory_gb", "workers"), [("auto", 12), ("4", 3)])
def test_a_tasks_jobs_have_workers_for_all_its_cores_unless_its_memory_is_fixed(
    benchmark, cluster, sweep_dir, memory_gb, workers
):
    options = [
        f"launcher.{one}" for one in ("jobs_per_task=4", "cpus=4", f"memory_gb={memory_gb}", "wait=false")
    ]
    benchmark("agents=er_dqn", "seeds=4", "num_envs=8", "device=auto", "launcher=slurm", *options)
    assert {config.imputation.workers for config in submitted(sweep_dir / "slurm/1_submitted.pkl")} == {
        workers
    }


def test_a_tasks_jobs_take_its_gpus_in_turn_and_outlast_one_that_fails(stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    stand_in.order("fail-0")
    with pytest.raises(RunFailed):
        run_task([job(tmp_path, seed, "cuda") for seed in range(3)], 0, tmp_path / "mark", mps=False)
    assert {start["seed"]: start["gpu"] for start in stand_in.starts} == {0: "2", 1: "5", 2: "2"}
    assert [bool(read_failure(tmp_path / f"run{seed}")) for seed in range(3)] == [True, False, False]


def test_an_allocation_passes_none_of_its_limits_on(benchmark, cluster, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_CPU_BIND", "SLURM_MEM_PER_CPU", "SLURM_CONF", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "1")
    benchmark("launcher=slurm", "launcher.wait=false")
    assert set((cluster / "variables").read_text().split()) == {"SLURM_CONF=1", "SBATCH_ACCOUNT=1"}


def test_jobs_that_slurm_has_are_left_alone_by_either_launcher(benchmark, cluster, stand_in, sweep_dir):
    on_slurm = ["launcher=slurm", "launcher.wait=false", "device=cpu"]
    benchmark("seeds=3", *on_slurm)
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    (cluster / "queue").write_text(f"{array} 0 1_0 RUNNING\n{array} 2 1_2 PENDING\n")
    assert states(sweep_dir) == ["running", "queued", "queued"]

    benchmark("seeds=4", *on_slurm)
    assert sorted(submitted(file)[0].seed for file in sweep_dir.glob("slurm/2_*_submitted.pkl")) == [1, 3]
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


@pytest.mark.parametrize(
    ("seeds", "task", "variables"),
    [(1, "1", "SLURM_JOB_ID=1"), (2, "1_1", "SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=1 SLURM_ARRAY_TASK_ID=1")],
)
def test_a_task_that_dies_before_python_starts_has_failed(
    benchmark, cluster, stand_in, sweep_dir, seeds, task, variables
):
    benchmark(f"seeds={seeds}", "launcher=slurm", "launcher.wait=false")
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    log = sweep_dir / f"slurm/{task}_0_log.out"
    with log.open("w") as output:  # The stand-in for srun starts nothing.
        subprocess.run(["env", *variables.split(), "bash", cluster / "submitted"], stdout=output, check=True)
    (cluster / "queue").write_text(f"{array} {seeds - 1} {task} RUNNING\n")
    assert states(sweep_dir)[-1] == "running"

    (cluster / "queue").write_text("")
    *others, status = read_statuses(sweep_dir)
    assert (status.state, status.error, status.log) == ("failed", "its Slurm task died", str(log))
    assert all(other.state == "queued" for other in others)

    (cluster / "refuse").touch()
    assert states(sweep_dir)[-1] == "queued"
    (cluster / "refuse").unlink()
    benchmark(f"seeds={seeds}", "launcher=slurm", "launcher.wait=false")
    assert states(sweep_dir)[-1] == "queued"


def test_the_users_slurm_variables_hide_no_job_and_undo_no_option(benchmark, cluster, sweep_dir, monkeypatch):
    for name in ("SQUEUE_STATES", "SBATCH_JOB_NAME", "SBATCH_PARTITION", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "mine")
    benchmark("launcher=slurm", "launcher.partition=long", "launcher.wait=false")
    variables = set((cluster / "variables").read_text().split())
    assert "SBATCH_ACCOUNT=mine" in variables
    assert not {"SBATCH_JOB_NAME=mine", "SBATCH_PARTITION=mine"} & variables
    assert os.environ["SBATCH_JOB_NAME"] == "mine"
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    (cluster / "queue").write_text(f"{array} N/A 1 RUNNING\n")
    assert states(sweep_dir) == ["running"]


def test_frames_cannot_change_while_slurm_has_the_job(benchmark, cluster, sweep_dir, capsys):
    on_slurm = ["launcher=slurm", "launcher.wait=false"]
    benchmark(*on_slurm)
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    (cluster / "queue").write_text(f"{array} N/A 1 PENDING\n")
    assert benchmark(*on_slurm, "frames=1600") == 2
    assert "running or queued with frames=800" in capsys.readouterr().err
    (cluster / "queue").write_text("")
    benchmark(*on_slurm, "frames=1600")
    assert read_statuses(sweep_dir)[0].total_frames == 1600


def test_a_start_on_a_cpu_does_not_decide_for_the_cluster(benchmark, cluster, stand_in, sweep_dir, capsys):
    automatic = ["device=auto", "threads=auto", "precision=auto"]
    assert benchmark(*automatic) == 0
    on_slurm = [*automatic, "seeds=2", "launcher=slurm", "launcher.wait=false"]
    assert benchmark(*on_slurm) == 2
    assert "set launcher.gpus=1" in capsys.readouterr().err
    assert flags(cluster) == []

    benchmark(*on_slurm, "launcher.gpus=1")
    assert "--gres=gpu:1" in flags(cluster)
    (config,) = submitted(sweep_dir / "slurm/1_submitted.pkl")
    assert (config.device, config.threads, config.precision) == ("cuda", 1, "auto")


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


@pytest.fixture
def signalled_task(cluster, stand_in, tmp_path, monkeypatch):
    def run(number=signal.SIGUSR2, state="RUNNING"):
        monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")
        monkeypatch.setattr(slurm_task, "_GRACE_SECONDS", 0)
        (cluster / "queue").write_text(f"{state}\n")
        stand_in.order("hold")

        def signal_once_started():
            wait_until(lambda: stand_in.starts)
            os.kill(os.getpid(), number)

        threading.Thread(target=signal_once_started, daemon=True).start()
        (tmp_path / "mark").touch()
        run_task([job(tmp_path)], retries=2, start_mark=tmp_path / "mark")

    return run


@pytest.mark.parametrize(
    ("number", "state", "controls"),
    [(signal.SIGUSR2, "RUNNING", "requeue 7_3\n"), (signal.SIGTERM, "COMPLETING", "")],
)
def test_a_signalled_task_is_requeued_unless_cancelled(
    signalled_task, cluster, stand_in, tmp_path, number, state, controls
):
    signalled_task(number, state)
    assert not (tmp_path / "mark").exists()
    assert (cluster / "controls").read_text() == controls
    assert stand_in.seeds == [0]


@pytest.mark.parametrize("command", ["squeue", "scontrol"])
def test_a_call_that_times_out_does_not_keep_a_task_from_being_requeued(signalled_task, cluster, command):
    (cluster / f"busy-{command}").touch()
    signalled_task()
    assert (cluster / "controls").read_text() == "requeue 7_3\n"


def test_a_saved_job_has_not_failed_even_if_slurm_never_answers(signalled_task, cluster, tmp_path):
    (cluster / "refuse").touch()
    with pytest.raises(SlurmUnreachable):
        signalled_task()
    assert not (tmp_path / "mark").exists() and not read_failure(tmp_path / "run0")


def test_a_task_that_is_requeued_without_end_fails(signalled_task, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1000")
    with pytest.raises(RunFailed):
        signalled_task()
    assert "raise launcher.time_minutes" in read_failure(tmp_path / "run0")
    assert not (cluster / "controls").read_text()


def test_status_asks_a_busy_controller_again(benchmark, cluster, sweep_dir):
    benchmark("launcher=slurm", "launcher.wait=false")
    (array,) = (file.stem for file in sweep_dir.glob("slurm/*.json"))
    (cluster / "queue").write_text(f"{array} N/A 1 RUNNING\n")
    (cluster / "busy-squeue").touch()
    assert states(sweep_dir) == ["running"]


def test_a_failing_task_is_retried_and_leaves_its_reason(stand_in, tmp_path):
    stand_in.order("fail-0")
    with pytest.raises(RunFailed):
        run_task([job(tmp_path)], 1, tmp_path / "mark")
    assert stand_in.seeds == [0, 0]
    assert "told to fail" in read_failure(tmp_path / "run0")
