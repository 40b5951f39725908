"""A run folder is enough to resume and to play its run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import distrl
from distrl.cli import main
from distrl.errors import DistrlError
from distrl.stored import RunFolder
from tests.support import ATARI, CARTPOLE, assert_same_run, edit_stored_config

RUN = [*CARTPOLE, "agent=c51", "recipe=rainbow", "agent.num_atoms=11", "precision=bf16", "seed=4"]
RUN.remove("exploration.decay_frames=300")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    return distrl.train([*RUN, "frames=201", f"run_dir={tmp_path_factory.mktemp('begun')}"])


@pytest.fixture
def run(begun, tmp_path):
    return shutil.copytree(begun, tmp_path / "moved")


def test_the_folder_alone_resumes_the_run(run, tmp_path, capsys):
    assert main(["train", f"run_dir={run}"]) == 0
    assert "Already finished" in capsys.readouterr().out
    assert main(["train", f"run_dir={run}", "frames=402"]) == 0
    assert "notice" not in capsys.readouterr().err
    assert_same_run(run, distrl.train([*RUN, "frames=402", f"run_dir={tmp_path / 'unbroken'}"]))


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.thorough
def test_so_does_an_older_one(format, tmp_path):
    run = shutil.copytree(FIXTURES / f"run_format_{format}", tmp_path / "run")
    distrl.train([f"run_dir={run}", "frames=1208"])
    assert RunFolder(run).read_record().frames == 1208


@pytest.mark.parametrize("typed", ["agent.min_return=-100", "preset=control", "optimizer.lr=3e-3"])
def test_what_is_typed_and_agrees_is_accepted(run, typed):
    assert distrl.train([*RUN, "frames=201", f"run_dir={run}", typed]) == run


@pytest.mark.parametrize("left_out", ["agent.num_atoms=11", "seed=4", "recipe=rainbow", "game=CartPole-v1"])
def test_a_command_that_leaves_out_what_the_run_was_given_is_another_experiment(run, left_out):
    command = [word for word in RUN if word != left_out]
    with pytest.raises(DistrlError, match=f"was given {left_out}, .* only run_dir="):
        distrl.train([*command, "frames=201", f"run_dir={run}"])


def test_so_is_one_that_leaves_out_the_preset_or_a_line_of_a_file(tmp_path):
    (recipe := tmp_path / "mine.yaml").write_text("optimizer.lr: 0.5\nlearning.discount: 0.5")
    command = [*CARTPOLE, "agent=dqn", f"recipe={recipe}", "frames=9", f"run_dir={tmp_path}/run"]
    distrl.train([*command, "preset=minatar", "network=mlp"])
    with pytest.raises(DistrlError, match="was given preset=minatar"):
        distrl.train([*command, "network=mlp"])
    recipe.write_text("optimizer.lr: 0.5")
    with pytest.raises(DistrlError, match=r"was given learning\.discount=0\.5"):
        distrl.train([*command, "preset=minatar", "network=mlp"])


def test_a_mistyped_folder_starts_nothing(tmp_path):
    with pytest.raises(DistrlError, match="holds no run to resume"):
        distrl.train([f"run_dir={tmp_path}/mistyped", "frames=3e6"])
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("agent=dqn", "agent.name"),
        ("agent.num_atoms=21", "agent.num_atoms"),
        ("recipe=null", "recipe"),
        ("preset=minatar", "preset"),
        ("network=fourier", "network.torso._target_"),
        ("game=Acrobot-v1", "game"),
        ("seed=0", "seed"),
        ("precision=fp32", "precision"),
        ("optimizer.decay=0.5", "optimizer.decay"),
    ],
)
def test_what_is_typed_and_conflicts_is_refused(run, typed, key):
    with pytest.raises(DistrlError, match=f"holds a run with {key}="):
        distrl.train([f"run_dir={run}", "frames=402", typed])


def test_a_run_that_failed_at_once_starts_again_as_it_was(run):
    for name in ("checkpoint", "kept"):
        shutil.rmtree(run / name)
    for name in ("model.pt", "results.csv"):
        (run / name).unlink()
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"status": "failed", "eval_return": None}))
    distrl.train([f"run_dir={run}"])
    assert RunFolder(run).read_config()["agent"] == record["config"]["agent"]


def test_a_stored_run_sends_nothing_anywhere_unless_the_command_says_so(run, capsys):
    edit_stored_config(run, {"wandb.project": "theirs"})
    distrl.train([f"run_dir={run}", "frames=204"])
    assert not (run / "wandb.json").exists() and "wandb.project" in capsys.readouterr().err


@pytest.mark.parametrize(("first_format", "status"), [(2, 0), (3, 2)])
def test_an_older_run_keeps_what_a_preset_had_put_over_the_users_file(first_format, status, tmp_path):
    (recipe := tmp_path / "mine.yaml").write_text("seed: 0")
    command = ["train", *CARTPOLE, "agent=dqn", f"recipe={recipe}", "frames=9", f"run_dir={tmp_path}/run"]
    assert main(command) == 0
    edit_stored_config(tmp_path / "run", {"first_format": first_format})
    recipe.write_text("optimizer.lr: 0.5")
    assert [main([*command, f"frames={frames}"]) for frames in (12, 15)] == [status] * 2
    assert RunFolder(tmp_path / "run").read_config()["optimizer"]["lr"] == 3e-3


def test_a_file_that_now_builds_on_something_else_is_another_run(tmp_path):
    (agent := tmp_path / "mine.yaml").write_text("defaults: [c51]")
    command = [*CARTPOLE, f"agent={agent}", "frames=9", f"run_dir={tmp_path}/run"]
    distrl.train(command)
    agent.write_text("defaults: [c51, /recipe/der]")
    with pytest.raises(DistrlError, match="holds a run with"):
        distrl.train(command)


def test_a_run_resumes_although_the_shipped_files_that_it_built_on_have_other_parts_now(tmp_path):
    (recipe := tmp_path / "mine.yaml").write_text("defaults: [control]")
    command = [*CARTPOLE, "agent=c51", f"recipe={recipe}", "frames=8", f"run_dir={tmp_path}/run"]
    distrl.train(command)
    edit_stored_config(
        tmp_path / "run", {"agent.min_return": -50.0, "given.bases": {"recipe": ["_gone", "control", "mlp"]}}
    )
    distrl.train([*command, "frames=16"])
    assert RunFolder(tmp_path / "run").read_record().frames == 16


def test_a_free_key_that_would_have_no_effect_is_refused(run):
    with pytest.raises(DistrlError, match="no effect"):
        distrl.train([f"run_dir={run}", "wandb.entity=mine"])


OWN_FILES = {
    "mine.yaml": "defaults: [dqn]\nagent._target_: ideas.agent.Mine",
    "ideas/agent.py": """
