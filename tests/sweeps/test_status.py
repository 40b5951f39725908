import json
import subprocess
import sys

import pytest

from distrl.cli import main
from distrl.stored import Record, RunFolder
from distrl.stored.sweep_folder import SweepFolder, SweepIndex
from distrl.sweeps.launchers.attempt import record_failure
from distrl.sweeps.launchers.reservations import reserve


def write_run(path, **fields):
    run = RunFolder(path)
    run.create()
    run.write_record(Record(total_frames=1000, **fields))
    return run


def status(folder, capsys):
    assert main(["status", str(folder), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    return {job["name"]: job for job in printed["jobs"]}, printed["totals"]


@pytest.fixture
def sweep(sweep_dir):
    sweep = SweepFolder(sweep_dir)
    sweep.create()
    names = ["a/done", "a/live", "b/killed", "b/crashed", "b/unborn", "b/waiting"]
    sweep.write_index(SweepIndex(frames=dict.fromkeys(names, 1000)))
    write_run(sweep_dir / "a/done", status="finished", frames=1000, eval_return=21.0)
    write_run(sweep_dir / "a/live", frames=400, frames_per_second=10.0, eval_return=-3.5)
    write_run(sweep_dir / "b/killed", frames=100)
    write_run(sweep_dir / "b/crashed", status="failed", error="the loss was not finite")
    (sweep_dir / "b/unborn").mkdir()
    record_failure(sweep_dir / "b/unborn", "ended by SIGKILL")
    return sweep


def test_states_progress_and_totals(sweep, capsys):
    with reserve(sweep, "job", name="a/live"), reserve(sweep, "queue", names=["b/waiting"]):
        jobs, totals = status(sweep.path, capsys)
    assert {name: (job["state"], job["error"]) for name, job in jobs.items()} == {
        "a/done": ("finished", None),
        "a/live": ("running", None),
        "b/killed": ("stopped", None),
        "b/crashed": ("failed", "the loss was not finite"),
        "b/unborn": ("failed", "ended by SIGKILL"),
        "b/waiting": ("queued", None),
    }
    live = jobs["a/live"]
    assert (live["frames"], live["total_frames"], live["eval_return"], live["seconds_left"]) == (
        400,
        1000,
        -3.5,
        60,
    )
    assert totals == {
        **{"jobs": 6, "pruned": 0, "queued": 1, "running": 1, "stopped": 1, "failed": 2, "finished": 1},
        **{
            "frames": 1500,
            "total_frames": 6000,
            "frames_per_second": 10.0,
            "seconds_left": (600 + 1000) / 10,
        },
    }


def test_the_table(sweep, capsys):
    with reserve(sweep, "job", name="a/live"):
        assert main(["status", str(sweep.path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split() == ["a/live", "running", "400", "40%", "10", "-3.5", "1m", "00s"]
    assert "b/crashed failed: the loss was not finite" in lines
    assert lines[-2].startswith("6 jobs: 1 queued, 1 running, 1 stopped, 2 failed, 1 finished.")
    assert lines[-1].startswith("Nothing is due to start 2 of them")


def test_a_part_of_a_sweep_and_a_folder_of_sweeps(sweep, tmp_path, capsys):
    assert set(status(sweep.path / "b", capsys)[0]) == {"killed", "crashed", "unborn", "waiting"}
    write_run(tmp_path / "lone")
    jobs, totals = status(tmp_path, capsys)
    assert {"lone", "my sweep/b/waiting"} < set(jobs)
    assert totals["jobs"] == 7


def test_a_lone_run_is_running_only_while_it_is_locked(tmp_path, capsys):
    run = write_run(tmp_path / "lone")
    with run.locked():
        assert status(run.path, capsys)[0]["lone"]["state"] == "running"
    assert status(tmp_path, capsys)[0]["lone"]["state"] == "stopped"


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 1, "frames": "many"}'])
def test_a_damaged_record_hides_no_other_run(sweep, capsys, content):
    (sweep.path / "a/live/run.json").write_text(content)
    jobs, totals = status(sweep.path, capsys)
    assert "run.json is damaged" in jobs["a/live"]["error"]
    assert totals["finished"] == 1


def test_names_and_errors_stay_text(tmp_path, capsys):
    write_run(tmp_path / "[bold]x\x1b[2J\ny", status="failed", error="\x1b]0;title\x07 :smile:")
    assert main(["status", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert output.count(r"[bold]x\x1b[2J\ny") == 2
    assert ":smile:" in output


@pytest.mark.parametrize(("name", "message"), [("absent", "is not a folder"), (".", "holds no runs")])
def test_a_wrong_folder(tmp_path, capsys, name, message):
    assert main(["status", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err


def test_status_imports_nothing_heavy(sweep):
    script = "import sys, distrl.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, "status", sweep.path], text=True)
    assert "a/done" in output
    assert not {"torch", "hydra", "omegaconf", "numpy", "submitit"} & set(output.split())
