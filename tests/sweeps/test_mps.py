"""NVIDIA's MPS, against a shell script that stands in for its daemon."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from distrl.cli import main
from distrl.sweeps.launchers import mps, pool
from distrl.sweeps.launchers.slurm_task import run_task
from distrl.sweeps.status.states import read_statuses
from distrl.system import limits
from distrl.system.limits import Gpu
from tests.sweeps.support import TINY, assert_same_run, states, wait_until

CONTROL = """#!/bin/sh
cd "$STAND_IN_ORDERS"
socket=$CUDA_MPS_PIPE_DIRECTORY/control
if [ "$1" = -d ]; then
    [ -e no-daemon ] && { echo "An instance of this daemon is already running" >&2; exit 1; }
    kill -USR2 $$  # As Slurm does to every process of a task.
    touch "$socket"
    echo "start $CUDA_VISIBLE_DEVICES" >> events
else
    read command
    [ -e "$socket" ] || exit 1
    [ "$command" != quit ] || echo "quit beside $(ls | grep -c ^alive-) jobs" >> events
fi
"""
CARDS = [Gpu("3", 10**11, "GPU-aa"), Gpu("5", 10**11, "GPU-bb")]
ONE_LIFE = ["start GPU-aa", "quit beside 0 jobs"]


@pytest.fixture
def events(stand_in, gpus, tmp_path, monkeypatch):
    """Gives the machine one GPU and the daemon, and returns a function that lists what the daemon did."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / mps.CONTROL).write_text(CONTROL)
    (tmp_path / "bin" / mps.CONTROL).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(limits, "_DESCRIBE_GPUS", "print('[[1, 0, 9]]')")
    monkeypatch.setattr(pool, "_RECOVERY_SECONDS", 0.5)
    gpus(CARDS[0])
    (stand_in.folder / "events").touch()
    return lambda: (stand_in.folder / "events").read_text().splitlines()


@pytest.fixture
def held_sweep(benchmark, stand_in):
    """Runs a sweep on the GPU beside the test, whose jobs last until the block ends."""

    @contextmanager
    def run(*overrides, status=0):
        stand_in.order("hold")
        with ThreadPoolExecutor() as threads:
            ended = threads.submit(benchmark, "device=auto", *overrides)
            try:
                yield lambda condition: wait_until(lambda: condition() or ended.done())
            finally:
                stand_in.cancel("hold")
        assert ended.result() == status

    return run


def their_daemon(tmp_path):
    (tmp_path / "their-mps").mkdir()
    (tmp_path / "their-mps/control").touch()
    return str(tmp_path / "their-mps")


def test_each_shared_card_has_a_private_daemon_that_ends_with_the_last_job(
    held_sweep, stand_in, events, gpus, tmp_path, monkeypatch
):
    gpus(*CARDS)
    (long_path := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long_path))
    with held_sweep("seeds=4") as until:
        until(lambda: len(stand_in.starts) == 4)
        seats = Counter((start["gpu"], Path(start["mps"])) for start in stand_in.starts)
        assert sorted((gpu, jobs) for (gpu, _), jobs in seats.items()) == [("GPU-aa", 2), ("GPU-bb", 2)]
        assert all(folder.stat().st_mode & 0o777 == 0o700 and len(str(folder)) < 60 for _, folder in seats)
    assert sorted(events()) == ["quit beside 0 jobs"] * 2 + ["start GPU-aa", "start GPU-bb"]
    assert not any(folder.exists() for _, folder in seats)


def test_a_job_on_a_numbered_device_is_given_that_card_alone(benchmark, stand_in, events, gpus):
    gpus(*CARDS)
    assert benchmark("seeds=2", "device=cuda:1") == 0
    assert {(start["gpu"], start["device"]) for start in stand_in.starts} == {("GPU-bb", "cuda")}


@pytest.mark.parametrize(
    "overrides", [["seeds=1"], ["seeds=2", "launcher.mps=false"], ["seeds=2", "launcher.slots=1"]]
)
def test_no_daemon_starts_for_a_job_that_is_alone_or_if_it_is_turned_off(
    benchmark, stand_in, events, capsys, overrides
):
    assert benchmark("device=auto", *overrides) == 0
    assert not events() and "MPS" not in capsys.readouterr().err
    assert {(start["gpu"], start["mps"]) for start in stand_in.starts} == {("3", None)}


