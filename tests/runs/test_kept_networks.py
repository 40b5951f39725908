import itertools
import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

import distrl
from distrl.cli import main
from distrl.errors import DistrlError
from distrl.policy.evaluation import Scores
from distrl.runs import evaluations
from distrl.stored import RunFolder
from tests.support import ATARI, CARTPOLE, assert_same_run, same_tensors, weights_of

RUN = [*CARTPOLE, "agent=c51", "eval.every_frames=150"]
OBSERVATIONS = torch.linspace(-1, 1, 12).view(3, 4)


def values(run, checkpoint="last"):
    return distrl.load_policy(run, checkpoint=checkpoint).action_values(OBSERVATIONS)


def kept(run):
    return sorted(file.name for file in (run / "kept").iterdir())


def scoring(monkeypatch, *scores):
    turns = iter(scores)
    monkeypatch.setattr(Scores, "add", lambda *_: None)
    monkeypatch.setattr(evaluations, "Scores", lambda: Scores([next(turns)]))


def test_the_best_and_the_periodic_networks_are_those_of_their_frames(tmp_path, monkeypatch):
    run, seen = tmp_path / "run", {}
    scoring(monkeypatch, 1, 9, 9, 4)
    overrides = [*RUN, "checkpoint.keep_every_frames=450", f"run_dir={run}"]
    distrl.train(overrides, on_evaluation=lambda row: seen.update({row.frames: values(run)}))
    assert kept(run) == ["at-000000450.pt", "best-000000300.pt"]
    for checkpoint, frames in [("best", 300), (300, 300), ("0.45k", 450), ("last", 600), ("600", 600)]:
        assert torch.equal(values(run, checkpoint), seen[frames])
    assert not torch.equal(seen[300], seen[450])
    with pytest.raises(DistrlError, match=r"no network of 150 frames.*one of 300, 450, 600"):
        values(run, 150)
    with pytest.raises(DistrlError, match="best, last or a positive count"):
        values(run, "first")


def test_a_withdrawn_closing_row_leaves_the_best_before_it(tmp_path, monkeypatch):
    scoring(monkeypatch, 5, 9, 1)
    run = distrl.train([*RUN, "frames=210", f"run_dir={tmp_path}"])
    assert distrl.load_policy(run, checkpoint="best").frames == 210
    distrl.train([*RUN, "frames=300", f"run_dir={run}"])
    assert distrl.load_policy(run, checkpoint="best").frames == 150
    assert kept(run) == ["best-000000150.pt"]


def test_a_run_that_ended_just_short_of_a_mark_keeps_that_network_once_extended(tmp_path):
    overrides = [*RUN, "checkpoint.keep_every_frames=90", "eval.episodes=1"]
    short = distrl.train([*overrides, "frames=89", f"run_dir={tmp_path}/short"])
    assert "at-000000090.pt" not in kept(short)
    distrl.train([*overrides, "frames=120", f"run_dir={short}"])
    unbroken = distrl.train([*overrides, "frames=120", f"run_dir={tmp_path}/unbroken"])
    assert torch.equal(values(short, 90), values(unbroken, 90))


class Killed(BaseException):
    pass


