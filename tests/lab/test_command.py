"""`distrl lab`, as a user meets it."""

import csv
import signal
import subprocess
import sys

import pytest
import yaml
from matplotlib.image import imread

from distrl.cli import main
from distrl.lab.experiments.catalogue import EXPERIMENTS
from distrl.lab.experiments.lyle import lite_runs
from distrl.lab.harness import runner
from distrl.runs.loop import Loop
from distrl.runs.progress import Progress

SHORT_CHAIN = "lengths=3 statistics=[1,3] shown=3 steps=100 rollouts=200"
SHORT_CONTROL = "updates=8 seeds=1 games=CartPole-v1"
SMALL = {
    "chain": f"{SHORT_CHAIN} seeds=2",
    "chain_rewards": SHORT_CHAIN,
    "chain_huber": SHORT_CHAIN,
    "five_state": "steps=400 seeds=1",
    "backup": "statistics=3",
    "coupled": "steps=5 seeds=1",
    "gridworld": "size=3 episodes=4 seeds=2",
    "three_state": "episodes=4 seeds=1",
    "fourier": f"{SHORT_CONTROL} cartpole_orders=[1,2]",
    "networks": SHORT_CONTROL,
    "step_sizes": f"{SHORT_CONTROL} networks=fourier cartpole_order=1",
}


def lab(words, *more):
    return main(["lab", *words.split(), *map(str, more)])


def test_the_list_names_each_experiments_paper_without_importing_torch():
    script = "import sys; from distrl.cli import main; main(['lab']); sys.exit('torch' in sys.modules)"
    listing = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    described = {line.split()[0] for line in listing.splitlines() if " et al., " in line}
    assert described == set(EXPERIMENTS)


