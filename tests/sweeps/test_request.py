"""From a command line or an experiment's file to jobs, and the refusal of bad input."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.configs.games import ATARI_26, ATARI_57
from distrl.errors import DistrlError
from distrl.stored.sweep_folder import SweepFolder, SweepIndex
from distrl.sweeps.planning.jobs import add_jobs
from distrl.sweeps.planning.variants import compose_variants, name_variants
from distrl.sweeps.request.options import LAUNCHERS, option_fields
from tests.sweeps.support import read_request

DEFAULTS = {"games": "pong", "seeds": "1", "sweep_dir": "sweep"}


def jobs(*overrides, index=None):
    request = read_request(overrides, DEFAULTS)
    index, sweep = index or SweepIndex(), SweepFolder(request.sweep_dir)
    return add_jobs(dict(name_variants(compose_variants(request), request, index, sweep)), index, sweep)


def names(*overrides, index=None):
    return [job.name for job in jobs(*overrides, index=index)]


@pytest.mark.parametrize(
    ("override", "key", "values"),
    [
        ("games=atari57", "game", list(ATARI_57)),
        ("games=atari26", "game", list(ATARI_26)),
        ("games=atari5", "game", ["battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert"]),
        (
            "games=[Q*bert, Montezuma's Revenge,'Ms. Pac-Man']",
            "game",
            ["qbert", "montezuma_revenge", "ms_pacman"],
        ),
        ("games=[pong,Pong,ALE/Pong-v5,CartPole-v1]", "game", ["pong", "ALE/Pong-v5", "CartPole-v1"]),
        ("game=choice(pong,'Space Invaders')", "game", ["pong", "space_invaders"]),
        ("seeds=3", "seed", ["0", "1", "2"]),
        ("seeds=[3]", "seed", ["3"]),
        ("seed=3", "seed", ["3"]),
        ("seed=range(4,6)", "seed", ["4", "5"]),
        ("agents=[dqn,c51]", "agent", ["dqn", "c51"]),
        ("agent=glob(qr*)", "agent", ["qr_dqn_0", "qr_dqn_1"]),
        ("network.hidden=[8,8]", "network.hidden", ["[8,8]"]),
        ("network.hidden=[8,8],[4]", "network.hidden", ["[8,8]", "[4]"]),
    ],
)
def test_values(override, key, values):
    assert read_request([override], DEFAULTS).axes[key] == values


def test_names_say_what_varies_and_nothing_else():
    assert names("agent=c51,dqn", "optimizer.lr=1e-4,5e-5", "frames=1000", "seed=7") == [
        "c51,optimizer.lr=0.0001/pong/seed7",
        "c51,optimizer.lr=5e-05/pong/seed7",
        "dqn,optimizer.lr=0.0001/pong/seed7",
        "dqn,optimizer.lr=5e-05/pong/seed7",
    ]


@pytest.mark.parametrize(
    ("override", "variants"),
    [
        ("network.hidden=[8,8],[4]", ["network.hidden=8_8", "network.hidden=4"]),
        ("imputation=scipy,closed_form", ["imputation=scipy", "imputation=closed_form"]),
        ("frames=1e6,2e6", ["frames=1000000", "frames=2000000"]),
        ("threads=1,2", ["threads=1", "threads=2"]),
        ("replay.prioritized=true,false", ["replay.prioritized=true", "replay.prioritized=false"]),
    ],
)
def test_names_of_other_kinds_of_value(override, variants):
    assert names(override) == [f"er_dqn,{variant}/pong/seed0" for variant in variants]


def test_combinations_that_learn_the_same_are_one_job():
    assert len(names("agent=dqn,er_dqn", "imputation=scipy,closed_form")) == 3


def test_a_named_preset_keeps_both_families_of_games():
    found = jobs("agent=dqn", "games=[pong,CartPole-v1,boxing]", "preset=smoke", "env.frame_skip=1")
    assert sorted(job.name for job in found) == [
        f"dqn/{game}/seed0" for game in ("CartPole-v1", "boxing", "pong")
    ]


@pytest.fixture
def namesakes(tmp_path):
    """Two agents' files that differ only in the folder whose module they name."""
    for folder in (tmp_path / "old", tmp_path / "new"):
        folder.mkdir()
        (folder / "mine.py").touch()
        (folder / "mine.yaml").write_text("agent: {_target_: mine.Mine}")
    return tmp_path / "old/mine.yaml", tmp_path / "new/mine.yaml"