@pytest.mark.parametrize("cause", ["not on the PATH", "already running", "Error 805", "this old"])
def test_without_mps_the_jobs_take_turns_and_one_line_says_so(
    benchmark, stand_in, events, gpus, monkeypatch, capsys, cause
):
    gpus(*(card._replace(isolates_clients=cause != "this old") for card in CARDS))
    if cause == "not on the PATH":
        monkeypatch.setenv("PATH", "")
    if cause == "already running":
        stand_in.order("no-daemon")
    if cause == "Error 805":
        monkeypatch.setattr(limits, "_DESCRIBE_GPUS", "exit('Error 805: MPS client failed to connect')")
    assert benchmark("device=auto", "seeds=4") == 0
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "MPS" in line]
    assert cause in line and "take turns" in line
    assert {(start["gpu"], start["mps"]) for start in stand_in.starts} == {("3", None), ("5", None)}
    assert Counter(event.split()[0] for event in events()) == (
        {"start": 2, "quit": 2} if "805" in cause else {}
    )


def test_someone_elses_daemon_is_used_and_left_alone(benchmark, stand_in, events, tmp_path):
    theirs = their_daemon(tmp_path)
    assert benchmark("device=auto", "seeds=2") == 0
    assert benchmark("device=auto", "seeds=3", "launcher.mps=false") == 0
    assert [(start["gpu"], start["mps"]) for start in stand_in.starts] == [("3", theirs)] * 2 + [
        ("GPU-aa", None)
    ]
    assert not events()


def test_jobs_beyond_the_limit_on_clients_stay_outside(held_sweep, stand_in, events, monkeypatch):
    monkeypatch.setattr(pool, "MOST_MPS_CLIENTS", 2)
    with held_sweep("seeds=3", "launcher.slots=3") as until:
        until(lambda: len(stand_in.starts) == 3)
    assert sorted(bool(start["mps"]) for start in stand_in.starts) == [False, True, True]


def test_a_daemon_that_has_died_is_replaced(held_sweep, stand_in, events, monkeypatch):
    monkeypatch.setattr(mps, "_ANSWER_SECONDS", 2)
    with held_sweep("seeds=3", "launcher.slots=2") as until:
        until(lambda: len(stand_in.starts) == 2)
        stand_in.order("hold-0")
        Path(stand_in.starts[0]["mps"], "control").unlink()
        stand_in.cancel("hold")
        until(lambda: len(stand_in.starts) == 3)
        stand_in.cancel("hold-0")
    assert stand_in.starts[2]["mps"] not in (None, stand_in.starts[0]["mps"])


KILLED_LAUNCHER = """
import sys
from distrl.system import limits
from distrl.sweeps.launchers import attempt
from distrl.cli import main
from distrl.training import auto

limits._DESCRIBE_GPUS = 'print(\\'[[100000000000, "aa", 9]]\\')'
auto.resolve_device, auto.has_fast_bf16 = lambda name: "cuda", lambda device: True
attempt.TRAIN_COMMAND = (sys.executable, sys.argv[1])
main(sys.argv[2:])
"""


@pytest.mark.parametrize("is_taken_over", [True, False], ids=["taken over", "left"])
@pytest.mark.thorough("taken over")
def test_jobs_that_outlive_their_launcher_keep_their_daemon(
    held_sweep, stand_in, events, sweep_dir, is_taken_over
):
    stand_in.order("hold")
    command = [sys.executable, "-c", KILLED_LAUNCHER, str(Path(__file__).with_name("stand_in.py"))]
    command += ["train", "-m", "agent=dqn", *TINY, "device=auto", "seeds=2", "launcher.slots=2"]
    with subprocess.Popen(
        [*command, f"sweep_dir={sweep_dir}"], env=os.environ | {"CUDA_VISIBLE_DEVICES": "3"}
    ) as first:
        wait_until(lambda: len(stand_in.starts) == 2 or first.poll() is not None)
        first.kill()
    if is_taken_over:
        with held_sweep("seeds=3") as until:
            until(lambda: len(stand_in.starts) == 3)
    stand_in.cancel("hold")
    (folder,) = {start["mps"] for start in stand_in.starts}
    wait_until(lambda: not Path(folder).exists())
    assert events() == ONE_LIFE and set(states(sweep_dir)) == {"finished"}


