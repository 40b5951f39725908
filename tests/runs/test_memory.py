import re

import numpy as np
import pytest
import torch

from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.errors import DistrlError
from distrl.runs.trials.memory import check_fits_here, footprint
from distrl.training.auto import resolve_auto, within_cores

# A torso that widens each observation to a million floats, and an agent whose loss does so for each example.
_HUNGRY = """
import torch
from distrl.agents import DQN


class Torso(torch.nn.Module):
    def __init__(self, space):
        super().__init__()

    def forward(self, x):
        return x.flatten(1)[:, :1].repeat(1, 1_000_000)[:, :4].clone()


class Agent(DQN):
    def loss(self, statistics, target):
        return super().loss(statistics.repeat(1, 1_000_000).mean(1, keepdim=True), target)
"""


def needs(*overrides):
    return footprint(within_cores(compose_config(["device=cpu", *overrides]), 1))


def test_iqns_targets_are_counted_and_grow_with_the_batch():
    embedded = 320 * 64 * 3136 * 4  # A block's rows × levels × features, of which the head holds two.
    usual = needs("agent=iqn").working_memory
    assert 2 * embedded < usual < 5 * embedded
    assert needs("agent=iqn", "learning.batch_size=256").working_memory == pytest.approx(8 * usual, rel=0.05)
    assert needs("agent=iqn", "learning.double_q=true").working_memory < usual / 3  # It has no blocks.


@pytest.mark.parametrize(
    ("group", "section", "rows"),
    [
        ("network", "{torso: {_target_: hungry.Torso}}", 2 * 32),
        ("agent", "{_target_: hungry.Agent, huber_threshold: 1.0}", 32),
    ],
)
def test_a_users_torso_and_agent_are_measured(tmp_path_factory, group, section, rows):
    folder = tmp_path_factory.getbasetemp()
    (folder / "hungry.py").write_text(_HUNGRY)
    (folder / f"{group}.yaml").write_text(f"{group}: {section}")
    overrides = ["game=CartPole-v1", "agent=dqn", "learning.block_updates=1", "learning.batch_size=32"]
    assert needs(*overrides).working_memory < 10**7
    assert 1 <= needs(*overrides, f"{group}={folder / group}.yaml").working_memory / (rows * 4e6) < 4


def test_what_an_extension_computes_is_counted():
    with_spr, without = (needs("agent=spr", *more).working_memory for more in ([], ["extensions.spr=null"]))
    assert with_spr > 2 * without  # It encodes five more observations for each, and imagines as many.


def test_kept_networks_are_counted():
    usual, keeping = (needs("agent=dqn", *more) for more in ([], ["checkpoint.keep_every_frames=1e6"]))
    network = 4 * 1_693_362  # Nature's, with 18 actions.
    assert keeping.disk - usual.disk == pytest.approx(200 * network, rel=0.02)


def test_a_gpu_takes_the_replay_and_the_working_memory_off_the_host():
    on_cpu, on_gpu = needs("agent=iqn"), needs("agent=iqn", "device=cuda")
    assert on_cpu.gpu_memory == 0
    assert min(on_cpu.memory, on_gpu.gpu_memory) > 4 * 98 * 10**6 + on_cpu.working_memory
    assert on_gpu.memory < 3 * 10**9


def test_memory_and_disk_follow_the_game():
    pong, enduro = (needs("agent=dqn", "device=cuda", f"game={game}") for game in ("pong", "enduro"))
    assert pong.gpu_memory + 5e8 < enduro.gpu_memory < 4e9
    assert 3 * pong.disk < enduro.disk < 7056e6 / 2


def test_a_replay_that_will_not_fit_is_refused_with_one_that_would(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("distrl.runs.trials.memory.available_memory", lambda: 800_000_000)
    assert main(["train", "agent=er_dqn", "device=cpu", f"run_dir={tmp_path}/run"]) == 2
    capacity = re.search(r"GB is free: lower replay.capacity to ([\d,]+)", capsys.readouterr().err)[1]
    fits = int(capacity.replace(",", ""))
    check_fits_here(resolve_auto(compose_config(["device=cpu", f"replay.capacity={fits}"])))
    with pytest.raises(DistrlError, match="GB of memory"):
        check_fits_here(resolve_auto(compose_config(["device=cpu", f"replay.capacity={fits + 1}"])))
    assert not (tmp_path / "run").exists()


def test_an_update_that_will_not_fit_is_refused_before_it_is_tried(tmp_path, capsys):
    command = ["train", "agent=iqn", "device=cpu", "learning.batch_size=65536", f"run_dir={tmp_path}/run"]
    assert main(command) == 2
    assert "lower learning.batch_size" in capsys.readouterr().err


def test_a_thousand_expectiles_in_closed_form_are_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("distrl.runs.trials.memory.available_memory", lambda: 16 * 10**9)
    agent = ["agent=er_dqn", "agent.num_expectiles=1001", "imputation=closed_form"]
    assert main(["train", *agent, "game=CartPole-v1", "device=cpu", f"run_dir={tmp_path}/run"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "choose a smaller agent" in line


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**58), lambda: np.empty(2**58)])
def test_memory_that_runs_out_all_the_same_gets_one_line(allocate, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("distrl.training.learner.Learner.update", lambda self: allocate())
    assert main(["train", "agent=dqn", "game=CartPole-v1", "device=cpu", f"run_dir={tmp_path}/run"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "memory" in line
