from dataclasses import asdict

import pytest
import torch

import distrl
from distrl.configs.compose import compose_config
from distrl.configs.shipped import group_options
from distrl.errors import DistrlError
from distrl.stored.settings import flatten, learning_settings
from tests.support import Corridor, step_until, trainer_for

RECIPES = sorted({*group_options("recipe")} - {*group_options("preset")})


def settings(*overrides):
    return learning_settings(asdict(compose_config(overrides)))


def test_rainbows_recipe_gives_any_statistics_what_agent_rainbow_has():
    rainbow, expectiles = settings("agent=rainbow"), settings("agent=er_dqn", "recipe=rainbow")
    assert {key.partition(".")[0] for key in rainbow if rainbow[key] != expectiles.get(key)} == {
        "agent",
        "recipe",
    }


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("preset", ["paper", "sticky", "atari100k"])
def test_a_recipe_survives_a_protocol_whichever_agent_it_is_for(recipe, preset):
    def learnt(agent, preset):
        found = settings(f"agent={agent}", f"recipe={recipe}", f"preset={preset}")
        sections = ("optimizer.", "network.", "replay.n_step", "learning.discount", "learning.updates_in")
        return {key: value for key, value in found.items() if key.startswith(sections)}

    assert learnt("er_dqn", preset) == learnt("c51", "paper")
    found = [
        settings(f"agent={agent}", f"recipe={recipe}", f"preset={preset}")
        for agent in ("iqn", "s51", "qr_dqn_1")
    ]
    differing = {key for other in found for key in other if other[key] != found[0].get(key)}
    assert {key.partition(".")[0] for key in differing} == {"agent"}


def test_a_named_agent_brings_its_preset_and_the_command_line_wins():
    assert compose_config(["agent=bbf"]).preset == "atari100k"
    chosen = flatten(asdict(compose_config(["agent=bbf", "preset=smoke", "network.hidden=[7]"])))
    assert (chosen["preset"], chosen["frames"], chosen["network.hidden"]) == ("smoke", 2400, [7])


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["agent=der", "recipe=bbf"], "has a recipe already"),
        (["agent=rainbow", "recipe=drq"], "has a recipe already"),
        (["agent=double_dqn", "recipe=btr"], "no argmax to decouple"),
        (["agent=bbf", "extensions.resets.shrunk=[torzo]"], "Did you mean torso"),
        (["agent=bbf", "extensions.resets.shrunk=[spr.transitoin]"], "Did you mean spr.transition"),
        (["agent=c51", "recipe=btr"], "an average of c51's has another mean"),
        (["agent=munchausen_dqn", "recipe=der"], "no argmax to decouple"),
        (["agent=munchausen_dqn", "recipe=btr"], "a backup of its own"),
        (["agent=drq", "game=CartPole-v1", "preset=control"], "needs images"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused_with_the_reason(overrides, reason):
    with pytest.raises(DistrlError, match=reason):
        distrl.check_agent(["preset=smoke", *overrides])


NARROW = {
    "der": ["network.torso.channels=[16,16]", "env.frame_size=50"],
    "bbf": ["network.torso.channels=[4,4]", "env.frame_size=16"],
    "btr": ["network.torso.channels=[4,4]", "env.frame_size=16", "network.torso.pooled_size=2"],
}


@pytest.mark.parametrize("agent", [*RECIPES, "fqf", "hl_gauss"])
@pytest.mark.thorough("der", "pqn")
def test_it_learns_to_take_the_door(agent):
    overrides = [f"agent={agent}", "preset=smoke", "device=cpu", "precision=fp32", "env.frame_stack=1"]
    overrides += [
        "env.frame_size=44",
        "network.hidden=[32]",
        *NARROW.get(agent, ["network.torso.channels=[8,8,8]"]),
    ]
    overrides += [
        "learning.start_frames=800",
        "learning.update_every_frames=8",
        "learning.updates_in_a_row=1",
    ]
    overrides += ["learning.batch_size=16", "optimizer.lr=2e-3"]
    overrides += ["rollout.epochs=4"] if agent == "pqn" else []
    overrides += ["extensions.resets.every_updates=40000"] if agent == "bbf" else []
    with trainer_for(*overrides, emulators=Corridor) as trainer:
        step_until(trainer, 2000)
        corridor = Corridor(trainer.config)
        right = [
            trainer.action_values(torch.from_numpy(corridor.frames()[:, None])).argmax(-1).numpy()
            == corridor.doors
            for _ in range(25)
        ]
    assert sum(right).sum() >= 48


@pytest.mark.parametrize(("agent", "is_xavier"), [("bbf", True), ("spr", False)])
def test_only_bbf_starts_sprs_modules_with_xaviers_weights(agent, is_xavier):
    with trainer_for(f"agent={agent}", "preset=smoke", "device=cpu") as trainer:
        spr = trainer.learner.extensions["spr"]
        assert [not layer.bias.any() for layer in (spr.transition[0], spr.predictor)] == [is_xavier] * 2