from distrl.agents import DQN
from .sizes import SCALE

class Mine(DQN):
    def mean(self, statistics):
        return SCALE * super().mean(statistics)

if __name__ == '__main__':
    from plot import show
""",
    "ideas/sizes.py": "SCALE = 1",
    "ideas/secrets.py": "",
    "plot.py": "raise SystemExit('a script that no run imports')",
    "games_of_mine.py": "import gymnasium\ngymnasium.register('Pole-v0', 'pole:Pole', max_episode_steps=50)",
    "pole.py": "from gymnasium.envs.classic_control import CartPoleEnv\nclass Pole(CartPoleEnv): pass",
}


@pytest.mark.thorough
def test_a_colleague_needs_only_the_folder_and_their_trust(tmp_path):
    def python(code, folder):
        environment = os.environ | {"PYTHONPATH": str(Path(distrl.__file__).parents[1])}
        done = subprocess.run(
            [sys.executable, "-P", "-c", code], cwd=folder, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.splitlines()[-1]

    author, run = tmp_path / "author", tmp_path / "run"
    for name, text in OWN_FILES.items():
        (author / name).parent.mkdir(parents=True, exist_ok=True)
        (author / name).write_text(text)
    command = [*CARTPOLE, "agent=mine.yaml", "game=games_of_mine:Pole-v0", "frames=201"]
    play = f"print(distrl.evaluate({str(run)!r}, trust_code=True))"
    scores = python(
        f"import distrl\ndistrl.train({[*command, f'run_dir={run}']})\n"
        f"distrl.train({[*command, 'frames=300', f'run_dir={tmp_path}/unbroken']})\n{play}",
        author,
    )
    assert b"secrets" not in (run / "imported_code.zip").read_bytes()

    (author / "ideas/sizes.py").write_text("SCALE = -1 # An edit")
    assert python(f"import distrl\n{play}", author) == scores
    edited = (
        f"import distrl\ndistrl.check_agent({command})\ntry: {play}\nexcept Exception as error: print(error)"
    )
    assert b"start a new Python process" in python(edited, author)
    shutil.rmtree(author)
    assert main(["train", f"run_dir={run}", "frames=300"]) == 2
    python(f"import distrl\ndistrl.train({[f'run_dir={run}', 'frames=300']}, trust_code=True)", tmp_path)
    assert_same_run(run, tmp_path / "unbroken")
    assert (run / "imported_code.zip").read_bytes() == (tmp_path / "unbroken/imported_code.zip").read_bytes()


@pytest.fixture(scope="module")
def atari(tmp_path_factory):
    return distrl.train([*ATARI, "agent=c51", "frames=8", f"run_dir={tmp_path_factory.mktemp('atari')}"])


def test_it_plays_under_other_settings_and_stays_as_it_is(atari, tmp_path, capsys):
    before = contents(atari)
    changes = ["env.max_game_frames=2000", "eval.episodes=3", "eval.epsilon=1"]
    scores = distrl.evaluate(atari, changes)
    assert len(scores) == 3 and sum(scores) > sum(distrl.evaluate(atari, episodes=3, epsilon=1))
    assert distrl.evaluate(atari, [*changes, "env.sticky_actions=0.9"]) != scores
    assert main(["evaluate", str(atari), "--json", *changes, "--calibration"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == scores
    assert main(["watch", str(atari), "env.mode=4", "--out", f"{tmp_path}/a.gif", "--seconds", "0.2"]) == 0
    assert contents(atari) == before


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("env.mode=5", "env.mode"),
        ("env.frame_size=42", "belongs to the training"),
        ("optimizer.lr=1", "belongs to the training"),
        ("env.sticky=0.25", "env.sticky_actions"),
        ("env.sticky_actions=2", "below 1"),
        ("eval.noise=false", "network.noisy"),
    ],
)
def test_a_setting_that_it_cannot_play_under_is_refused(atari, typed, cause):
    with pytest.raises(DistrlError, match=cause):
        distrl.evaluate(atari, [typed])