@pytest.mark.thorough
def test_after_a_kill_at_any_rename_the_best_row_has_its_network(tmp_path, monkeypatch):
    overrides = [*RUN, "frames=90", "eval.every_frames=45", "checkpoint.keep_every_frames=75"]
    overrides += ["eval.episodes=1", "checkpoint.every_frames=60"]
    unbroken, replace = distrl.train([*overrides, f"run_dir={tmp_path}/unbroken"]), Path.replace
    for survived in itertools.count(3):
        run, renames = tmp_path / str(survived), itertools.count()

        def dying(*arguments, left=survived, renames=renames):
            if next(renames) >= left:
                raise Killed
            return replace(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                distrl.train([*overrides, f"run_dir={run}"])
                break
            except Killed:
                pass
        if rows := distrl.read_results(run):
            best = max(rows, key=lambda row: row.eval_return)
            assert distrl.load_policy(run, checkpoint="best").frames == best.frames
        assert kept(distrl.train([*overrides, f"run_dir={run}"])) == kept(unbroken)
        assert torch.equal(values(run, "best"), values(unbroken, "best"))
    assert survived > 10


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    return distrl.train([*RUN, "frames=300", f"run_dir={tmp_path_factory.mktemp('origin')}"])


def test_the_commands_choose_a_network(origin, tmp_path, capsys):
    assert main(["evaluate", str(origin), "--checkpoint", "best"]) == 0
    assert "free of that bias" in capsys.readouterr().out
    assert main(["evaluate", str(origin), "--checkpoint", "best", "--json", "--episodes", "5"]) == 0
    played = json.loads(capsys.readouterr().out)["returns"]
    assert played == distrl.evaluate(origin, checkpoint="best", episodes=5)
    assert main(["watch", str(origin), "--checkpoint", "7", "--out", f"{tmp_path}/film.gif"]) == 2
    assert "no network of 7 frames" in capsys.readouterr().err


def test_a_run_of_format_1_has_only_its_last_network():
    run = Path(__file__).parents[1] / "fixtures/run_format_1"
    assert distrl.load_policy(run).frames == 1200
    with pytest.raises(DistrlError, match="Use last"):
        distrl.load_policy(run, checkpoint=800)


def test_a_warm_start_takes_the_whole_network_and_outlives_its_origin(origin, tmp_path, capsys):
    copy = shutil.copytree(origin, tmp_path / "copy")
    warm = [*RUN, f"init_from={copy}", "seed=5", "optimizer.lr=0.01"]
    unbroken = distrl.train([*warm, "frames=150", f"run_dir={tmp_path}/unbroken"])
    run = distrl.train([*warm, "frames=30", f"run_dir={tmp_path}/run"])  # It ends before learning starts.
    assert same_tensors(weights_of(run), weights_of(origin))
    assert f"starting from the network of {copy} at 300 frames" in capsys.readouterr().err
    shutil.rmtree(copy)
    assert_same_run(distrl.train([*warm, "frames=150", f"run_dir={run}"]), unbroken)
    assert RunFolder(run).read_record().origin["run_dir"] == str(copy)

    capsys.readouterr()
    assert main(["scores", str(origin), str(run), "--format", "json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["agents"]) == 2


@pytest.mark.parametrize("fate", ["moved", "trained on"])
@pytest.mark.thorough
def test_so_does_one_that_is_killed_before_its_first_checkpoint(fate, origin, tmp_path, monkeypatch):
    copy = shutil.copytree(origin, tmp_path / "copy")
    warm = [*RUN, f"init_from={copy}", "seed=5", "frames=150"]
    unbroken = distrl.train([*warm, f"run_dir={tmp_path}/unbroken"])
    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr("distrl.training.trainer.Trainer.step", lambda *_: sys.exit())
        distrl.train([*warm, f"run_dir={tmp_path}/run"])
    if fate == "moved":
        shutil.rmtree(copy)
    else:
        shutil.copy(unbroken / "model.pt", copy)
    run = RunFolder(distrl.train([*warm, f"run_dir={tmp_path}/run"]))
    assert_same_run(run.path, unbroken)
    assert run.read_record().bit_exact and not run.origin_file.exists()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("agent=hl_gauss", "statistics of c51"),
        ("game=CartPole-v0", "actions of"),
        ("network.noisy=true", "missing"),
        ("network.gelu=true", "network.gelu"),
        ("network.rescale=true", "network.rescale"),
        ("learning.reward_scale=0.1", "learning.reward_scale"),
        ("learning.discount=0.9", "learning.discount"),
        ("env.kwargs.sutton_barto_reward=true", "env.kwargs"),
        ("env.reward_clip=0.5", "env.reward_clip"),
        (
            "+extensions.rise={_target_:distrl.extensions.Anneal,key:learning.discount,final:0.999,over_updates:9,"
            "shape:linear}",
            "extensions.rise",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_another_agent_game_or_head_takes_only_the_torso(change, reason, origin, tmp_path, capsys):
    run = distrl.train([*RUN, change, f"init_from={origin}", "seed=5", "frames=30", f"run_dir={tmp_path}"])
    theirs = weights_of(origin)
    same = {
        name for name, tensor in weights_of(run).items() if torch.equal(theirs.get(name, 0 * tensor), tensor)
    }
    assert same == {name for name in theirs if name.startswith("torso.")}
    assert reason in capsys.readouterr().err.partition("with a new head")[2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (ATARI, "encoder .* does not fit"),
        ([*RUN, "network.torso.widths=[8]"], r"is \[16\] there and \[8\] here"),
        ([*RUN, "game=Acrobot-v1"], "observations, of CartPole-v1, have another shape"),
        ([*RUN, "init_from=null", "init_checkpoint=best"], "needs init_from"),
        ([*RUN, "init_checkpoint=7"], "init_from: .* no network of 7 frames"),
        ([*RUN, "init_from=nowhere"], "init_from: nowhere is not a run folder"),
    ],
)
def test_a_warm_start_that_cannot_be_made_leaves_nothing(overrides, message, origin, tmp_path):
    with pytest.raises(DistrlError, match=message):
        distrl.train([f"init_from={origin}", *overrides, f"run_dir={tmp_path}/run"])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("change", ["network.torso.pixel_scale=2.0", "+network.torso.paddings=[1,0,0]"])
def test_an_encoder_of_the_same_shape_that_computes_something_else_is_refused(change, tmp_path):
    short = [*ATARI, "agent=dqn", "frames=64"]
    origin = distrl.train([*short, f"run_dir={tmp_path}/origin"])
    with pytest.raises(DistrlError, match=f"{change.partition('=')[0].lstrip('+')} is .* there"):
        distrl.train([*short, change, f"init_from={origin}", f"run_dir={tmp_path}/run"])