def test_namesakes_from_two_folders_are_not_one_job(namesakes):
    old, new = namesakes
    with pytest.raises(DistrlError, match="would share a folder, though one has import_dirs="):
        jobs(f"agents=[{old},{new}]")


def test_a_sweeps_agent_may_move_but_a_namesake_cannot_take_its_place(namesakes):
    (old, new), index = namesakes, SweepIndex()
    first = names(f"agent={old}", index=index)
    assert names(f"agent={old}", index=index) == first
    with pytest.raises(DistrlError, match=r"holds another sweep, which imports .*old/mine\.py"):
        jobs(f"agent={new}", index=index)
    old.with_suffix(".py").unlink()
    assert names(f"agent={new}", index=index) == first


def test_an_agents_name_cannot_leave_the_folder_or_share_one():
    found = names("agent.name='../up','..\u2603up'")
    assert len(set(found)) == 2
    assert all(name.startswith("up,") and name.count("/") == 2 for name in found)


def test_names_hold_as_a_sweep_grows_and_is_run_in_part():
    index = SweepIndex()
    assert names("agent=dqn", "optimizer.lr=1e-4", index=index) == ["dqn/pong/seed0"]
    grown = names("agent=c51,dqn", "optimizer.lr=5e-5,0.0001", "games=[boxing,pong]", index=index)
    assert "dqn/pong/seed0" in grown
    assert len(set(grown)) == len(index.frames) == 8
    assert names("agent=c51", "optimizer.lr=5e-5", index=index) == ["c51,optimizer.lr=5e-05/pong/seed0"]


def test_a_recipe_that_is_added_to_a_sweep_brings_its_own_settings():
    index = SweepIndex()
    jobs("agent=qr_dqn_1", index=index)
    plain, rainbow = jobs("agent=qr_dqn_1", "recipe=null,rainbow", index=index)
    assert (plain.variant, rainbow.variant) == ("qr_dqn_1", "qr_dqn_1,recipe=rainbow")
    alone = compose_config(["agent=qr_dqn_1", "recipe=rainbow"])
    assert (rainbow.config.replay, rainbow.config.network) == (alone.replay, alone.network)
    assert rainbow.config.replay != plain.config.replay


def test_cfg_prints_each_variants_config_and_writes_nothing(sweep_dir, capsys):
    settings = ["agent=c51", "game=pong", f"sweep_dir={sweep_dir}", "--cfg", "job"]
    for command in (["benchmark"], ["train", "-m"]):
        assert main([*command, "recipe=der,spr", "seeds=2", *settings]) == 0
        der, spr = yaml.safe_load_all(capsys.readouterr().out)
        assert (der["recipe"], spr["recipe"], der["extensions"]) == ("der", "spr", {})
    assert not sweep_dir.exists()
    job = ["recipe=spr", f"run_dir={spr['run_dir']}", "checkpoint.keep_replay=false"]
    assert main(["train", "agent=c51", *job, "--cfg", "job"]) == 0
    assert yaml.safe_load(capsys.readouterr().out) == spr


def test_a_sweep_outlives_a_release_that_adds_a_key():
    index = SweepIndex()
    first = names("agent=dqn", index=index)
    del index.settings["dqn"]["learning"]["double_q"]
    assert names("agent=dqn", index=index) == first


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (
            ["agent=dqn", "optimizer.lr=1e-3"],
            "optimizer.lr=0.00025 where this command has optimizer.lr=0.001",
        ),
        (["agent=c51"], "agent.name=dqn where this command has agent.name=c51"),
        (["agent=dqn", "recipe=der"], "recipe=None where this command has recipe=der"),
        (["agent=dqn", "preset=smoke"], "preset=paper where this command has preset=smoke"),
    ],
)
def test_a_folder_that_holds_another_sweep_is_refused(overrides, cause):
    index = SweepIndex()
    jobs("agent=dqn", index=index)
    with pytest.raises(DistrlError, match=f"holds another sweep, with {cause}"):
        jobs(*overrides, index=index)


