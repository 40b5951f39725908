"""What a dry run says that a sweep or a run will cost."""

import re
import shutil

import pytest

from distrl.cli import main
from distrl.configs.shipped import group_options
from distrl.sweeps.costs import pricing
from distrl.sweeps.costs.model import Costs
from distrl.system.limits import Gpu
from tests.sweeps.support import TINY

H100 = ["machine.gpus=1", "machine.gpu_gb=80", "machine.cores=16", "machine.memory_gb=128"]
CLOSED_FORM = "imputation=closed_form"


@pytest.fixture
def dry_run(sweep_dir, capsys):
    """Returns what was printed, and the notices."""

    def run(*overrides):
        assert main(["benchmark", "games=pong", f"sweep_dir={sweep_dir}", *overrides, "--dry-run"]) == 0
        assert not sweep_dir.exists()
        return capsys.readouterr()

    return run


def wall_hours(printed):
    return float(re.search(r"about ([\d.,]+) wall hours", printed)[1].replace(",", ""))


# The total frames a second that were measured on the H100, on Breakout, without evaluation.
@pytest.mark.parametrize(
    ("overrides", "jobs", "cores", "measured"),
    [
        *(
            (f"agents=er_dqn {CLOSED_FORM}", n, n, speed)
            for n, speed in {4: 30300, 8: 58000, 16: 109600}.items()
        ),
        *(("agents=rainbow", n, n, speed) for n, speed in {4: 24400, 8: 36000, 16: 44800}.items()),
        *(("agents=der", n, n, speed) for n, speed in {4: 8800, 8: 14600, 16: 22500}.items()),
        *((f"agents=er_dqn {CLOSED_FORM} launcher.mps=false", n, 2 * n, 26800) for n in (4, 8)),
        ("agents=dqn", 1, 16, 25000),
        ("agents=c51", 1, 16, 22200),
        ("agents=c51 num_envs=32", 1, 16, 31200),
        ("agents=qr_dqn_1", 1, 16, 17700),
        (f"agents=er_dqn {CLOSED_FORM}", 1, 16, 24400),
        ("agents=er_dqn", 1, 16, 12400),
        ("agents=iqn", 1, 16, 19400),
        ("agents=rainbow", 1, 16, 11500),
        ("agents=der", 1, 16, 3100),
        ("agents=pqn", 1, 16, 64700),
        (f"agents=er_dqn recipe=pqn {CLOSED_FORM}", 1, 16, 59300),
        ("agents=er_dqn recipe=pqn", 1, 16, 24300),
        ("agents=btr", 1, 16, 23700),
        ("agents=bbf", 1, 16, 188),
    ],
)
def test_plans_are_within_a_third_of_the_h100s_speeds(dry_run, overrides, jobs, cores, measured):
    training = ["games=breakout", "frames=2e8", "eval.every_frames=2e8", "eval.episodes=1", f"seeds={jobs}"]
    printed = dry_run(*overrides.split(), *training, *H100, f"machine.cores={cores}").out
    assert wall_hours(printed) == pytest.approx(jobs * 2e8 / measured / 3600, rel=1 / 3)


@pytest.mark.parametrize(
    ("overrides", "hours", "set_by"),
    [
        (f"agents=er_dqn {CLOSED_FORM} games=atari57", 43, "the cores"),
        (f"agents=er_dqn {CLOSED_FORM} games=atari57 launcher.mps=false", 5 * 24, "the GPUs"),
        ("agents=rainbow games=atari57", 70, "the GPUs"),
        ("agents=bbf games=atari26", 15, "the GPUs"),
        ("agents=c51", 200 * (45 + 28) / 3600, "the longest job"),
        ("agents=c51 seeds=8 launcher.slots=2", 4 * 200 * (45 + 28) / 3600, "launcher.slots"),
    ],
)
def test_whole_tables_on_the_h100_and_what_sets_their_hours(dry_run, overrides, hours, set_by):
    printed = dry_run(*overrides.split(), *H100).out
    assert wall_hours(printed) == pytest.approx(hours, rel=1 / 3)
    assert f"set by {set_by}\n" in printed and "an H100" in printed


