import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from distrl.cli import main
from distrl.sweeps.costs import pricing
from distrl.sweeps.costs.model import Costs
from distrl.sweeps.launchers import attempt, cards, local, pool, slurm_queue, slurm_task
from distrl.sweeps.planning import machines
from distrl.training import auto
from tests.sweeps.support import TINY, read_lines


@pytest.fixture(autouse=True)
def brief_timings(monkeypatch):
    monkeypatch.setattr(pricing, "_SECONDS_EACH", 0)


@pytest.fixture(autouse=True)
def own_mps_folder(tmp_path, monkeypatch):
    """No test looks for a daemon that the machine's owner runs."""
    monkeypatch.setenv("CUDA_MPS_PIPE_DIRECTORY", str(tmp_path / "their-mps"))


@pytest.fixture(autouse=True)
def no_pause_between_slurm_calls(monkeypatch):
    for function in (slurm_queue.requeue, slurm_queue._queued):
        monkeypatch.setattr(function.retry, "sleep", lambda seconds: None)


@pytest.fixture
def a_second_a_frame(monkeypatch):
    """Jobs on this machine are not timed: each frame of training or evaluation takes one core a second."""
    monkeypatch.setattr(pricing, "measure", lambda *_: Costs(0, 1, 1, 0, 0, start=0))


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


@pytest.fixture
def gpus(monkeypatch):
    """Makes the launcher see 16 cores and these GPUs."""

    def pretend(*seen):
        monkeypatch.setattr(machines, "usable_cores", lambda: 16)
        monkeypatch.setattr(auto, "resolve_device", lambda name: "cuda" if name == "auto" else name)
        monkeypatch.setattr(auto, "has_fast_bf16", lambda device: True)
        for module in (machines, cards):
            monkeypatch.setattr(module, "visible_gpus", lambda: list(seen))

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
    for module in (local, pool, slurm_task):
        monkeypatch.setattr(module, "POLL_SECONDS", 0.02)
    yield StandIn(folder)
    for file in folder.glob("hold*"):
        file.unlink()
