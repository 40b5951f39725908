"""Which jobs the launcher starts, and with what. A stand-in takes the place of training."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import psutil
import pytest
import yaml

from distrl.cli import main
from distrl.stored import RunFolder
from distrl.stored.sweep_folder import SweepFolder
from distrl.sweeps.launchers.pool import Pool
from distrl.sweeps.launchers.reservations import live_reservations
from distrl.sweeps.status.states import read_statuses
from distrl.system.limits import Gpu
from tests.sweeps.support import TINY, states, wait_until


def test_the_same_command_skips_what_is_finished_and_adds_what_is_new(benchmark, stand_in, sweep_dir):
    assert benchmark("seeds=2") == benchmark("seeds=2") == 0
    assert stand_in.seeds == [0, 1]
    assert benchmark("seeds=3", "games=[CartPole-v1,Acrobot-v1]") == 0
    assert stand_in.seeds == [0, 0, 1, 1, 2, 2]
    assert states(sweep_dir) == ["finished"] * 6


def test_with_nothing_to_do_torch_is_not_imported(benchmark, stand_in, sweep_dir):
    assert benchmark() == 0
    script = "import sys, distrl.cli as c; s = c.main(sys.argv[1:]); sys.exit(s or 'torch' in sys.modules)"
    command = ["train", "-m", "agent=dqn", *TINY, f"sweep_dir={sweep_dir}"]
    assert subprocess.run([sys.executable, "-c", script, *command]).returncode == 0
    assert stand_in.seeds == [0]


def test_a_failing_job_is_retried_and_named_and_stops_no_other(benchmark, stand_in, sweep_dir, capsys):
    stand_in.order("fail-1")
    assert benchmark("seeds=3", "launcher.retries=2", "launcher.slots=1") == 1
    assert stand_in.seeds == [0, 1, 1, 1, 2]
    summary = capsys.readouterr().err
    assert "dqn/CartPole-v1/seed1 failed: told to fail" in summary
    assert str(sweep_dir / "dqn/CartPole-v1/seed1/job.log") in summary
    assert states(sweep_dir) == ["finished", "failed", "finished"]

    stand_in.cancel("fail-1")
    assert benchmark("seeds=3") == 0
    assert states(sweep_dir) == ["finished"] * 3


def test_a_killed_job_is_reported_with_its_signal(benchmark, stand_in, sweep_dir):
    stand_in.order("hold")
    with ThreadPoolExecutor() as pool:
        status = pool.submit(benchmark, "launcher.retries=0")
        wait_until(lambda: stand_in.starts or status.done())
        os.kill(stand_in.starts[0]["pid"], signal.SIGKILL)
    assert status.result() == 1
    assert "SIGKILL" in read_statuses(sweep_dir)[0].error


def test_a_retried_job_does_not_take_the_cores_of_one_that_ended_just_after_it(
    benchmark, stand_in, sweep_dir, monkeypatch
):
    endings, killed = Pool.endings, threading.Event()
    monkeypatch.setattr(Pool, "endings", lambda pool: islice(endings(pool), int(killed.is_set())))
    stand_in.order("hold")
    with ThreadPoolExecutor() as threads:
        status = threads.submit(benchmark, "seeds=2", "num_envs=2")
        try:
            wait_until(lambda: len(stand_in.starts) == 2 or status.done())
            for start in stand_in.starts:
                os.kill(start["pid"], signal.SIGKILL)
                wait_until(lambda pid=start["pid"]: psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
            killed.set()
            wait_until(lambda: len(stand_in.starts) > 2 or status.done())
            assert {facts["slot"]["cores"] for facts in live_reservations(SweepFolder(sweep_dir), "job")} == {
                1
            }
        finally:
            killed.set()
            stand_in.cancel("hold")
    assert status.result() == 0


def test_a_job_whose_folder_cannot_be_made_stops_no_other(benchmark, stand_in, sweep_dir):
    (sweep_dir / "dqn/CartPole-v1").mkdir(parents=True)
    (sweep_dir / "dqn/CartPole-v1/seed0").write_text("someone's file")
    assert benchmark("seeds=2") == 1
    assert stand_in.seeds == [1]


def test_a_second_launcher_leaves_the_firsts_jobs_alone_and_shares_its_slots(benchmark, stand_in, sweep_dir):
    stand_in.order("hold")
    with ThreadPoolExecutor() as pool:
        try:
            first = pool.submit(benchmark, "seeds=3")
            wait_until(lambda: len(stand_in.starts) == 2 or first.done())
            assert benchmark("seeds=3") == 0
            second = pool.submit(benchmark, "seeds=4")
            wait_until(lambda: len(states(sweep_dir)) == 4 or second.done())
            assert states(sweep_dir) == ["running", "running", "queued", "queued"]
        finally:
            stand_in.cancel("hold")
    assert first.result() == second.result() == 0
    assert stand_in.seeds == [0, 1, 2, 3]
    assert max(start["alive"] for start in stand_in.starts) == 2


@pytest.mark.parametrize(
    "change", ["frames=1600", "frames=400", "eval.episodes=3", "checkpoint.keep_replay=true"]
)
def test_a_change_that_a_launchers_jobs_would_miss_is_refused(benchmark, stand_in, sweep_dir, capsys, change):
    stand_in.order("hold")
    with ThreadPoolExecutor() as pool:
        try:
            first = pool.submit(benchmark)
            wait_until(lambda: stand_in.starts or first.done())
            index = (sweep_dir / "sweep.json").read_text()
            assert benchmark(change) == 2
        finally:
            stand_in.cancel("hold")
    assert first.result() == 0
    assert f"would not take {change}" in capsys.readouterr().err.lower()
    assert (sweep_dir / "sweep.json").read_text() == index


def test_a_run_that_someone_trains_by_hand_is_left_to_them(benchmark, stand_in, sweep_dir):
    run = RunFolder(sweep_dir / "dqn/CartPole-v1/seed0")
    run.create()
    with ThreadPoolExecutor() as pool, run.locked():
        status = pool.submit(benchmark, "seeds=2")
        wait_until(lambda: "finished" in states(sweep_dir) or status.done())
        assert stand_in.seeds == [1]
    assert status.result() == 0
    assert stand_in.seeds == [0, 1]


def test_threads_are_chosen_once_and_recorded(benchmark, stand_in, machine, sweep_dir):
    machine(cores=8)
    assert benchmark("seeds=2", "threads=auto") == 0
    machine(cores=64)
    assert benchmark("seeds=3", "threads=auto") == 0
    assert [start["threads"] for start in stand_in.starts] == [4, 4, 4]
    recorded = json.loads((sweep_dir / "sweep.json").read_text())["hardware"]
    assert recorded == {"dqn": {"threads": 4, "device": "cpu", "precision": "fp32", "compile": False}}

    assert benchmark("seeds=4", "threads=3", "precision=bf16") == 0
    assert (stand_in.starts[-1]["threads"], stand_in.starts[-1]["precision"]) == (3, "bf16")


def test_jobs_and_their_scipy_workers_share_the_cores(benchmark, stand_in, machine):
    machine(cores=8)
    assert benchmark("agents=er_dqn", "seeds=2", "threads=auto") == 0
    counts = [
        (start["threads"], start["env"]["threads"], start["imputation"]["workers"])
        for start in stand_in.starts
    ]
    assert counts == [(2, 2, 2)] * 2


def test_another_sweep_changes_nothing_in_the_folder(benchmark, stand_in, sweep_dir, capsys):
    assert benchmark() == 0
    index = (sweep_dir / "sweep.json").read_text()
    assert benchmark("optimizer.lr=0.5", "seeds=2") == 2
    assert "holds another sweep" in capsys.readouterr().err
    assert (sweep_dir / "sweep.json").read_text() == index
    assert stand_in.seeds == [0]


def test_a_damaged_index_can_be_written_anew(benchmark, stand_in, sweep_dir, capsys):
    assert benchmark() == 0
    (sweep_dir / "sweep.json").write_text("{")
    assert benchmark() == 2
    assert "sweep.json is damaged" in capsys.readouterr().err
    (sweep_dir / "sweep.json").unlink()
    assert benchmark() == 0
    assert stand_in.seeds == [0]


def test_the_last_jobs_can_use_the_cores_that_the_others_leave(benchmark, stand_in, machine):
    machine(cores=4)
    assert benchmark("seeds=6", "threads=auto", "num_envs=8") == 0
    assert {(start["threads"], start["env"]["threads"]) for start in stand_in.starts} == {(1, 4)}
    assert max(start["alive"] for start in stand_in.starts) <= 4


@pytest.mark.parametrize(("frames", "compiles"), [(800, False), (10**7, True)])
def test_whether_to_compile_is_chosen_once(benchmark, stand_in, gpus, frames, compiles):
    gpus(Gpu("0", 10**11))
    assert benchmark("device=auto", f"frames={frames}") == 0
    assert benchmark("device=auto", "seeds=2", f"frames={10**7}") == 0
    assert {start["compile"] for start in stand_in.starts} == {compiles}


def test_a_job_that_could_not_compile_does_not_choose_for_later_seeds(benchmark, stand_in, gpus, sweep_dir):
    gpus(Gpu("0", 10**11))
    long_run = ("device=auto", f"frames={10**7}")
    assert benchmark(*long_run) == 0
    folder = sweep_dir / "dqn/CartPole-v1/seed0"
    config = yaml.safe_load((folder / "job.yaml").read_text()) | {"compile": False}
    stopped = {"format_version": 4, "status": "stopped", "frames": 100, "total_frames": 10**7}
    (folder / "run.json").write_text(json.dumps(stopped | {"config": config, "uncompiled_because": "no g++"}))
    assert benchmark(*long_run) == 0
    assert benchmark(*long_run, "seeds=2") == 0
    assert [(start["seed"], start["compile"]) for start in stand_in.starts] == [
        (0, True),
        (0, False),
        (1, True),
    ]


@pytest.mark.parametrize(("environment", "compilers"), [(None, "1"), ("4", "4")])
def test_a_job_has_one_compiler_unless_told_otherwise(
    benchmark, stand_in, monkeypatch, environment, compilers
):
    monkeypatch.delenv("TORCHINDUCTOR_COMPILE_THREADS", raising=False)
    if environment:
        monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", environment)
    assert benchmark() == 0
    assert [start["compilers"] for start in stand_in.starts] == [compilers]


def test_six_jobs_on_two_slots_each_have_their_own_gpu_and_folder(benchmark, stand_in, gpus):
    gpus(Gpu("3", 2 * 10**9), Gpu("5", 2 * 10**9))
    stand_in.order("hold-0")
    with ThreadPoolExecutor() as pool:
        status = pool.submit(benchmark, "seeds=6", "device=auto")
        try:
            wait_until(lambda: len(stand_in.starts) == 6 or status.done())
        finally:
            stand_in.cancel("hold-0")
    assert status.result() == 0
    gpus = {int(start["seed"]): start["gpu"] for start in stand_in.starts}
    assert gpus == {0: "3", 1: "5", 2: "5", 3: "5", 4: "5", 5: "5"}
    assert max(start["alive"] for start in stand_in.starts) <= 2
    assert len({start["run_dir"] for start in stand_in.starts}) == 6


@pytest.mark.parametrize(("command", "key"), [("train", "run_dir"), ("benchmark", "sweep_dir")])
def test_a_file_system_without_flock_is_named(command, key, tmp_path, monkeypatch, capsys):
    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    arguments = [command, "agent=dqn", *TINY, "frames=80", f"{key}={tmp_path}"]
    with monkeypatch.context() as without_flock:
        without_flock.setattr("fcntl.flock", flock)
        assert main(arguments) == 2
    assert "has no flock" in capsys.readouterr().err
    assert main(arguments) == 0  # No lock was left behind.
