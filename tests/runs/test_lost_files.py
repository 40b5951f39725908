"""No command destroys or hides results, whatever is missing from a run's folder or has changed around it."""

import itertools
import json
import shutil
from dataclasses import asdict, replace

import pytest

import distrl
from distrl.cli import main
from distrl.configs import layers
from distrl.configs.compose import compose_config
from distrl.errors import DistrlError
from distrl.stored import RunFolder
from distrl.stored.results import format_results
from distrl.stored.settings import flatten
from tests.support import CARTPOLE, assert_same_run, same_tensors, weights_of

RUN = [*CARTPOLE, "agent=dqn", "eval.every_frames=45", "eval.episodes=1", "frames=90"]
FILES = ("run.json", "config.yaml", "results.csv", "model.pt", "checkpoint", "tensorboard")
SUBSETS = [lost for count in range(1, 6) for lost in itertools.combinations(FILES, count)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return distrl.train([*RUN, f"run_dir={tmp_path_factory.mktemp('whole')}"])


@pytest.fixture
def run(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "run")


def remove(run, names):
    for path in (run / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("lost", SUBSETS, ids=" ".join)
@pytest.mark.thorough
def test_whatever_is_lost_the_rest_is_shown_and_kept(lost, whole, run, capsys):
    remove(run, lost)
    before, saved = contents(run), "checkpoint" not in lost
    has_rows, has_config = (
        saved or "results.csv" not in lost,
        saved or not {"config.yaml", "run.json"} <= set(lost),
    )

    main(["status", str(run), "--json"])
    if has_rows:
        assert [job["frames"] for job in json.loads(capsys.readouterr().out)["jobs"]] == [90]
    capsys.readouterr()
    status, said = main(["scores", str(run), "--format", "json"]), capsys.readouterr()
    if has_rows and has_config:
        assert status == 0 and list(json.loads(said.out)["agents"]) == ["dqn"]
    elif has_rows:
        assert "config.yaml" in said.out + said.err
    assert (main(["evaluate", str(run)]) == 0) == (has_config and "model.pt" not in lost)

    assert main(["train", *RUN, "optimizer.lr=0.05", f"run_dir={run}"]) == 2
    if not saved:
        assert main(["train", *RUN, "frames=1e5", f"run_dir={run}"]) == 2
    assert contents(run) == before
    main(["train", *RUN, f"run_dir={run}"])
    assert before.items() <= contents(run).items()
    if saved:
        assert_same_run(run, whole)


@pytest.mark.parametrize("lines", [[0], [0, 1], [0, 2], [0, 2, 1]])
def test_rows_that_results_have_lost_come_from_the_checkpoint(lines, whole, run):
    rows = (run / "results.csv").read_text().splitlines(keepends=True)
    (run / "results.csv").write_text("".join(rows[line] for line in lines))
    assert [result.frames for result in distrl.read_results(run)] == [45, 90]
    assert distrl.scores(run)["agents"]["dqn"]["scores"] == distrl.scores(whole)["agents"]["dqn"]["scores"]


def test_a_checkpoint_from_before_any_evaluation_gives_no_rows(run):
    folder = RunFolder(run)
    folder.write_manifest(replace(folder.read_manifest(), results=format_results([])))
    folder.results_file.unlink()
    assert distrl.read_results(run) == []


def test_a_checkpoint_key_that_comes_too_late_is_named(run, capsys):
    assert main(["train", f"run_dir={run}", "checkpoint.keep_replay=false"]) == 0
    assert "checkpoint.keep_replay=" in capsys.readouterr().err


def test_an_edited_config_is_named_and_changes_nothing(run, tmp_path, capsys):
    config = run / "config.yaml"
    lr = compose_config(RUN).optimizer.lr
    config.write_text(config.read_text().replace(f"lr: {lr}", "lr: 0.05"))
    assert main(["train", *RUN, "frames=135", "optimizer.lr=0.05", f"run_dir={run}"]) == 2
    assert main(["train", *RUN, "frames=135", f"run_dir={run}"]) == 0
    assert "was edited to optimizer.lr=0.05" in capsys.readouterr().err
    assert_same_run(run, distrl.train([*RUN, "frames=135", f"run_dir={tmp_path}/unbroken"]))


def test_a_run_hides_none_below_it(whole, run, capsys):
    shutil.copytree(whole, run / "pong" / "inner")
    assert main(["status", str(run), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["jobs"]) == 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("frames;eval_return;eval_episodes;train_return\r\n1,00E+03;1234,5;2;\r\n;;;\r\n", "utf-8-sig"),
        ("frames,eval_return,eval_episodes,train_return\r\n1.00E+03,1234.5,2,\r\n,,,\r\n", "cp1252"),
        ('frames,eval_return,eval_episodes,train_return\n"1,000","1,234.50",2.0,\n', "utf-8"),
        ("frames,eval_return,eval_episodes,train_return\n1.000E+03,1234.5,2,\n", "utf-8"),
        ("sep=;\nframes;eval_return;eval_episodes;train_return\n1.000;1.234,5;2;\n", "utf-8"),
        ("frames\teval_return\teval_episodes\ttrain_return\r\n1000\t1234.5\t2\t\r\n", "utf-16"),
    ],
)
def test_results_that_a_spreadsheet_saved_again_read_the_same(text, encoding, tmp_path):
    (tmp_path / "results.csv").write_bytes(text.encode(encoding))
    assert distrl.read_results(tmp_path) == [distrl.Result(1000, 1234.5, 2, None)]


@pytest.mark.parametrize(
    ("separator", "thousand", "half"), [(";", "1.234", "0,5"), ("\t", "1,234", "0.5"), (";", "1,234", "0.5")]
)
def test_a_grouped_score_is_read_as_the_other_cells_show_or_is_refused(separator, thousand, half, tmp_path):
    def saved(train_return):
        rows = [distrl.Result._fields[:4], ("1000", thousand, "2", train_return)]
        (tmp_path / "results.csv").write_text("\n".join(map(separator.join, rows)))
        return distrl.read_results(tmp_path)

    assert saved(half) == [distrl.Result(1000, 1234, 2, 0.5)]
    with pytest.raises(distrl.errors.DistrlError, match="ambiguous"):
        saved("3")


def test_a_comma_typed_in_one_cell_changes_no_other(tmp_path):
    (tmp_path / "results.csv").write_text(
        'frames,eval_return,eval_episodes,train_return\n1000,12.125,8,"12,5"\n'
    )
    assert distrl.read_results(tmp_path) == [distrl.Result(1000, 12.125, 8, 12.5)]


def test_every_score_that_a_run_writes_reads_back(tmp_path):
    scores = [1.234, 12.125, -21.0, 1e-5, 1e22, 0.1 + 0.2, 123456.789, float("inf")]
    for some in (scores, scores[:2]):
        rows = [distrl.Result(1000, score, 2, score) for score in some]
        RunFolder(tmp_path).write_results(rows)
        assert distrl.read_results(tmp_path) == rows


def test_a_run_made_longer_has_the_rows_of_an_unbroken_one(whole, tmp_path):
    assert distrl.read_results(distrl.train([*RUN, "frames=75", f"run_dir={tmp_path}"]))[-1].frames == 75
    assert_same_run(distrl.train([*RUN, f"run_dir={tmp_path}"]), whole)


def test_a_callback_finds_the_network_that_was_scored(whole, tmp_path):
    seen = {}
    overrides = [*RUN, "frames=135", f"run_dir={tmp_path}"]
    distrl.train(overrides, on_evaluation=lambda row: seen.update({row.frames: weights_of(tmp_path)}))
    assert same_tensors(seen[90], weights_of(whole))


def test_a_changed_default_strands_no_run_and_a_changed_command_is_refused(
    run, tmp_path, monkeypatch, capsys
):
    unbroken = distrl.train([*RUN, "frames=135", f"run_dir={tmp_path}/unbroken"])
    read = layers._read_shipped
    later_defaults = {"optimizer.lr": 0.5, "exploration.decay_frames": 7}
    monkeypatch.setattr(layers, "_read_shipped", lambda file: read(file) | later_defaults)
    with pytest.raises(DistrlError, match=r"optimizer\.lr"):
        distrl.train([*RUN, "frames=135", "optimizer.lr=0.5", f"run_dir={run}"])
    assert_same_run(distrl.train([*RUN, "frames=135", f"run_dir={run}"]), unbroken)
    notice = capsys.readouterr().err
    assert "(now 0.5)" in notice and "decay_frames" not in notice  # The command gives that one.
    assert RunFolder(run).read_record().bit_exact


@pytest.mark.parametrize(
    ("overrides", "training", "evaluation"),
    [
        (["agent=dqn", "preset=sticky"], 0.01, 0.001),
        (["agent=dqn", "preset=atari100k"], 0.01, 0.001),
        (["agent=double_dqn", "preset=sticky"], 0.01, 0.001),
        (["agent=rainbow", "preset=quick"], 0, 0.001),
    ],
)
def test_a_papers_epsilons_do_not_leak_into_another_protocol(overrides, training, evaluation):
    found = flatten(asdict(compose_config(overrides)))
    assert (found["exploration.final_epsilon"], found["eval.epsilon"]) == (training, evaluation)


def test_another_commit_of_distrl_is_noticed(run, monkeypatch, capsys):
    folder = RunFolder(run)
    folder.write_record(replace(folder.read_record(), commit="a" * 40))
    monkeypatch.setattr("distrl.runs.resume.our_commit", lambda: "b" * 40)
    distrl.train([*RUN, "frames=100", f"run_dir={run}"])
    assert "commit bbbbbbb, not aaaaaaa" in capsys.readouterr().err


def test_an_emptied_tensorboard_folder_is_filled_again(run, whole):
    remove(run / "tensorboard", [file.name for file in (run / "tensorboard").iterdir()])
    assert main(["train", f"run_dir={run}"]) == 0
    assert distrl.read_metrics(run) == distrl.read_metrics(whole) != {}


@pytest.mark.parametrize(
    ("name", "cause"), [("model.pt", "it ends too soon"), ("run.json", "Expecting value")]
)
def test_an_empty_file_is_named_with_a_cause(run, name, cause, caplog):
    (run / name).write_bytes(b"")
    with pytest.raises(DistrlError, match=f"{name} is damaged: {cause}"):
        distrl.load_policy(run)
    assert not caplog.records
