"""The guide's files, copied out of the checkout as a user would have them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.errors import DistrlError
from distrl.stored import RunFolder
from distrl.training.build import build_agent
from tests.support import CARTPOLE, assert_same_run, edit_stored_config, step_until, trainer_for

CHECKOUT = Path(__file__).parents[1]
SMALL = [override for override in CARTPOLE if not override.startswith("network.")]


def distrl_command(*arguments, cwd):
    command = [Path(sys.executable).with_name("distrl"), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_guide_shows_the_examples_as_they_are():
    guide = (CHECKOUT / "docs/own-agents.md").read_text()
    for name in ("mmd_dqn.py", "mmd_dqn.yaml", "normed_mlp.py", "normed_mlp.yaml"):
        assert (CHECKOUT / "examples" / name).read_text() in guide


@pytest.mark.thorough
def test_an_own_agent_and_network_sweep_resume_score_and_play(own, tmp_path, capsys):
    files = [f"agent={own}/mmd_dqn.yaml", f"network={own}/normed_mlp.yaml", *SMALL]
    distrl.check_agent(files)
    relative = ["agent=mmd_dqn.yaml", "network=normed_mlp.yaml", *SMALL, "frames=200"]
    sweep = distrl_command(
        "train", "-m", *relative, "sweep_dir=sweep", "checkpoint.keep_replay=true", cwd=own
    )
    assert sweep.returncode == 0, sweep.stdout + sweep.stderr
    assert "mmd_dqn" in sweep.stdout

    (run,) = (file.parent for file in own.glob("sweep/**/run.json"))
    assert_same_run(
        distrl.train([*files, f"run_dir={run}"]), distrl.train([*files, f"run_dir={tmp_path}/whole"])
    )

    watch = distrl_command(
        "watch", run, "--out", "film.gif", "--seconds", "0.1", "--trust-code", cwd=tmp_path
    )
    assert watch.returncode == 0, watch.stderr
    assert (tmp_path / "film.gif").stat().st_size > 1000


def test_opening_someone_elses_run_imports_nothing_that_it_names(tmp_path):
    run = distrl.train([*CARTPOLE, "agent=dqn", "frames=30", f"run_dir={tmp_path}/run"])
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    edit_stored_config(run, {"agent._target_": "theirs.Agent", "import_dirs": [str(tmp_path)]})

    assert main(["scores", str(run)]) == main(["status", str(run)]) == 0
    assert main(["report", str(run), "--out", f"{tmp_path}/report"]) == 0
    assert main(["evaluate", str(run)]) == main(["watch", str(run), "--out", f"{tmp_path}/film.gif"]) == 2
    with pytest.raises(DistrlError, match=r"theirs\.Agent.*trust_code"):
        distrl.load_policy(run)
    assert not (tmp_path / "imported").exists()

    main(["evaluate", str(run), "--trust-code"])
    assert (tmp_path / "imported").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_may_build_on_a_shipped_agent(encoding, tmp_path):
    text = "# café\ndefaults: [rainbow]\nagent:\n  num_atoms: 21\noptimizer:\n  lr: 1e-3\n"
    (tmp_path / "light.yaml").write_text(text, encoding, newline="\r\n")
    config = compose_config([f"agent={tmp_path}/light.yaml"])
    assert (config.agent["name"], config.agent["num_atoms"], config.optimizer.lr) == ("light", 21, 0.001)
    assert config.network.noisy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("_target_: mine.Agent", "unknown key"),
        ("agent: [", "agent.yaml"),
        ("agent: {_target_: nowhere.Agent}", "cannot import nowhere.Agent"),
        ("agent: {_target_: pathlib.Path}", "subclass of Agent"),
        ("agent: {_target_: distrl.agents.Agent}", "must define impute, loss, mean"),
        ("agent: {_target_: distrl.agents.DQN}", "huber_threshold"),
        ("agent: {_target_: distrl.agents.DQN}\noptimiser: {lr: 1}", "optimiser"),
    ],
)
def test_a_wrong_file_is_explained(text, message, tmp_path):
    (tmp_path / "agent.yaml").write_text(text)
    with pytest.raises(DistrlError, match=message):
        distrl.check_agent([f"agent={tmp_path}/agent.yaml", *SMALL])


FAULTS = {
    "one number an example": ("sum((-2, -1))", "sum()"),
    "mean of statistics": ("statistics.mean(-1)", "statistics.mean(1)"),
    "must return distrl.maths.Particles": ("return Particles(statistics, torch", "return (statistics, torch"),
    "sum to 1": ("1 / self.num_statistics", "1"),
    "not finite": ("gaps[..., None].square()", "gaps[..., None].square().sqrt()"),
    "must not detach": ("self.impute(statistics)", "self.impute(statistics.detach())"),
    "loss failed.*avoid .item": ("/ self.bandwidths", "/ self.bandwidths[0].item()"),
    "mean failed.*boolean indexing": (
        "statistics.mean(-1)",
        "statistics.mean(-1) + statistics[statistics > 9].sum()",
    ),
    "copies from the host": ("/ self.bandwidths", "/ gaps.new_tensor([1.0])"),
    "register_buffer": ("/ self.bandwidths", "/ torch.ones(3)"),
    "must set num_statistics": ("self.num_statistics = num_particles", "pass"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_the_contract_check_says_what_to_fix(message, own):
    name = f"faulty_{list(FAULTS).index(message)}"
    (own / f"{name}.py").write_text((own / "mmd_dqn.py").read_text().replace(*FAULTS[message]))
    with pytest.raises(DistrlError, match=message):
        distrl.check_agent([f"agent={own}/mmd_dqn.yaml", f"agent._target_={name}.MMDDQN", *SMALL])


@pytest.mark.parametrize(("name", "ending"), [("batch_normed", ""), ("frozen_norm", "        self.eval()\n")])
def test_a_torso_with_running_statistics_is_refused(name, ending, own):
    (own / f"{name}.py").write_text(
        (own / "normed_mlp.py").read_text().replace("LayerNorm", "BatchNorm1d") + ending
    )
    with pytest.raises(DistrlError, match="BatchNorm"):
        distrl.check_agent(
            [f"network={own}/normed_mlp.yaml", f"network.torso._target_={name}.NormedMLP", *SMALL]
        )


class Pretrained(torch.nn.Sequential):
    def __init__(self, space):
        super().__init__(torch.nn.Conv2d(space.shape[0], 2, 12, 12), torch.nn.Flatten())
        torch.nn.init.constant_(self[0].weight, 0.25)


@pytest.mark.parametrize("start", ["network.xavier=true", "network.he_normal=true"])
def test_an_own_encoder_keeps_its_first_weights(start, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pretrained", sys.modules[__name__])
    (tmp_path / "mine.yaml").write_text("network.torso: {_target_: pretrained.Pretrained}")
    with trainer_for("agent=dqn", "preset=smoke", f"network={tmp_path}/mine.yaml", start) as trainer:
        assert (trainer.weights.state_dict()["online"]["torso.0.weight"] == 0.25).all()


def test_the_seed_decides_what_an_agents_constructor_draws(own):
    variant_of(own, "mmd_dqn", "drawing", ("torch.tensor(bandwidths, dtype=torch.float32)", "torch.rand(3)"))

    def drawn(seed):
        overrides = [f"agent={own}/mmd_dqn.yaml", "agent._target_=drawing.MMDDQN", *SMALL, f"seed={seed}"]
        return build_agent(compose_config(overrides)).bandwidths.tolist()

    assert drawn(0) == drawn(0) != drawn(1)


def test_a_second_file_of_the_same_name_is_not_mistaken_for_the_first(own, tmp_path):
    distrl.check_agent([f"agent={own}/mmd_dqn.yaml", *SMALL])
    second = shutil.copytree(CHECKOUT / "examples", tmp_path / "second")
    distrl.check_agent([f"agent={second}/mmd_dqn.yaml", *SMALL])  # It is the same code.
    (second / "mmd_dqn.py").write_text((own / "mmd_dqn.py").read_text().replace("2 *", "3 *"))
    with pytest.raises(DistrlError, match="rename"):
        distrl.check_agent([f"agent={second}/mmd_dqn.yaml", *SMALL])


def test_training_refuses_a_loss_of_the_wrong_shape(own, tmp_path):
    source = (own / "mmd_dqn.py").read_text().replace("sum((-2, -1))", "sum((-2, -1))[:, None]")
    (own / "column.py").write_text(source)
    with pytest.raises(DistrlError, match="one number an example"):
        distrl.train(
            [f"agent={own}/mmd_dqn.yaml", "agent._target_=column.MMDDQN", *SMALL, f"run_dir={tmp_path}/run"]
        )
    assert not (tmp_path / "run").exists()


def variant_of(own, example, name, *replacements):
    source = (own / f"{example}.py").read_text()
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    (own / f"{name}.py").write_text(source)


def test_dropout_reaches_the_loss_and_nothing_else(own, tmp_path):
    variant_of(own, "normed_mlp", "dropping", ("nn.LayerNorm(width)", "nn.Dropout(0.5)"))
    overrides = [
        f"network={own}/normed_mlp.yaml",
        "network.torso._target_=dropping.NormedMLP",
        "agent=dqn",
        *SMALL,
    ]
    with trainer_for(*overrides) as trainer:
        step_until(trainer, 90)
        x, weights = trainer.actor.observation, trainer.weights
        assert all(torch.equal(one(x), one(x)) for one in (trainer.action_values, weights.target))
        with weights.in_training_mode():
            assert not torch.equal(weights.online(x), weights.online(x))
    policy = distrl.load_policy(
        distrl.train([*overrides, "frames=90", f"run_dir={tmp_path}"]), trust_code=True
    )
    assert torch.equal(policy.action_values(x), policy.action_values(x))


COUNTED = (
    "        own = self.impute(statistics)",
    "        self.count += 1\n        own = self.impute(statistics / self.count)",
)


def test_an_agents_buffers_are_saved_and_an_edit_of_its_file_is_noticed(own, tmp_path, capsys):
    buffer = "super().__init__()", 'super().__init__(); self.register_buffer("count", torch.zeros(()))'
    buffer = buffer[0], buffer[1] + '; self.register_buffer("expanded", torch.ones(()).expand(3))'
    variant_of(own, "mmd_dqn", "counting", buffer, COUNTED)
    overrides = [f"agent={own}/mmd_dqn.yaml", "agent._target_=counting.MMDDQN", *SMALL]
    distrl.check_agent(overrides)
    run = distrl.train([*overrides, "frames=100", f"run_dir={tmp_path}/run"])
    unbroken = distrl.train([*overrides, "frames=200", f"run_dir={tmp_path}/unbroken"])
    assert_same_run(distrl.train([*overrides, "frames=200", f"run_dir={run}"]), unbroken)
    assert RunFolder(run).read_record().bit_exact

    (run / "model.extras.pt").unlink()
    with pytest.raises(DistrlError, match=r"model\.extras\.pt is missing"):
        distrl.load_policy(run, trust_code=True)
    assert distrl.load_policy(distrl.train([*overrides, "frames=200", f"run_dir={run}"]), trust_code=True)

    variant_of(own, "counting", "counting", ("+= 1", "+= 2"))
    distrl.train([*overrides, "frames=210", f"run_dir={run}"])
    assert "counting.py was edited" in capsys.readouterr().err
    assert not RunFolder(run).read_record().bit_exact


def test_a_python_counter_is_caught(own):
    variant_of(
        own, "mmd_dqn", "frozen", ("super().__init__()", "super().__init__(); self.count = 0"), COUNTED
    )
    with pytest.raises(DistrlError, match=r"no checkpoint holds agent\.count"):
        distrl.check_agent([f"agent={own}/mmd_dqn.yaml", "agent._target_=frozen.MMDDQN", *SMALL])