def test_help_lists_an_experiments_keys(capsys):
    with pytest.raises(SystemExit):
        lab("fourier --help")
    shown = capsys.readouterr().out
    assert "cartpole_orders=[1,2,3,4]" in shown
    assert "--full sets" in shown


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.thorough
def test_an_experiment_writes_figures_data_and_claims(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(lite_runs, "_STEPS_BEFORE_LEARNING", 64)
    assert lab(f"{name} {SMALL[name]} {'' if name == 'backup' else 'workers=1'} --out", tmp_path / "new") == 0
    out = tmp_path / "new"
    summary = (out / "summary.txt").read_text(encoding="utf-8")
    assert summary in capsys.readouterr().out
    assert summary.count("Paper:") == summary.count("Measured:") > 0
    assert "nan" not in summary
    figures, tables = list(out.glob("*.png")), list(out.glob("*.csv"))
    assert figures and all(imread(figure).std() > 0 for figure in figures)
    assert tables and all(len(list(csv.DictReader(table.read_text().splitlines()))) > 1 for table in tables)


@pytest.mark.thorough
def test_the_seed_decides_the_results_and_the_workers_do_not(tmp_path):
    def episodes(words, folder):
        assert lab(f"gridworld {SMALL['gridworld']} {words} --out", tmp_path / folder) == 0
        return (tmp_path / folder / "episodes.csv").read_text()

    assert episodes("workers=2", "a") == episodes("workers=1", "a") != episodes("workers=1 seed=1", "b")
    assert yaml.safe_load((tmp_path / "b" / "settings.yaml").read_bytes())["seed"] == 1


@pytest.mark.thorough
def test_an_interrupted_experiment_repeats_no_step_and_ends_the_same(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(lite_runs, "_STEPS_BEFORE_LEARNING", 64)
    steps, interrupted_at = [], None

    def count(progress, frames, timestep):
        steps.append(frames)
        if len(steps) == interrupted_at:
            signal.raise_signal(signal.SIGINT)

    def files(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    monkeypatch.setattr(Progress, "advance", count)
    command = f"networks {SHORT_CONTROL} updates=48 evaluations=2 workers=1 --out"
    assert lab(command, tmp_path / "whole") == 0
    whole, interrupted_at = steps.copy(), 16 + 11  # This is in the second run, after its first evaluation.
    steps.clear()
    assert lab(command, tmp_path / "cut") == 130
    for other in ("backup --out", command.replace("updates=48", "updates=8")):
        assert lab(other, tmp_path / "cut") != 0
        assert "unfinished experiment" in capsys.readouterr().err
    assert lab(command, tmp_path / "cut") == 0
    assert "resuming" in capsys.readouterr().err
    assert steps == whole
    assert files("cut") == files("whole")


def test_ctrl_c_during_a_runs_last_checkpoint_ends_the_experiment(tmp_path, monkeypatch):
    monkeypatch.setattr(lite_runs, "_STEPS_BEFORE_LEARNING", 64)
    save = Loop._save

    def interrupted(loop, status="running"):
        if status == "finished":
            signal.raise_signal(signal.SIGINT)
        save(loop, status)

    monkeypatch.setattr(Loop, "_save", interrupted)
    assert lab(f"networks {SHORT_CONTROL} evaluations=1 workers=1 --out", tmp_path) == 130
    assert len(list(tmp_path.glob("unfinished-runs-*/*"))) == 1  # The next run has not started.


def test_full_is_the_papers_size_and_yields_to_overrides(monkeypatch, tmp_path):
    given = []
    monkeypatch.setattr(runner, "run", lambda module, heading, settings, out: given.append(settings))
    for name in EXPERIMENTS:
        assert lab(f"{name} --full --out", tmp_path) == 0
    assert given[0].steps == 30_000
    assert lab("fourier --full updates=1e3 --out", tmp_path) == 0
    assert (given[-1].acrobot_orders, given[-1].updates) == ([4], 1_000)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("chian", "Did you mean chain"),
        ("chain step_sise=0.1", "Did you mean step_size"),
        ("chain seeds", "expected key=value"),
        ("chain seeds=many", "seeds=many"),
        ("chain seeds=0", "seeds must be at least 1"),
        ("chain seeds=null", "seeds=null"),
        ("chain step_size=.nan", "must be finite"),
        ("chain lengths=[5,", "lengths=[5,"),
        ("chain lengths=[]", "one or more different values"),
        ("chain lengths=[5,5]", "one or more different values"),
        ("chain lengths=[[5]]", "lengths"),
        ("chain goal_rewards=gausian", "Did you mean gaussian"),
        ("chain statistics=[3,4]", "must be odd"),
        ("chain workers=1 lengths=9 steps=4 rollouts=5 statistics=1 shown=1", "Raise steps"),
        ("five_state statistics=4", "must be odd"),
        ("backup statistics=4", "must be odd"),
        ("coupled workers=all", "auto or a whole number"),
        ("networks games=Cartpole", "Did you mean CartPole-v1"),
    ],
)
def test_bad_input_gets_a_short_message(words, message, tmp_path, capsys):
    assert lab(f"{words} --out", tmp_path) == 2
    assert message in capsys.readouterr().err


def test_bad_paths_get_a_short_message(tmp_path, capsys):
    file = tmp_path / "notes.csv"
    file.write_text("a,b\n1,2\n")
    assert lab("backup") == 2
    assert "--out DIR" in capsys.readouterr().err
    assert lab("backup --out", file) == 2
    assert "is not a folder" in capsys.readouterr().err
    assert lab("networks", f"step_sizes={file}", "--out", tmp_path / "out") == 2
    assert "is not a search.csv" in capsys.readouterr().err


@pytest.mark.parametrize("other", [f"three_state {SMALL['three_state']} workers=1", "backup statistics=5"])
def test_other_results_are_never_replaced(other, tmp_path, capsys):
    assert lab(f"backup {SMALL['backup']} --out", tmp_path) == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert lab(f"{other} --out", tmp_path) == 2
    assert "give another --out" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert lab(f"backup {SMALL['backup']} --out", tmp_path) == 0
