import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from os import killpg
from pathlib import Path

import torch

from distrl.configs.own_files import OwnFiles
from distrl.stored import RunFolder
from distrl.sweeps.request.command import read_entries, request_of
from distrl.sweeps.status.states import read_statuses

TINY = [
    "game=CartPole-v1",
    "device=cpu",
    "frames=800",
    "network.hidden=[8]",
    "network.torso.widths=[8]",
    "learning.batch_size=4",
    "learning.start_frames=80",
    "replay.n_step=9",
    "eval.every_frames=400",
    "eval.episodes=2",
    "log.every_frames=40",
]

# DQN, which dawdles while a file named `slow` lies beside it. So a run lasts as long as a test needs it to.
_DAWDLER = """
import time
from pathlib import Path

from distrl.agents import DQN


class Dawdler(DQN):
    def loss(self, statistics, target):
        if Path(__file__).with_name("slow").exists():
            time.sleep(0.2)
        return super().loss(statistics, target)
"""


def read_request(overrides, defaults):
    return request_of(read_entries(overrides, defaults, OwnFiles()))


def write_dawdler(folder: Path) -> str:
    """Returns the override that chooses it."""
    module = f"dawdling_{folder.name}"  # A process imports a name once, and tests share the process.
    (folder / f"{module}.py").write_text(_DAWDLER)
    (folder / "dawdler.yaml").write_text(f"agent:\n  _target_: {module}.Dawdler\n  huber_threshold: 1.0\n")
    (folder / "slow").touch()
    return f"agent={folder / 'dawdler.yaml'}"


def wait_until(condition):
    """Looks seldom, because some conditions ask Slurm."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def states(folder: Path) -> list[str]:
    return [status.state for status in read_statuses(folder)] if (folder / "sweep.json").exists() else []


def logged(run_dir: Path, text: str) -> int:
    log = run_dir / "job.log"
    return log.read_text().count(text) if log.exists() else 0


def assert_same_run(one: Path, other: Path) -> None:
    weights = [torch.load(folder / "model.pt", weights_only=True) for folder in (one, other)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert RunFolder(one).read_results() == RunFolder(other).read_results() != []


def read_lines(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@contextmanager
def background(*arguments: str):
    """A distrl command in a process group of its own, as a shell would start it."""
    command = [sys.executable, "-m", "distrl", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                killpg(process.pid, signal.SIGKILL)