@pytest.mark.parametrize("whose", ["ours", "theirs"])
def test_a_job_that_keeps_causing_faults_fails_alone(
    held_sweep, stand_in, events, sweep_dir, tmp_path, whose
):
    if whose == "theirs":
        their_daemon(tmp_path)
    stand_in.order("fault-1")
    with held_sweep("seeds=3", "launcher.retries=0", status=1) as until:
        until(lambda: "failed" in states(sweep_dir) and len(stand_in.starts) == 9)
    assert states(sweep_dir) == ["finished", "failed", "finished"]
    assert "the GPU failed" in read_statuses(sweep_dir)[1].error
    assert [bool(start["mps"]) for start in stand_in.starts if start["seed"] == 1] == [True, True, False]


def test_the_others_return_to_mps_once_they_are_cleared(held_sweep, stand_in, events, sweep_dir, monkeypatch):
    monkeypatch.setattr(pool, "_FIRST_SECONDS_APART", 3)
    stand_in.order("fault-1")
    with held_sweep("seeds=3", "launcher.retries=0", status=1) as until:
        until(lambda: len(stand_in.starts) == 11)
    assert states(sweep_dir) == ["finished", "failed", "finished"]
    under_mps = [bool(start["mps"]) for start in stand_in.starts if start["seed"] == 0]
    assert under_mps == [True, True, False, True]


def test_any_other_failure_under_mps_spends_a_retry(benchmark, stand_in, events, sweep_dir):
    (log := sweep_dir / "dqn/CartPole-v1/seed1/job.log").parent.mkdir(parents=True)
    log.write_text("distrl: the GPU failed, in an earlier attempt\n")
    stand_in.order("fail-1")
    assert benchmark("device=auto", "seeds=2", "launcher.retries=1") == 1
    assert stand_in.seeds == [0, 1, 1]


def test_a_stopped_launcher_sends_sigterm_and_then_ends_the_daemon(benchmark, stand_in, events, monkeypatch):
    sent, send = [], subprocess.Popen.send_signal
    monkeypatch.setattr(
        subprocess.Popen, "send_signal", lambda job, number: (sent.append(number), send(job, number))
    )
    stand_in.order("hold")

    def stop():
        wait_until(lambda: len(stand_in.starts) == 2)
        os.kill(os.getpid(), signal.SIGTERM)

    with ThreadPoolExecutor() as threads:
        threads.submit(stop)
        assert benchmark("device=auto", "seeds=2") == 128 + signal.SIGTERM
    assert sent == [signal.SIGTERM] * 2
    assert not Path(stand_in.starts[0]["mps"]).exists()


def test_a_slurm_task_has_a_daemon_for_the_card_that_its_jobs_share(
    stand_in, events, gpus, tmp_path, monkeypatch
):
    gpus(*CARDS)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    job = {"threads": 1, "device": "cuda", "frames": 8}
    run_task(
        [job | {"seed": n, "run_dir": str(tmp_path / f"run{n}")} for n in range(3)], 0, tmp_path / "mark"
    )
    seats = {start["seed"]: (start["gpu"], bool(start["mps"])) for start in stand_in.starts}
    assert seats == {0: ("GPU-aa", True), 1: ("5", False), 2: ("GPU-aa", True)}
    assert events() == ONE_LIFE


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which(mps.CONTROL), reason="needs NVIDIA's MPS")
def test_jobs_under_the_real_daemon_learn_what_they_would_alone(sweep_dir, tmp_path, monkeypatch, capsys):
    servers, release = [], mps.Daemon.release

    def noting_its_servers(daemon):
        asking = {"input": "get_server_list\n", "text": True, "env": os.environ | daemon.environment}
        servers.extend(subprocess.check_output([mps.CONTROL], **asking).split())
        release(daemon)
        assert not Path(daemon.folder).exists()

    monkeypatch.setattr(mps.Daemon, "release", noting_its_servers)
    job = ["agent=dqn", *TINY, "device=cuda:0", "deterministic=true"]
    assert main(["train", "-m", *job, "seeds=2", "launcher.slots=2", f"sweep_dir={sweep_dir}"]) == 0
    assert len(servers) == 1 and "take turns" not in capsys.readouterr().err
    assert main(["train", *job, "seed=1", f"run_dir={tmp_path / 'alone'}"]) == 0
    assert_same_run(sweep_dir / "dqn/CartPole-v1/seed1", tmp_path / "alone")
