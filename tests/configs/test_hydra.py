"""A lab's config folder means here what it means in any Hydra application."""

import os
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.configs.own_files import OwnFiles
from distrl.errors import DistrlError
from distrl.stored import RunFolder, find_runs
from distrl.stored.settings import flatten
from distrl.sweeps.status.states import read_statuses
from tests.support import CARTPOLE, assert_same_run
from tests.test_seeds_of_one_agent import seeds

SHORT = [*CARTPOLE, "frames=120", "eval.every_frames=60"]
LAB = {
    "lab": "defaults: [distrl, _self_, {override /agent: c51}]\ngame: breakout\noptimizer: {lr: 0.5}",
    "experiment/fast": "# @package _global_\ndefaults: [{override /preset: quick}]\noptimizer: {lr: 0.25}",
    "experiment/slow": "# @package _global_\noptimizer.lr: 0.125",
    "experiment/short_tests": "# @package eval\nframes: 1000",
    "experiment/wide": "defaults: [/agent/c51]",
    "optimizer/sgd": "name: sgd",
    "agent/wide": "defaults: [c51]\nnum_atoms: 101",
    "agent/scratch": "_target_: distrl.agents.DQN\nhuber_threshold: 2.0",
    "recipe/steps": "# @package _global_\nreplay.n_step: 2\nunder: {control: {replay.n_step: 4}}",
    "recipe/headless": "replay.n_step: 2",
    "early": "defaults: [distrl, _self_, {experiment: slow}]\noptimizer.lr: 0.5",
    "late": "defaults: [distrl, {experiment: slow}, _self_]\noptimizer.lr: 0.5",
    "helped": "defaults: [distrl]\nrate: 0.5\noptimizer.lr: ${rate}\nreplay.importance_frames: ${frames}\n"
    "replay.prioritized: true",
}


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in LAB.items():
        write(name, text)


