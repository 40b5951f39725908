import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from distrl.benchmark.costs import speeds
from distrl.benchmark.launchers import attempt, local
from distrl.benchmark.planning import machines
from distrl.cli import main
from tests.benchmark.support import TINY, read_lines


@pytest.fixture(autouse=True)
def brief_timings(monkeypatch):
    monkeypatch.setattr(speeds, "_SECONDS_EACH", 0)


@pytest.fixture
def sweep_dir(tmp_path):
    return tmp_path / "my sweep"


@pytest.fixture
def benchmark(sweep_dir):
    """Runs the command in this process, on tiny jobs, and returns its exit status."""
    tiny = [override.replace("game=", "games=") for override in TINY]
    return lambda *overrides: main(["benchmark", "agents=dqn", *tiny, f"sweep_dir={sweep_dir}", *overrides])


@pytest.fixture
def experiment(benchmark, tmp_path):
    """Runs `benchmark` on an experiment file that has these variants."""

    def run(variants, *overrides):
        text = variants if isinstance(variants, str) else yaml.safe_dump(variants, sort_keys=False)
        (tmp_path / "study.yaml").write_text("variants:\n" + textwrap.indent(text, "  "), encoding="utf-8")
        return benchmark(f"experiment={tmp_path / 'study.yaml'}", *overrides)

    return run


@pytest.fixture
def machine(monkeypatch):
    """Makes the launcher see a machine without GPUs, of the given size."""

    def pretend(cores, memory=10**12):
        monkeypatch.setattr(machines, "usable_cores", lambda: cores)
        monkeypatch.setattr(machines, "available_memory", lambda: memory)
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)

    return pretend


class StandIn:
    def __init__(self, folder):
        self.folder = folder

    def order(self, name):
        (self.folder / name).touch()

    def cancel(self, name):
        (self.folder / name).unlink(missing_ok=True)

    @property
    def starts(self):
        return read_lines(self.folder / "starts.jsonl")

    @property
    def seeds(self):
        return sorted(int(start["seed"]) for start in self.starts)


@pytest.fixture
def stand_in(tmp_path, monkeypatch, machine):
    """Jobs run stand_in.py in place of `distrl train`."""
    folder = tmp_path / "orders"
    folder.mkdir()
    machine(cores=2)
    monkeypatch.setenv("STAND_IN_ORDERS", str(folder))
    monkeypatch.setattr(
        attempt, "TRAIN_COMMAND", (sys.executable, str(Path(__file__).with_name("stand_in.py")))
    )
    monkeypatch.setattr(local, "_POLL_SECONDS", 0.02)
    yield StandIn(folder)
    for file in folder.glob("hold*"):
        file.unlink()