def test_each_jobs_config_is_the_one_that_its_command_composes():
    found = jobs("agents=[dqn,er_dqn]", "games=[pong,CartPole-v1]", "seeds=2", "network.hidden=[8],[4,4]")
    assert len({job.name for job in found}) == 16
    for job in found:
        hidden = job.config.network.hidden
        alone = [f"agent={job.config.agent['name']}", f"game={job.config.game}", f"network.hidden={hidden}"]
        alone += [f"seed={job.config.seed}", f"run_dir={job.run.path}", "checkpoint.keep_replay=false"]
        config = compose_config(alone)
        assert replace(config, given=None) == replace(job.config, given=None)
        assert {*config.given.keys} - {"run_dir"} == {*job.config.given.keys}


def test_replay_is_dropped_unless_the_user_keeps_it():
    assert not jobs()[0].config.checkpoint.keep_replay
    assert jobs("checkpoint.keep_replay=true")[0].config.checkpoint.keep_replay


def test_a_missing_extra_stops_the_sweep_before_any_job(benchmark, sweep_dir, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert benchmark("wandb.project=mine") == 2
    assert "wandb" in capsys.readouterr().err
    assert not sweep_dir.exists()


def test_the_manual_has_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text()
    assert [key for name in LAUNCHERS for key in option_fields(name) if f"`{key}`" not in manual] == []


def test_rowlands_experiments():
    comparison = jobs("experiment=rowland2019")
    assert len(comparison) == 4 * 57 * 3
    assert {job.variant for job in comparison} == {"dqn", "qr_dqn_1", "er_dqn_naive", "er_dqn"}
    search = jobs("experiment=rowland2019_learning_rates")
    assert {job.config.optimizer.lr for job in search} == {1e-5, 3e-5, 5e-5, 7e-5, 1e-4}
    assert len(search) == 5 * len({job.config.game for job in search}) == 30


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_experiment_file_from_windows_with_its_own_agent_and_network(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_text("agent: {_target_: distrl.agents.DQN, huber_threshold: 2.0}")
    (tmp_path / "wide.yaml").write_text("network: {torso: {_target_: distrl.networks.MLP}, hidden: [9]}")
    text = """# café
agents: [mine.yaml]
games: [Montezuma's Revenge]
seeds: 5
optimizer:
  lr: 1e-4
  max_grad_norm: null
replay.prioritized: yes
sweep:
  network: [wide.yaml, nature]
launcher: slurm
launcher.partition: long
"""
    file = tmp_path / "my experiment.yaml"
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    wide, nature = jobs(f"experiment={file}", "seed=3")
    assert wide.name == "mine,network=wide/montezuma_revenge/seed3"
    assert (wide.config.network.hidden, nature.config.network.hidden) == ([9], [512])
    assert (wide.config.optimizer.lr, wide.config.optimizer.max_grad_norm) == (1e-4, None)
    assert wide.config.replay.prioritized
    assert read_request([f"experiment={file}"], DEFAULTS).options.partition == "long"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "must hold config keys"),
        (b"- pong", "must hold config keys"),
        (b"games: [pong", "expected ',' or ']'"),
        (b"seeds: 1\nseeds: 2", "duplicate key"),
        (b"games: caf\xe9\n", "unacceptable character"),
        (b"games: []", "games is empty"),
        (b"sweep: [1]", "sweep must hold keys"),
        (b"sweep: {frames: 3}", "must be a list"),
        (b"frames: 3\nsweep: {frames: [4]}", "both sets and sweeps frames"),
        (b"sweep: {launcher.slots: [1, 2]}", "cannot be swept"),
    ],
)
def test_a_bad_experiment_file(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(DistrlError, match=message):
        jobs(f"experiment={tmp_path / 'bad.yaml'}")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("games=[pong,brekout]", "Did you mean breakout"),
        ("games=atari58", "atari57"),
        ("games=[Nothing-v1]", "unknown game"),
        ("games=[]", "games is empty"),
        ("agents=[]", "agents is empty"),
        ("seeds=0", "seeds is empty"),
        ("seeds=-1", "whole numbers"),
        ("seeds=[9999999999999999999]", "seed must be at most"),
        ("seeds=1000000000000", "more than 10,000"),
        ("games=atari57 seeds=176", "10,032 jobs"),
        ("optimizer.lr=interval(0,1)", "no list of values"),
        ("optimizer.lr=1e-4,-1", "optimizer.lr must be above 0"),
        ("agents=qr_dqn_1 agent.num_quantiles=4,0", "num_quantiles"),
        ("agents=[dqn,c51] agent.huber_threshold=2", "unknown key"),
        ("device=cuda:99", "is not there"),
        ("replay.capacity=1e9 frames=4e9 games=pong device=cpu", "lower replay.capacity"),
        ("init_from=nowhere", "init_from: nowhere is not a run"),
        ("launcher=slurm launcher.gpus=a100", "such as a100:1"),
        ("run_dir=here", "give sweep_dir"),
        ("game=pong", "not both"),
        ("experiment=rowland", "Did you mean rowland2019"),
        ("experiment=absent.yaml", "is not a file"),
        ("launcher=pbs", "local, slurm"),
        ("launcher.slot=2", "Did you mean launcher.slots"),
        ("launcher.slots=0", "at least 1"),
        ("launcher.partition=gpu", "add launcher=slurm"),
        ("launcher=slurm launcher.partition=a;b", "must be a name"),
        ("pong", "expected key=value"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(sweep_dir, capsys, overrides, message):
    command = ["benchmark", "agents=dqn", "games=CartPole-v1", f"sweep_dir={sweep_dir}", *overrides.split()]
    assert main(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not sweep_dir.exists()


def test_two_recipe_files_train_as_each_says(benchmark, stand_in, tmp_path, sweep_dir):
    for steps in (1, 3):
        (tmp_path / f"n{steps}.yaml").write_text(f"replay.n_step: {steps}")
    recipes = f"recipe={tmp_path}/n1.yaml,{tmp_path}/n3.yaml"
    assert main(["train", "-m", "game=CartPole-v1", "device=cpu", recipes, f"sweep_dir={sweep_dir}"]) == 0
    assert sorted(start["replay"]["n_step"] for start in stand_in.starts) == [1, 3]


def test_jobs_that_differ_only_in_an_idle_key_are_one_job(benchmark, stand_in, sweep_dir):
    for _ in range(2):
        assert benchmark("network.noisy=true,false", "network.noisy_sigma=0.3,0.5") == 0
        assert sorted(folder.name for folder in sweep_dir.glob("dqn*")) == [
            "dqn,network.noisy=false",
            "dqn,network.noisy=true,network.noisy_sigma=0.3",
            "dqn,network.noisy=true,network.noisy_sigma=0.5",
        ]
        assert len(stand_in.starts) == 3


@pytest.mark.parametrize("values", ["0.5", "0.1,0.5"])
def test_a_key_that_no_job_uses_is_refused(benchmark, sweep_dir, values, capsys):
    assert benchmark("agents=[dqn,c51]", f"network.noisy_sigma={values}") == 2
    assert "network.noisy=false" in capsys.readouterr().err and not sweep_dir.exists()


def test_recipe_files_that_differ_only_in_an_idle_key_never_make_two_jobs(tmp_path):
    for sigma in (2, 8):
        (tmp_path / f"s{sigma}.yaml").write_text(
            f"network.noisy_sigma: 0.{sigma}\ncheckpoint.keep_replay: true"
        )
    recipes = f"recipe={tmp_path}/s2.yaml,{tmp_path}/s8.yaml"
    with pytest.raises(DistrlError, match="no effect"):
        jobs("agents=[c51]", f"{recipes},rainbow")
    found = jobs("agents=[c51,rainbow]", "games=[pong]", recipes)
    assert [job.config.network.noisy_sigma for job in found] == [0.1, 0.2, 0.8]
    assert all(job.config.checkpoint.keep_replay for job in found)
