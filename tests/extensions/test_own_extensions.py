"""The guide's files, copied out of the checkout as a user would have them."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import distrl
from distrl.errors import DistrlError
from tests.support import (
    CARTPOLE,
    assert_same_run,
    network_of,
    same_tensors,
    step_until,
    tensorboard_rows,
    trainer_for,
)

CHECKOUT = Path(__file__).parents[2]
NAMES = ("spread_bonus", "reward_prediction")


def overrides_for(own, name):
    return [*CARTPOLE, "agent=qr_dqn_1", "agent.num_quantiles=5", f"recipe={own}/{name}.yaml"]


@pytest.mark.parametrize("name", [*NAMES, "redo", "bootstrapped", "retrace"])
def test_the_guide_shows_it_and_it_is_short(name):
    texts = [(CHECKOUT / "examples" / name).with_suffix(suffix).read_text() for suffix in (".py", ".yaml")]
    assert all(text in (CHECKOUT / "docs/extensions.md").read_text() for text in texts)
    assert "".join(texts).count("\n") < 80


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.thorough
def test_the_installed_command_trains_it_and_a_resumed_run_is_exact(name, own, tmp_path):
    overrides = overrides_for(own, name)
    distrl.check_agent(overrides)
    command = [Path(sys.executable).with_name("distrl"), "train", *overrides, "frames=200", "run_dir=run"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    run = distrl.train([*overrides, "frames=300", f"run_dir={tmp_path}/run"])
    assert_same_run(run, distrl.train([*overrides, "frames=300", f"run_dir={tmp_path}/whole"]))
    assert ("reward/loss" in {tag for _, tag, _ in tensorboard_rows(run)}) == (name == "reward_prediction")
    with pytest.raises(DistrlError, match="trust"):
        distrl.load_policy(run)
    assert len(distrl.evaluate(run, trust_code=True)) == 3


def test_the_bonus_decays_and_reaches_only_the_actions_of_training(own):
    overrides = overrides_for(own, "spread_bonus")
    random = "exploration.final_epsilon=1"  # So that both play the same games.
    with (
        trainer_for(*overrides, random, "extensions.bonus.half_life_frames=30") as trainer,
        trainer_for(*overrides, random, "extensions.bonus=null") as plain,
    ):
        for one in (trainer, plain):
            step_until(one, 90)
        assert trainer.learner.gradient_steps and same_tensors(network_of(trainer), network_of(plain))
        observation = trainer.actor.observation
        quantiles = trainer.weights.online(observation)
        assert_close(trainer.action_values(observation), quantiles.mean(-1))
        bonus = trainer.action_values(observation, training=True) - quantiles.mean(-1)
        assert_close(bonus, quantiles.std(-1, correction=0) / 8)


def test_the_auxiliary_loss_has_its_own_rate_and_trains_the_torso(own):
    overrides = [*overrides_for(own, "reward_prediction"), "optimizer.lr=1e-3", "optimizer.eps=1e-12"]
    overrides += ["extensions.reward.optimizer.lr=0.05"]
    with trainer_for(*overrides) as trainer, trainer_for(*overrides, "extensions.reward.weight=0") as plain:
        layers = trainer.learner.extensions["reward"].rewards, trainer.weights.online.head.output
        before = [layer.weight.detach().clone() for layer in layers]
        for one in (trainer, plain):
            while not one.learner.gradient_steps:
                one.step()
        # Adam's first step is as long as its rate.
        steps = [(layer.weight - old).abs().max().item() for layer, old in zip(layers, before, strict=True)]
        assert steps == pytest.approx([0.05, 1e-3], rel=1e-3)
        ours, theirs = network_of(trainer), network_of(plain)
        assert {name.partition(".")[0] for name in ours if not torch.equal(ours[name], theirs[name])} == {
            "torso"
        }


FAULTS = {
    "losses must have shape": (".square()}", ".square().mean()}"),
    "losses must return a dict": (
        '{"loss": self.weight * (predicted - update.batch.reward).square()}',
        "predicted",
    ),
    "losses failed.*avoid .item": ("self.weight *", "predicted.max().item() *"),
    "no checkpoint holds extensions.reward.weight": (
        "        predicted =",
        "        self.weight *= 0.9\n        predicted =",
    ),
    "no parameters to train": ("context.num_actions)", "context.num_actions).requires_grad_(False)"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_the_check_says_what_to_fix(message, own):
    name = f"faulty_extension_{list(FAULTS).index(message)}"
    (own / f"{name}.py").write_text((own / "reward_prediction.py").read_text().replace(*FAULTS[message]))
    with pytest.raises(DistrlError, match=message):
        distrl.check_agent(
            [*overrides_for(own, "reward_prediction"), f"extensions.reward._target_={name}.RewardPrediction"]
        )
