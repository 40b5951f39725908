"""A run folder is data: whatever it holds, it runs no code, reaches no other file and gives no traceback."""

import json
import random
import shutil

import pytest
import yaml

import distrl
from distrl.cli import main
from distrl.stored import RunFolder
from distrl.stored.settings import flatten
from tests.support import CARTPOLE, MISSING, edit_stored_config, edited

RUN = [*CARTPOLE, "agent=c51", "frames=90", "eval.episodes=1"]
HOOK = """
from pathlib import Path
from distrl.extensions import Extension

Path(__file__).with_name("imported").touch()


class Hook(Extension):
    pass
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return distrl.train([*RUN, f"run_dir={tmp_path_factory.mktemp('whole')}"])


@pytest.fixture
def run(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "run")


@pytest.fixture
def hook(tmp_path, monkeypatch, request):
    """The name of a class that could be imported, as one in the current folder can."""
    module = f"hook_{abs(hash(request.node.name))}"
    (tmp_path / f"{module}.py").write_text(HOOK)
    monkeypatch.syspath_prepend(tmp_path)
    return f"{module}.Hook"


def test_resuming_imports_only_what_the_command_names_unless_it_is_trusted(run, hook, tmp_path, capsys):
    edit_stored_config(run, {"extensions.x._target_": hook})
    command = ["train", *RUN, "frames=120", f"run_dir={run}"]
    assert main(command) == main([*command, "--dry-run"]) == 2
    assert capsys.readouterr().err.count("--trust-code") == 2
    assert not (tmp_path / "imported").exists()
    assert main([*command, "--dry-run", "--trust-code"]) == 0
    assert (tmp_path / "imported").exists()


def test_a_job_file_is_trusted_only_if_the_command_says_so(run, hook, tmp_path):
    config = RunFolder(run).read_config() | {"extensions": {"x": {"_target_": hook}}}
    (job := tmp_path / "job").mkdir()
    (job / "job.yaml").write_text(yaml.safe_dump(config))
    assert main(["train", "--job", str(job)]) == 2
    assert not (tmp_path / "imported").exists()
    assert main(["train", "--job", str(job), "--trust-code"]) == 0
    assert (tmp_path / "imported").exists()


def test_a_launchers_trust_in_its_job_does_not_reach_the_run_that_is_there(run, hook, tmp_path):
    (run / "job.yaml").write_text(yaml.safe_dump(RunFolder(run).read_config() | {"frames": 120}))
    edit_stored_config(run, {"extensions.x._target_": hook})
    assert main(["train", "--job", str(run), "--trust-code"]) == 2
    assert not (tmp_path / "imported").exists()


@pytest.mark.thorough
def test_nor_does_a_sweep_import_what_only_its_folder_names(hook, tmp_path, capsys):
    command = ["train", "-m", *RUN, f"sweep_dir={tmp_path}/sweep"]
    assert main(command) == 0
    index = json.loads((tmp_path / "sweep/sweep.json").read_text())
    index["settings"]["c51"]["extensions"] = {"x": {"_target_": hook}}
    (tmp_path / "sweep/sweep.json").write_text(json.dumps(index))
    assert main([*command, "seeds=2"]) == main([*command, "seeds=2", "--dry-run"]) == 2
    assert not (tmp_path / "imported").exists()

    index["settings"] = {"../elsewhere": index["settings"]["c51"] | {"extensions": {}}}
    (tmp_path / "sweep/sweep.json").write_text(json.dumps(index))
    assert main(command) == 2
    assert "outside the sweep" in capsys.readouterr().err


def test_stored_text_stays_text(run, monkeypatch, capsys):
    monkeypatch.setenv("SECRET", "hunter2")
    edit_stored_config(run, {"agent.name": "${oc.env:SECRET}"})
    assert main(["evaluate", str(run)]) == 0
    assert capsys.readouterr().out.startswith("${oc.env:SECRET} on CartPole")


@pytest.mark.parametrize(
    "name", [".calibration.json.partial", "calibration.json", ".run.json.partial", ".lock"]
)
def test_no_file_is_written_through_a_link(name, run, tmp_path):
    (theirs := tmp_path / "thesis.tex").write_text("years of work")
    (run / name).unlink(missing_ok=True)
    (run / name).symlink_to(theirs)
    assert main(["evaluate", str(run), "--calibration"]) == 0
    main(["train", *RUN, "frames=120", f"run_dir={run}"])
    assert theirs.read_text() == "years of work"


@pytest.mark.parametrize("name", ["checkpoint", "kept", "tensorboard"])
def test_nor_deleted_through_a_linked_folder(name, run, tmp_path, capsys):
    elsewhere = (run / name).rename(tmp_path / "elsewhere")
    (run / name).symlink_to(elsewhere)
    before = sorted(elsewhere.iterdir())
    assert main(["train", *RUN, "frames=120", f"run_dir={run}"]) == 2
    assert "is a link" in capsys.readouterr().err and sorted(elsewhere.iterdir()) == before


@pytest.mark.parametrize("lost", [[], ["checkpoint/manifest.json"], ["run.json"]])
def test_results_keep_the_settings_that_made_them(lost, run, capsys):
    def table():
        assert main(["scores", str(run), "--format", "json"]) == 0
        return capsys.readouterr().out

    for name in lost:
        (run / name).unlink()
    before, file = table(), run / "config.yaml"
    file.write_text(
        yaml.safe_dump(edited(yaml.safe_load(file.read_text()), {"eval.episodes": 77, "game": "pong"}))
    )
    assert table() == before
    assert distrl.load_policy(run).config.game == "CartPole-v1"


def test_a_config_of_nested_aliases_is_refused_at_once(run, capsys):
    shutil.rmtree(run / "checkpoint")
    (run / "run.json").unlink()
    levels = [f"a{n}: &a{n} {{x: *a{n - 1}, y: *a{n - 1}}}" for n in range(1, 60)]
    (run / "config.yaml").write_text("\n".join(["a0: &a0 {x: 1}", *levels]))
    assert main(["evaluate", str(run)]) == 2
    assert "alias" in capsys.readouterr().err


def commands(run):
    resume = ["train", *RUN, "frames=93", f"run_dir={run}"]
    return [["status", str(run)], ["scores", str(run)], ["evaluate", str(run), "--episodes", "1"], resume]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"game": "pang"}, "unknown game"),
        ({"num_envs": MISSING}, "no num_envs"),
        ({"agent.num_atoms": "x"}, "agent.num_atoms"),
        ({"learning.discount": "high"}, "learning.discount"),
        ({"learning.discont": 1}, "learning.discont"),
        ({"agent.name": "\x1b[2J"}, "agent.name"),
    ],
)
def test_a_damaged_setting_is_named(change, words, run, capsys):
    edit_stored_config(run, change)
    assert main(["evaluate", str(run)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


DAMAGE = [MISSING, None, "x", "", -1, 0, 0.5, True, [], ["x"], [[1]], {}, {"x": None}, float("nan"), "${x}"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.thorough
def test_no_damaged_field_gives_a_traceback(seed, whole, tmp_path):
    choose = random.Random(seed).choice
    for trial in range(25):
        run = shutil.copytree(whole, tmp_path / str(trial))
        file = run / choose(["config.yaml", "config.yaml", "run.json", "checkpoint/manifest.json"])
        stored = (yaml.safe_load if file.suffix == ".yaml" else json.loads)(file.read_text())
        keys = [*stored, *(flatten(stored) if file.suffix == ".yaml" else [])]
        change = {choose(keys): choose(DAMAGE)}
        if file.suffix == ".yaml":
            edit_stored_config(run, {key: value for key, value in change.items() if key != "run_dir"})
        else:
            file.write_text(json.dumps(edited(stored, change)))
        for command in commands(run):
            try:
                assert main(command) in (0, 1, 2)
            except Exception as error:
                raise AssertionError(f"{command[0]} with {change} in {file.name}") from error


def test_a_config_yaml_that_was_spoilt_holds_back_no_resume(run, capsys):
    with (run / "config.yaml").open("a") as file:
        file.write("note: mine\n")
    assert main(["train", *RUN, "frames=93", f"run_dir={run}"]) == 0
    assert "keeps its own settings" in capsys.readouterr().err
