"""What a dry run says that a sweep or a run will cost."""

import re
import shutil

import pytest

from distrl.benchmark.planning import speeds
from distrl.cli import main
from distrl.hardware.timings import Timings, save_timings
from tests.benchmark.support import TINY

# A run of `preset=paper` trains for 200M frames and evaluates for 100M: at these speeds, 10 hours and 1.
A100 = Timings(
    "NVIDIA A100-SXM4-40GB", 16, "bf16", {"dqn": 2e8 / 36_000, "er_dqn": 1e4}, 1e8 / 3600, 1000, {"2": 1.6}
)


@pytest.fixture
def dry_run(sweep_dir, tmp_path, monkeypatch, capsys):
    """Returns what was printed, and the notices."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*overrides):
        assert main(["benchmark", "games=pong", f"sweep_dir={sweep_dir}", *overrides, "--dry-run"]) == 0
        assert not sweep_dir.exists()
        return capsys.readouterr()

    return run


def test_hours_from_a_given_speed_include_evaluation(dry_run):
    cluster = ["launcher=slurm", "launcher.cpus=4", "launcher.parallelism=2"]
    printed = dry_run("agents=dqn", "seeds=6", *cluster, f"frames_per_second={3e8 / 36_000}").out
    assert "about 10.0 hours a job" in printed
    assert "about 30.0 wall hours, 60.0 GPU hours, 240 core hours" in printed
    assert "the speed that you gave" in printed


def test_hours_from_the_doctors_timings_of_the_card_asked_for(dry_run):
    save_timings(A100)
    alone = dry_run("agents=dqn", "seeds=2", "launcher=slurm", "launcher.gpus=a100:1").out
    assert "about 11.0 wall hours, 22.0 GPU hours" in alone
    assert "`distrl doctor` on NVIDIA A100" in alone
    sharing = dry_run("agents=dqn", "seeds=2", "launcher=slurm", "launcher.jobs_per_task=2").out
    assert "about 13.8 wall hours, 13.8 GPU hours" in sharing  # 11 × 2 / 1.6


@pytest.mark.parametrize("unlike_the_timed", ["launcher.gpus=h100:1", "learning.batch_size=64"])
def test_no_gpu_speed_is_invented(dry_run, unlike_the_timed):
    save_timings(A100)
    printed, notices = dry_run("agents=dqn", "launcher=slurm", unlike_the_timed)
    assert "at least" in printed
    assert "the emulators alone" in printed
    assert "run `distrl doctor` there" in notices


def test_too_few_workers_set_the_hours_and_are_named(dry_run):
    save_timings(A100)
    # Six workers solve 6,000 rows a second, and a frame takes two.
    printed, notices = dry_run("launcher=slurm", "launcher.cpus=8")
    assert "with 6 workers a job makes at most 3,000 frames/s. Raise launcher.cpus" in notices
    assert "about 19.5 hours a job" in printed
    assert "SciPy" not in dry_run("launcher=slurm", "launcher.cpus=32").err
    assert "SciPy" not in dry_run("launcher=slurm", "imputation=closed_form").err


@pytest.mark.parametrize(("free", "warns"), [(20e9, True), (40e9, False)])
def test_a_disk_that_will_not_hold_the_peak(dry_run, monkeypatch, free, warns):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    notices = dry_run("agents=dqn", "seeds=4", "launcher=slurm", "frames_per_second=1000").err
    assert ("use a larger disk" in notices) == warns  # Four replays of 7 GB.


def test_train_times_a_run_on_the_spot_and_counts_only_what_is_left(tmp_path, capsys, monkeypatch):
    command = ["train", "agent=dqn", *TINY, f"run_dir={tmp_path / 'run'}"]
    assert main([*command, "--dry-run"]) == 0
    assert "timed now on this machine's cpu" in capsys.readouterr().out
    assert not (tmp_path / "run").exists()

    def hours():
        assert main([*command, "frames=1600", "--dry-run"]) == 0
        return float(re.search(r"about ([\d.]+) hours a job", capsys.readouterr().out)[1])

    monkeypatch.setattr(speeds, "_time_a_run", lambda config: (1 / 36, float("inf")))
    assert hours() == 16
    assert main(command) == 0
    assert hours() == 8