def write(name, text):
    (file := Path("conf", f"{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def printed(capsys):
    def run(command):
        assert main(command.split()) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run


def written():
    return sorted({path.name for path in Path().iterdir()} - {"conf"})


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("-cn lab", {"agent.num_atoms": 51, "game": "breakout", "optimizer.lr": 0.5}),
        ("-cn lab agent=dqn optimizer.lr=2", {"agent.name": "dqn", "optimizer.lr": 2}),
        ("-cn lab +experiment=fast", {"preset": "quick", "optimizer.lr": 0.25, "replay.n_step": 5}),
        ("-cn lab ~optimizer.lr", {"optimizer.lr": 2.5e-4}),
        ("-cn lab ~agent", {"agent.name": "er_dqn"}),
        (
            "-cn lab agent=conf/../conf/path.yaml",
            {"agent.name": "path", "agent.kappa": 1, "game": "breakout"},
        ),
        ("-cn lab game=Q*bert agent.num_atoms=11", {"game": "qbert", "agent.num_atoms": 11}),
        ("+experiment=short_tests", {"eval.frames": 1000, "frames": 200_000_000}),
        ("+optimizer=sgd", {"optimizer.name": "sgd"}),
        ("agent=wide", {"agent.name": "wide", "agent.num_atoms": 101, "agent.max_return": 10}),
        ("agent=scratch", {"agent.name": "scratch", "agent.num_expectiles": None}),
        ("recipe=steps", {"recipe": "steps", "replay.n_step": 2}),
        ("recipe=steps game=CartPole-v1", {"replay.n_step": 4, "learning.batch_size": 128}),
        ("-cn early", {"optimizer.lr": 0.125}),
        ("-cn late", {"optimizer.lr": 0.5}),
        ("-cn helped rate=0.75 preset=quick", {"optimizer.lr": 0.75, "replay.importance_frames": 2_000_000}),
        ("agent=spr ~extensions.spr", {"extensions.spr.weight": None, "extensions.target.rate": 1}),
        ("optimizer={lr:0.5} ++seed=3", {"optimizer.lr": 0.5, "optimizer.name": "adam", "seed": 3}),
        ("hydra.run.dir=out/${game}-${agent.name}", {"run_dir": "out/pong-er_dqn"}),
        ("seed=2 run_dir=out/${hydra:job.name}", {"run_dir": "out/distrl"}),
        (
            "game=FrozenLake-v1 env.kwargs.a=8x8 env.kwargs.b=2.0",
            {"env.kwargs.a": "8x8", "env.kwargs.b": 2.0},
        ),
    ],
)
def test_what_hydra_composes_goes_over_what_is_shipped(command, expected, printed):
    write("path", "defaults: [qr_dqn_1]")
    found = flatten(yaml.safe_load(printed(f"train -cd conf {command} --cfg job --resolve")))
    assert {key: found.get(key) for key in expected} == expected
    assert not written()


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("-cn absent", "", "absent"),
        ("+experiment=absent", "", "Available options in 'experiment': fast"),
        ("-cn mine", "defaults: [distrl]\npreset: quick", "override /preset: quick"),
        ("-cn mine", "defaults: [distrl]\nrate: 1", "unknown key 'rate'"),
        ("-cn mine", "defaults: [distrl]\ngame: ???", "game"),
        ("-cn mine", "defaults: [distrl]\nfirst_format: 3", "stored config"),
        ("-cn mine", "defaults: [mine]", "builds on itself"),
        ("recipe=headless", "", "# @package _global_"),
        ("hydra.job.chdir=true", "", "relative path"),
        ("~frames", "", "every run needs a value"),
        ("-cn lab ~optimizer.lr=3", "", "is 0.5"),
        ("hydra/launcher=absent", "", "absent"),
        ("--resolve", "", "--cfg"),
        ("-m seed=0,1 +hydra.job.env_set.A=1", "", "hydra/launcher=basic"),
        ("-m seed=0,1 init_from=runs/${seed}", "", "init_from reads the game or the seed"),
        ("-m hydra/launcher=basic halving.frames=[5]", "", "distrl's own launcher"),
        ("-m hydra/sweeper=optuna game=pong,boxing", "", "one game"),
        ("-m hydra/sweeper=optuna seeds=3", "", "one seed"),
        ("-cn mine preset=sticky", "shipped: false", "nothing goes beneath"),
        ("-cn mine +recipe=rainbow", "shipped: false", "nothing goes beneath"),
        ("-cn mine +experiment=wide", "shipped: false", "nothing goes beneath"),
    ],
)
def test_what_makes_no_sense_is_refused_in_one_line(command, text, cause, capsys):
    write("mine", text)
    assert main(["train", "-cd", "conf", *command.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not written()


def test_a_file_with_a_shipped_name_is_refused_and_never_passed_over():
    write("agent/c51", "num_atoms: 3")
    with pytest.raises(DistrlError, match="rename it"):
        compose_config(["agent=c51"], OwnFiles("conf"))


@pytest.mark.parametrize(
    ("defaults", "steps"), [("[_self_, other]", 2), ("[other, _self_]", 3), ("[other]", 3)]
)
def test_a_file_that_is_given_by_its_path_is_composed_by_hydra_too(defaults, steps):
    write("other", "replay.n_step: 2")
    write("mine", f"defaults: {defaults}\nreplay.n_step: 3")
    assert compose_config(["recipe=conf/mine.yaml"]).replay.n_step == steps
    config = compose_config(["recipe=conf/experiment/short_tests.yaml"])
    assert (config.eval.frames, config.frames) == (1000, 200_000_000)


@pytest.mark.parametrize("resolve", ["", "--resolve"])
@pytest.mark.parametrize(
    "command",
    [
        "agent=bbf extensions.spr=null network=nature",
        "agent=drq network=nature eval.frames=5000",
        "-cd conf -cn helped recipe=steps agent=wide game=CartPole-v1",
        r"agent=pqn preset=minatar game=MinAtar/Asterix-v1 wandb.project=1.10 wandb.group=\${x}",
    ],
)
def test_a_printed_config_describes_the_same_run(command, resolve, printed):
    Path("printed.yaml").write_text(printed(f"train {command} --cfg job {resolve}"))
    assert printed("train -cn printed --cfg job --resolve") == printed(f"train {command} --cfg job --resolve")


def test_hydras_ways_to_look_at_a_config(printed):
    assert printed("train -cd conf -cn helped --cfg job -p optimizer.lr --resolve") == "0.5\n"
    assert printed("train -cd conf -cn helped -c job -p optimizer").startswith(
        "# @package optimizer\nname: adam\nlr: ${rate}\n"
    )
    assert "launcher" in yaml.safe_load(printed("train --cfg hydra --resolve"))["hydra"]
    assert re.search(r"run_dir: out/20\d\d\n", printed("train run_dir=out/${now:%Y} --cfg job --resolve"))
    command = [
        sys.executable,
        "-m",
        "distrl",
        "train",
        "-cd",
        "conf",
        "-cn",
        "lab",
        "+experiment=fast",
        "--info",
    ]
    info = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "experiment/fast" in info and "agent/c51" in info and "num_atoms: 51" in info


def test_our_launcher_sweeps_a_labs_groups_and_the_sweepers_params(printed):
    write(
        "grid",
        "defaults: [lab]\nhydra: {mode: MULTIRUN, sweep.dir: out, sweeper.params: {replay.n_step: '1,3'}}",
    )
    configs = yaml.safe_load_all(printed("train -cd conf -cn grid +experiment=fast,slow --cfg job"))
    assert [os.path.relpath(config["run_dir"]) for config in configs] == [
        f"out/c51,experiment={name},replay.n_step={steps}/breakout/seed0"
        for steps in (1, 3)
        for name in ("fast,preset=quick", "slow,preset=paper")
    ]


@pytest.mark.parametrize("key", ["seed", "frames", "threads"])
def test_each_option_of_a_swept_group_has_its_own_jobs(key, printed):
    for value in (5, 6):
        write(f"experiment/e{value}", f"# @package _global_\n{key}: {value}")
    configs = yaml.safe_load_all(printed("train -m -cd conf +experiment=e5,e6 --cfg job"))
    assert [config[key] for config in configs] == [5, 6]


def test_a_file_that_names_another_encoder_drops_the_arguments_of_its_base():
    write("first", "network.torso: {_target_: my.First, width: 1}")
    write("second", "defaults: [first]\nnetwork.torso: {_target_: my.Second, depth: 2}")
    assert compose_config(["network=conf/second.yaml"]).network.torso == {"_target_": "my.Second", "depth": 2}


def test_a_programs_dotted_key_never_hides_a_nested_one():
    with pytest.raises(DistrlError, match=r"sets optimizer\.lr twice"):
        distrl.train(OmegaConf.create({"agent": "c51", "optimizer": {"lr": 0.5}, "optimizer.lr": 0.1}))


def test_a_run_leaves_only_its_folder_unless_hydra_is_asked_for_more(printed):
    command = f"train -cd conf agent=wide {' '.join(SHORT)}"
    printed(f"{command} hydra.run.dir=plain")
    assert written() == ["plain"] and not Path("plain/.hydra").exists() and not [*Path("plain").glob("*.log")]
    assert "Already finished" in printed(f"{command} hydra.run.dir=plain")
    printed(f"{command} run_dir=asked hydra.output_subdir=.hydra")
    assert OmegaConf.load("asked/.hydra/config.yaml").agent.num_atoms == 101
    assert_same_run(Path("plain"), Path("asked"))


def test_a_dict_config_is_taken_with_its_interpolations():
    settings = {
        "agent": "c51",
        "game": "CartPole-v1",
        "steps": 8,
        "frames": "${steps}",
        "run_dir": "out/${preset}",
    }
    assert RunFolder(distrl.train(OmegaConf.create(settings))).read_record().frames == 8
    assert written() == ["out"] and Path("out/control").is_dir()
    section = OmegaConf.create({"folder": "out/control", "rl": {"run_dir": "${folder}", "frames": 16}}).rl
    assert asdict(RunFolder(distrl.train(section)).read_record())["frames"] == 16


def run_python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(distrl.__file__).parents[1])}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.thorough
def test_train_is_the_body_of_a_programs_own_hydra_main():
    Path("mine.py").write_text(
        "import distrl, hydra\ndistrl.register_configs()\n"
        "hydra.main('conf', 'lab', version_base='1.3')(lambda cfg: distrl.train(cfg))()"
    )
    run_python("mine.py", "-m", "agent=wide,dqn", "game=CartPole-v1", "frames=8", "hydra.sweep.dir=out")
    configs = [flatten(run.read_config()) for run in find_runs(Path("out"))]
    assert [(one["agent.name"], one["optimizer.lr"], one["preset"]) for one in configs] == [
        ("wide", 0.5, "control"),
        ("dqn", 0.5, "control"),
    ]


@pytest.mark.thorough
def test_joblib_runs_normal_runs_with_scipys_workers_inside():
    settings = [*SHORT, "agent=er_dqn", "imputation.workers=1"]
    plugin = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    run_python("-m", "distrl", "train", "-m", *settings, *plugin, "seeds=2", "sweep_dir=my sweep")
    assert written() == ["my sweep"]
    assert [status.state for status in read_statuses(Path("my sweep"))] == ["finished"] * 2
    assert seeds("my sweep") == [2]
    assert_same_run(Path("my sweep/1"), distrl.train([*settings, "seed=1", "run_dir=alone"]))


@pytest.mark.thorough
def test_optunas_sweeper_gets_each_score_and_seeks_the_highest():
    settings = [*SHORT, "agent=er_dqn", "imputation.workers=1", "optimizer.lr=tag(log,interval(1e-5,1))"]
    plugin = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0"]
    run_python("-m", "distrl", "train", "-m", *settings, *plugin)
    (file,) = Path("runs/multirun").glob("*/optimization_results.yaml")
    scores = [max(row.eval_return for row in run.read_results()) for run in find_runs(file.parent)]
    assert len(scores) == 4 and min(scores) < max(scores) == OmegaConf.load(file).best_value