def test_every_agent_but_spr_has_a_cost_and_a_borrowed_one_is_named(dry_run):
    printed = dry_run(f"agents=[{','.join(group_options('agent'))}]", *H100).out
    assert re.findall(r"(\w+) +cuda .* unknown", printed) == ["spr"]
    assert "without the 1 job of unknown cost" in printed and "iqn's gradient step for fqf's" in printed


@pytest.mark.parametrize(
    "unlike_the_measured", ["network=impala", "network.hidden=[4096]", "games=CartPole-v1"]
)
def test_no_gpu_cost_is_invented(dry_run, unlike_the_measured):
    printed = dry_run("agents=dqn", "launcher=slurm", unlike_the_measured).out
    assert "time      unknown" in printed and "wall hours" not in printed


def test_a_cluster_charges_for_whole_tasks(dry_run):
    printed = dry_run("agents=dqn", "seeds=6", "launcher=slurm", "launcher.parallelism=2").out
    each = float(re.search(r"about ([\d.]+) hours a job", printed)[1])
    gpu, cores = map(float, re.search(r"([\d.]+) GPU hours and ([\d.]+) core", printed).groups())
    assert (wall_hours(printed), gpu, cores) == pytest.approx((3 * each, 6 * each, 24 * each), rel=0.02)


@pytest.mark.parametrize("where", [H100, ["launcher=slurm", "launcher.cpus=8"]])
def test_the_saving_of_the_closed_form_is_what_its_own_plan_says(dry_run, where):
    closed = dry_run("games=atari57", *where, CLOSED_FORM)
    assert "SciPy" not in closed.err
    notices = dry_run("games=atari57", *where).err
    assert "SciPy sets the pace" in notices
    assert wall_hours(notices) == wall_hours(closed.out)


def test_a_cluster_is_told_of_cards_that_would_idle(dry_run):
    cluster = ["seeds=4", "launcher=slurm"]
    assert "Raise launcher.jobs_per_task" in dry_run("agents=dqn", *cluster).err
    assert "idle" not in dry_run("agents=dqn", *cluster, "launcher.jobs_per_task=4").err
    assert "idle" not in dry_run("agents=bbf", *cluster).err


def test_without_mps_here_the_hours_are_those_of_taking_turns(dry_run, gpus, monkeypatch):
    gpus(Gpu("0", 10**11))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(pricing, "measure", lambda *_: Costs(0, 0, 0, 3600 / 2e8, 0, start=0))
    printed, notices = dry_run("agents=dqn", "seeds=4")
    assert wall_hours(printed) == 4 and "take turns" in notices


def test_three_jobs_on_two_cores_take_two_rounds(dry_run, machine, a_second_a_frame):
    machine(cores=2)
    printed = dry_run("agents=dqn", "seeds=3", "frames=18000", "eval.frames=18000").out
    assert "about 10.0 hours a job" in printed and wall_hours(printed) == 20 and "30.0 core hours" in printed


def test_an_evaluation_episode_ends_at_a_gymnasium_games_own_limit(dry_run, a_second_a_frame):
    command = [
        "agents=dqn",
        "games=CartPole-v1",
        "frames=36000",
        "eval.every_frames=3600",
        "eval.episodes=72",
    ]
    assert "about 110 hours a job" in dry_run(*command, "threads=1").out


@pytest.mark.parametrize(("free", "warns"), [(1e9, True), (4e9, False)])
def test_a_disk_that_will_not_hold_the_peak(dry_run, monkeypatch, free, warns):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    notices = dry_run("agents=dqn", "games=enduro", "seeds=4", "launcher=slurm").err
    assert ("use a larger disk" in notices) == warns  # Four replays, of 7 GB each before compression.


