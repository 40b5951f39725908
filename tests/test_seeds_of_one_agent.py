"""Runs are seeds of one agent only if nothing but the seed differs."""

import shutil
import sys

import gymnasium
import numpy as np
import pytest

import distrl
from distrl.cli import main
from distrl.stored import RunFolder
from tests.support import CARTPOLE, MISSING, edit_stored_config
from tests.sweeps.test_request import jobs

SHORT = [*CARTPOLE, "frames=120", "eval.every_frames=60"]
SOURCE = '''from distrl.agents import DQN

class Mine(DQN):
    """It is mine."""

    def mean(self, statistics):
        return super().mean(statistics)
'''


class Own:
    """An agent of the user's, whose edits take effect as they would in a new process."""

    def __init__(self, folder):
        self.file = folder / f"agent_{folder.name}.py"
        (folder / "mine.yaml").write_text(f"defaults: [dqn]\nagent._target_: {self.file.stem}.Mine")
        self.settings = [*SHORT, f"agent={folder}/mine.yaml"]
        self.edit("", "")

    def edit(self, old, new):
        self.file.write_text(SOURCE.replace(old, new))
        sys.modules.pop(self.file.stem, None)

    def train(self, seed, folder, *more):
        return distrl.train(
            [*self.settings, f"seed={seed}", f"run_dir={folder}/mine/CartPole-v1/seed{seed}", *more]
        )


@pytest.fixture
def own(tmp_path):
    return Own(tmp_path)


def seeds(folder):
    return sorted(
        len(game["runs"])
        for agent in distrl.scores(folder)["agents"].values()
        for game in agent["scores"].values()
    )


def test_an_edit_to_the_code_makes_another_agent(own, tmp_path, capsys):
    run = own.train(0, sweep := tmp_path / "sweep")
    own.edit("return super", "return -super")
    for command in (
        ["-m", "seeds=2", f"sweep_dir={sweep}"],
        ["-m", "seeds=[1]", f"sweep_dir={sweep}"],
        [f"run_dir={run}"],
    ):
        assert main(["train", *own.settings, *command]) == 2
        assert f"another version of {own.file}" in capsys.readouterr().err
    own.train(1, sweep)
    assert seeds(sweep) == [1, 1]


def test_an_edit_to_a_comment_costs_no_seed(own, tmp_path):
    run = own.train(0, sweep := tmp_path / "sweep")
    own.edit('"""It is mine."""', '"""It is ours."""  # For now.')
    assert main(["train", *own.settings, f"run_dir={run}"]) == 0
    (own.train(1, sweep) / "imported_code.zip").unlink()
    assert main(["train", "-m", *own.settings, "seeds=2", f"sweep_dir={sweep}"]) == 0
    own.train(2, sweep)
    assert seeds(sweep) == [3]


def test_a_run_that_was_resumed_with_edited_code_is_a_seed_of_neither_version(own, tmp_path):
    own.train(0, sweep := tmp_path / "sweep")
    own.train(1, sweep, "frames=60")
    own.edit("return super", "return -super")
    own.train(1, sweep)
    own.train(2, sweep)
    assert seeds(sweep) == [1, 1, 1]


class Field(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, shape):
        self.observation_space = gymnasium.spaces.Box(-1000, 1000, shape)

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        return self.reset()[0], float(action), True, False, {}


@pytest.mark.parametrize(("shape", "is_read_as_before"), [((3, 2), False), ((6,), True)])
def test_a_seed_joins_a_run_of_format_2_only_if_it_reads_the_same_observations(
    shape, is_read_as_before, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(
        gymnasium.registry, "Field-v0", gymnasium.envs.registration.EnvSpec("Field-v0", lambda: Field(shape))
    )
    settings = [*SHORT, "agent=dqn", "game=Field-v0"]
    run = distrl.train([*settings, f"run_dir={tmp_path}/dqn/Field-v0/seed0"])
    edit_stored_config(run, {"first_format": MISSING, "env.any_box_is_image": MISSING})
    started = []
    monkeypatch.setattr("distrl.sweeps.launch._Launcher._plan", lambda _, jobs, index: started.extend(jobs))
    status = main(["train", "-m", *settings, "seeds=2", f"sweep_dir={tmp_path}", "--dry-run"])
    if is_read_as_before:
        assert status == 0 and [job.config.env.any_box_is_image for job in started] == [True]
    else:
        assert status == 2 and "rounded the observations" in capsys.readouterr().err
        distrl.train([*settings, "seed=1", f"run_dir={tmp_path}/by_hand"])
        assert seeds(tmp_path) == [1, 1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for name, more in {"a": "seed=0", "b": "seed=1", "bf16": "precision=bf16"}.items():
        distrl.train([*SHORT, "agent=dqn", more, f"run_dir={folder}/{name}/CartPole-v1/seed"])
    return folder


def test_runs_that_differ_only_in_rounding_are_no_two_seeds_and_damage_is_named(trained, tmp_path):
    shutil.copytree(trained, sweep := tmp_path / "sweep")
    (sweep / "sweep.json").write_text('{"format_version": 2, "swept_')
    table = distrl.scores(sweep)
    assert set(table["agents"]) == {"dqn (precision=fp32)", "dqn (precision=bf16)"}
    assert "sweep.json is damaged" in " ".join(table["warnings"])


@pytest.mark.parametrize(
    "names",
    [["run.json"], ["checkpoint/manifest.json"], ["results.csv"], ["run.json", "checkpoint/manifest.json"]],
)
def test_a_damaged_file_drops_no_run_whose_other_files_are_whole(names, trained, tmp_path):
    shutil.copytree(trained, sweep := tmp_path / "sweep", ignore=shutil.ignore_patterns("bf16"))
    whole = distrl.scores(sweep)["agents"]
    for name in names:
        file = sweep / "b/CartPole-v1/seed" / name
        file.write_bytes(file.read_bytes()[:5])
    table = distrl.scores(sweep)
    assert table["agents"] == whole and file.name in " ".join(table["warnings"])


def test_two_names_for_one_agent_share_their_jobs():
    assert [job.variant for job in jobs("agents=[dqn,double_dqn,c51]", "recipe=rainbow")] == ["dqn", "c51"]
    assert [job.variant for job in jobs("agents=[dqn,double_dqn]")] == ["dqn", "double_dqn"]


def test_a_run_that_was_trained_twice_or_copied_counts_once(tmp_path):
    settings = [word for word in SHORT if "decay" not in word]
    for agent in ("dqn", "double_dqn"):
        run = distrl.train([*settings, f"agent={agent}", "recipe=rainbow", f"run_dir={tmp_path}/{agent}"])
    shutil.copytree(run, tmp_path / "copy")
    assert RunFolder(run).read_results()[-1].train_return is not None
    assert seeds(tmp_path) == [1]
    assert "repeats" in " ".join(distrl.scores(tmp_path)["warnings"])
