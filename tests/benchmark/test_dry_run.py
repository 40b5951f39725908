"""What a dry run says that a sweep or a run will cost."""

import json
import re
import shutil
from dataclasses import asdict, replace

import pytest

from distrl.benchmark.costs import speeds
from distrl.cli import main
from distrl.configs.layers import group_options
from distrl.doctor.timings import Timings, save_timings
from tests.benchmark.support import TINY

# A run of `preset=paper` trains for 200M frames and evaluates for 100M: at these speeds, 10 hours and 1.
A100 = Timings(
    "NVIDIA A100-SXM4-40GB", 16, "bf16", {"dqn": 2e8 / 36_000, "er_dqn": 1e4}, 1e8 / 3600, 1000, {2: 1.6}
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


@pytest.mark.parametrize("agent", group_options("agent"))
def test_the_doctors_timing_serves_each_agent_under_its_usual_preset(dry_run, agent):
    save_timings(replace(A100, training={agent: 1000}))
    assert "`distrl doctor` on NVIDIA A100" in dry_run(f"agents={agent}", "launcher=slurm").out


@pytest.mark.parametrize("cores", [4, 8, 16, 24, 64])
def test_a_lone_run_on_a_cpu_has_the_doctors_speed_for_a_lone_run(dry_run, tmp_path, cores):
    report = doctors_report(device="cpu", cores=cores, sharing={"2": 1.2, "4": 1.2})
    report["hardware"]["gpu_memory"] = []
    (tmp_path / "doctor.json").write_text(json.dumps(report))
    assert "about 11.0 hours a job" in dry_run("agents=dqn", f"machine.doctor={tmp_path}/doctor.json").out


def test_an_evaluation_episode_ends_at_a_gymnasium_games_own_limit(dry_run):
    command = [
        "agents=dqn",
        "games=CartPole-v1",
        "frames=36000",
        "eval.every_frames=3600",
        "eval.episodes=72",
    ]
    assert "about 11.0 hours a job" in dry_run(*command, "frames_per_second=10").out


@pytest.mark.parametrize("unlike_the_timed", ["launcher.gpus=h100:1", "learning.batch_size=64"])
def test_no_gpu_speed_is_invented(dry_run, unlike_the_timed):
    save_timings(A100)
    printed, notices = dry_run("agents=dqn", "launcher=slurm", unlike_the_timed)
    assert "at least" in printed
    assert "environments alone" in printed
    assert "run `distrl doctor` there" in notices


def test_too_few_workers_set_the_hours_and_are_named(dry_run):
    save_timings(A100)
    # Six workers solve 6,000 rows a second, and a frame takes two.
    printed, notices = dry_run("launcher=slurm", "launcher.cpus=8")
    assert "with 6 workers a job makes at most 3,000 frames/s. Raise launcher.cpus" in notices
    assert "about 19.5 hours a job" in printed
    assert "SciPy" not in dry_run("launcher=slurm", "launcher.cpus=32").err
    assert "SciPy" not in dry_run("launcher=slurm", "imputation=closed_form").err


@pytest.mark.parametrize(("free", "warns"), [(1e9, True), (4e9, False)])
def test_a_disk_that_will_not_hold_the_peak(dry_run, monkeypatch, free, warns):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    notices = dry_run("agents=dqn", "games=enduro", "seeds=4", "launcher=slurm", "frames_per_second=1000").err
    assert ("use a larger disk" in notices) == warns  # Four replays, of 7 GB each before compression.


SERVER = ["machine.gpus=2", "machine.gpu_gb=80", "machine.cores=256", "machine.memory_gb=1000"]
KNOWN_SPEED = "frames_per_second=1000"


@pytest.mark.parametrize(
    ("change", "at_once", "limit"),
    [
        ("machine.cores=5", 5, "cores"),
        ("machine.gpu_gb=6", 4, "GPU memory"),
        ("machine.memory_gb=10", 3, "memory"),
        ("launcher.slots=7", 7, "launcher.slots"),
    ],
)
def test_another_machines_plan_says_how_many_fit_and_what_limits_them(dry_run, change, at_once, limit):
    printed = dry_run("agents=dqn", "seeds=20", KNOWN_SPEED, *SERVER, change).out
    assert f"20 jobs, {at_once} at once, limited by {limit}\n" in printed
    assert re.search(rf"dqn +cuda +20 .* {at_once} +{limit}\n", printed)


@pytest.mark.parametrize("command", ["train", "benchmark"])
def test_a_gpu_can_be_planned_for_without_one(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    assert main([command, "agent=dqn", "game=pong", "device=cuda", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert "GB on its GPU" in printed and "give machine.gpu_gb" in printed and "at least" in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "where", [["machine.gpu_gb=2.9"], ["launcher=slurm", "launcher.jobs_per_task=2", "machine.gpu_gb=5.8"]]
)
def test_the_games_that_do_not_fit_a_card_are_flagged(dry_run, where):
    command = ["agents=dqn", "games=[pong,enduro]", KNOWN_SPEED, *where]
    printed, notices = dry_run(*command)
    assert "1 too large" in printed
    assert re.search("dqn/enduro/seed0: .* GB of GPU memory.*lower replay.capacity", notices)
    flagged = [line for line in dry_run(*command, "--full").out.splitlines() if "too large" in line]
    assert len(flagged) == 1 and flagged[0].startswith("dqn/enduro/seed0")


def test_a_task_that_no_node_holds_is_flagged(dry_run):
    task = ["agents=dqn", KNOWN_SPEED, "launcher=slurm", "launcher.cpus=8"]
    assert "more cores than the node has" in dry_run(*task, "machine.cores=4").err
    assert "1 too large" in dry_run(*task, "machine.memory_gb=1").out
    assert not dry_run(*task, *SERVER, "launcher.memory_gb=1000").err


def test_slots_that_overfill_a_card_are_flagged(dry_run):
    notices = dry_run(
        "agents=dqn", "seeds=8", KNOWN_SPEED, *SERVER, "machine.gpu_gb=4", "launcher.slots=8"
    ).err
    assert "too little GPU memory for 8 jobs" in notices


def test_the_worst_game_does_not_set_how_many_run_at_once(dry_run):
    command = [
        "agents=dqn",
        "games=[pong,breakout,enduro]",
        "seeds=9",
        KNOWN_SPEED,
        *SERVER,
        "machine.gpu_gb=12",
    ]
    assert re.search(r" 10 +GPU memory\n", dry_run(*command).out)


@pytest.mark.parametrize(
    ("sweep", "jobs"),
    [(["experiment=rowland2019", "games=atari57"], 684), (["agents=dqn", "optimizer.lr=range(1,31)"], 30)],
)
def test_a_large_plan_fits_one_screen_unless_it_is_asked_for_in_full(dry_run, sweep, jobs):
    command = [*sweep, KNOWN_SPEED, "machine.gpu_gb=24", "machine.cores=16"]
    assert len("".join(dry_run(*command)).splitlines()) <= 24
    assert dry_run(*command, "--full").out.count("/seed") == jobs


def doctors_report(**changes):
    hardware = {"free_memory": 10**11, "gpu_memory": [4 * 10**10] * 2}
    return {"passed": True, "timings": asdict(A100) | changes, "hardware": hardware}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_machines_doctor_gives_its_speeds_and_sizes(dry_run, tmp_path, encoding):
    (tmp_path / "doctor.json").write_text(json.dumps(doctors_report()), encoding)
    command = ["agents=dqn", "seeds=2", f"machine.doctor={tmp_path}/doctor.json"]
    printed = dry_run(*command).out
    assert "about 11.0 wall hours, 22.0 GPU hours" in printed and "2 with 40.0 GB" in printed
    assert "about 13.8 wall hours" in dry_run(*command, "machine.gpus=1").out


@pytest.mark.parametrize(
    "report",
    [
        [],
        {"timings": {}, "hardware": {}},
        doctors_report(evaluation=0),
        doctors_report(training={"dqn": "fast"}),
        doctors_report(training=None),
        doctors_report(sharing={"0": 1}),
        doctors_report(cores=1.5),
        doctors_report(solver_rows=float("nan")),
    ],
)
def test_a_file_that_is_no_doctors_report_is_refused(report, tmp_path, capsys):
    (tmp_path / "doctor.json").write_text(json.dumps(report))
    assert main(["train", f"machine.doctor={tmp_path}/doctor.json", "--dry-run"]) == 2
    assert "run `distrl doctor --json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["machine.gpus=1"], "add --dry-run"),
        (["machine.gpu=1", "--dry-run"], "Did you mean machine.gpus"),
        (["machine.gpus=1.5", "--dry-run"], "whole number"),
        (["machine.gpu_gb=8GB", "--dry-run"], "must be a number"),
        (["machine.cores=0", "--dry-run"], "from 1 to"),
        (["machine.gpus=0", "device=cuda", "--dry-run"], "raise machine.gpus"),
        (["machine.gpus=2", "device=cuda:2", "--dry-run"], "raise machine.gpus"),
        (["device=cuda:1", "machine.cores=4", "--dry-run"], "it has 1: raise"),
        (["machine.doctor=nowhere.json", "--dry-run"], "is not a file"),
    ],
)
@pytest.mark.parametrize("command", ["train", "benchmark"])
def test_a_badly_described_machine_is_refused(command, arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([command, "game=pong", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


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


def test_a_folder_that_the_run_would_refuse_is_refused(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine: 1")
    assert main(["train", *TINY, f"run_dir={tmp_path}", "--dry-run"]) == 2
    assert "holds config.yaml but is not a run" in capsys.readouterr().err
