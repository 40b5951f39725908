"""No command replaces a file that distrl did not write."""

from pathlib import Path

import pytest

import distrl
from distrl.cli import main
from distrl.errors import DistrlError
from distrl.system.outputs import OutputFolder
from tests.support import CARTPOLE

RUN = [*CARTPOLE, "agent=dqn", "frames=60"]
TABLE = "game,ours\npong,3\nbreakout,40\n"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return str(distrl.train([*RUN, f"run_dir={tmp_path_factory.mktemp('run')}"]))


def contents():
    return {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("aggregates.csv", ["report", "out/aggregates.csv", "--out", "out"]),
        ("report.html", ["report", "RUN", "--out", "out"]),
        ("scores.csv", ["train", "-m", *RUN, "sweep_dir=out"]),
        ("scores.md", ["train", "-m", *RUN, "sweep_dir=out"]),
        ("sweep.json", ["train", "-m", *RUN, "sweep_dir=out"]),
        ("wandb.json", ["train", *RUN, "run_dir=out"]),
        ("summary.txt", ["lab", "backup", "--out", "out"]),
        ("backup.png", ["lab", "backup", "--out", "out"]),
        ("film.gif", ["watch", "RUN", "--out", "out/film.gif"]),
        ("policy.onnx", ["export", "RUN", "--out", "out/policy.onnx"]),
    ],
)
def test_a_file_in_the_way_is_named_and_nothing_is_written(name, command, run, capsys):
    Path("out", name).write_text(TABLE)
    assert main([run if word == "RUN" else word for word in command]) == 2
    assert name in capsys.readouterr().err
    assert contents() == {Path("out", name): TABLE.encode()}


@pytest.mark.parametrize("name", ["film.gif", "film.mp4", "policy.onnx"])
@pytest.mark.thorough
def test_a_file_that_distrl_wrote_is_replaced(name, run):
    command = ["export"] if name == "policy.onnx" else ["watch", "--seconds", "0.05", "--agent-view"]
    assert main([*command, run, "--out", name]) == main([*command, run, "--out", name]) == 0


def test_a_report_takes_an_earlier_ones_place_and_leaves_the_users_files(run):
    Path("table.csv").write_text(TABLE)
    Path("out/notes.csv").write_text("mine")
    assert main(["report", run, "--out", "out"]) == main(["report", "table.csv", "--out", "out"]) == 0
    assert main(["report", "table.csv", "--out", "fresh"]) == 0
    names = [{file.name for file in Path(folder).iterdir()} for folder in ("out", "fresh")]
    assert names[0] == names[1] | {"notes.csv"}


def test_an_edited_file_is_the_users_and_an_input_is_never_lost():
    folder, first = OutputFolder(Path("out"), "test"), {"a.csv": b"1", "b.csv": b"2"}
    folder.write(first)
    for files in (first, {}):
        with pytest.raises(DistrlError, match="is an input"):
            folder.write(files, tidy=True, inputs=[Path("out/../out/a.csv")])
    Path("out/a.csv").write_text("edited")
    with pytest.raises(DistrlError, match=r"a\.csv is in the way"):
        folder.write(first)
    folder.write({}, tidy=True)
    assert [file.name for file in Path("out").glob("*.csv")] == ["a.csv"]


def test_a_lock_file_does_not_make_a_users_config_a_runs():
    Path("out/.lock").touch()
    Path("out/config.yaml").write_text("mine: 1")
    assert main(["train", *RUN, "run_dir=out"]) == 2
    assert Path("out/config.yaml").read_text() == "mine: 1"


@pytest.mark.thorough
def test_a_sweep_of_an_earlier_release_still_replaces_its_own_tables():
    command = ["train", "-m", *RUN, "sweep_dir=out"]
    assert main(command) == 0
    table = Path("out/scores.md").read_text()
    Path("out/.distrl-scores").unlink()
    Path("out/sweep.json").unlink()
    Path("out/scores.md").write_text("an earlier table")
    assert main(command) == 0
    assert Path("out/scores.md").read_text() == table