SERVER = ["machine.gpus=2", "machine.gpu_gb=80", "machine.cores=256", "machine.memory_gb=1000"]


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
    printed = dry_run("agents=dqn", "seeds=20", *SERVER, change).out
    assert f"20 jobs, {at_once} at once, limited by {limit}\n" in printed
    assert re.search(rf"dqn +cuda +20 .* {at_once} +{limit}\n", printed)


@pytest.mark.parametrize("command", ["train", "benchmark"])
def test_a_gpu_can_be_planned_for_without_one(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    assert main([command, "agent=dqn", "game=pong", "device=cuda", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert "GB on its GPU" in printed and "give machine.gpu_gb" in printed and "an H100" in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "where", [["machine.gpu_gb=2.9"], ["launcher=slurm", "launcher.jobs_per_task=2", "machine.gpu_gb=5.8"]]
)
def test_the_games_that_do_not_fit_a_card_are_flagged(dry_run, where):
    command = ["agents=dqn", "games=[pong,enduro]", *where]
    printed, notices = dry_run(*command)
    assert "1 too large" in printed
    assert re.search("dqn/enduro/seed0: .* GB of GPU memory.*lower replay.capacity", notices)
    flagged = [line for line in dry_run(*command, "--full").out.splitlines() if "too large" in line]
    assert len(flagged) == 1 and flagged[0].startswith("dqn/enduro/seed0")


def test_a_task_that_no_node_holds_is_flagged(dry_run):
    task = ["agents=dqn", "launcher=slurm", "launcher.cpus=8"]
    assert "more cores than the node has" in dry_run(*task, "machine.cores=4").err
    assert "1 too large" in dry_run(*task, "machine.memory_gb=1").out
    assert not dry_run(*task, *SERVER, "launcher.memory_gb=1000").err


def test_slots_that_overfill_a_card_are_flagged(dry_run):
    notices = dry_run("agents=dqn", "seeds=8", *SERVER, "machine.gpu_gb=4", "launcher.slots=8").err
    assert "too little GPU memory for 8 jobs" in notices


def test_the_worst_game_does_not_set_how_many_run_at_once(dry_run):
    command = [
        "agents=dqn",
        "games=[pong,breakout,enduro]",
        "seeds=9",
        *SERVER,
        "machine.gpu_gb=12",
    ]
    assert re.search(r" 10 +GPU memory\n", dry_run(*command).out)


@pytest.mark.parametrize(
    ("sweep", "jobs"),
    [(["experiment=rowland2019", "games=atari57"], 684), (["agents=dqn", "optimizer.lr=range(1,31)"], 30)],
)
def test_a_large_plan_fits_one_screen_unless_it_is_asked_for_in_full(dry_run, sweep, jobs):
    command = [*sweep, "machine.gpu_gb=24", "machine.cores=16"]
    assert len("".join(dry_run(*command)).splitlines()) <= 24
    assert dry_run(*command, "--full").out.count("/seed") == jobs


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
    ],
)
@pytest.mark.parametrize("command", ["train", "benchmark"])
def test_a_badly_described_machine_is_refused(command, arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([command, "game=pong", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_train_times_a_run_on_the_spot_and_counts_only_what_is_left(tmp_path, capsys, monkeypatch):
    command = ["train", "agent=dqn", *TINY, "threads=1", f"run_dir={tmp_path / 'run'}"]
    assert main([*command, "--dry-run"]) == 0
    assert "timed now on this machine's cpu" in capsys.readouterr().out
    assert not (tmp_path / "run").exists()

    def hours():
        assert main([*command, "frames=1600", "--dry-run"]) == 0
        return float(re.search(r"about ([\d.]+) hours a job", capsys.readouterr().out)[1])

    monkeypatch.setattr(pricing, "measure", lambda *_: Costs(0, 36, 0, 0, 0, start=0))
    assert hours() == 16
    assert main(command) == 0
    assert hours() == 8


def test_a_folder_that_the_run_would_refuse_is_refused(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine: 1")
    assert main(["train", *TINY, f"run_dir={tmp_path}", "--dry-run"]) == 2
    assert "holds config.yaml but is not a run" in capsys.readouterr().err
