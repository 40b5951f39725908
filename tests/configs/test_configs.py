from dataclasses import asdict
from pathlib import Path

import pytest

from distrl.configs.compose import compose_config
from distrl.configs.reference import markdown_table
from distrl.configs.stored import stored_config
from distrl.errors import DistrlError
from distrl.stored.settings import flatten


def settings(*overrides):
    return flatten(asdict(compose_config(overrides)))


def test_the_defaults_are_the_papers_protocol():
    expected = {
        "agent.name": "er_dqn",
        "game": "pong",
        "preset": "paper",
        "imputation.strategy": "scipy",
        "frames": 200_000_000,
        "replay.capacity": 1_000_000,
        "replay.n_step": 1,
        "learning.discount": 0.99,
        "learning.batch_size": 32,
        "learning.start_frames": 200_000,
        "learning.update_every_frames": 16,
        "learning.target_every_frames": 40_000,
        "exploration.decay_frames": 4_000_000,
        "env.sticky_actions": 0,
        "env.max_noops": 30,
        "env.max_game_frames": 108_000,
        "eval.every_frames": 1_000_000,
        "eval.frames": 500_000,
        "network.torso.channels": [32, 64, 64],
        "network.torso.pixel_scale": 255,
        "network.torso.centre_filters": False,
        "network.hidden": [512],
    }
    assert {key: settings()[key] for key in expected} == expected


def test_a_presets_recipe_beats_the_agent_and_the_command_line_beats_both():
    assert settings("agent=dqn", "preset=atari100k")["optimizer.name"] == "adam"
    assert settings("optimizer.lr=1", "preset=atari100k", "agent=dqn")["optimizer.lr"] == 1
    assert settings("preset=quick", "network=impala")["network.torso._target_"].endswith("Impala")


@pytest.mark.parametrize(
    ("spelling", "game"),
    [
        ("Space Invaders", "space_invaders"),
        ('"Space Invaders"', "space_invaders"),
        ("SpaceInvaders", "space_invaders"),
        ("ALE/SpaceInvaders-v5", "space_invaders"),
        ("SpaceInvadersNoFrameskip-v4", "space_invaders"),
        ("Q*bert", "qbert"),
        ("Montezuma’s Revenge", "montezuma_revenge"),
    ],
)
def test_a_games_spelling_changes_nothing(spelling, game):
    assert settings(f"game={spelling}", "preset=paper") == settings(f"game={game}", "preset=paper")


@pytest.mark.parametrize("frames", ["2000000", "2_000_000", "2e6"])
def test_numbers_as_people_type_them(frames):
    assert repr(settings(f"frames={frames}")["frames"]) == "2000000"


def test_run_folders():
    assert settings("run_dir=my runs/lr=1 (é),b")["run_dir"] == "my runs/lr=1 (é),b"
    assert settings("run_dir=out/${game}-${seed}")["run_dir"] == "out/pong-0"
    assert settings("imputation=closed_form")["run_dir"] == "runs/pong/er_dqn_closed_form-paper-seed0"
    assert settings("imputation=closed_form", "agent=c51")["run_dir"] == "runs/pong/c51-paper-seed0"


def test_a_stored_config_reads_back_and_new_keys_take_their_defaults():
    stored = asdict(compose_config(["agent=rainbow", "preset=quick"]))
    older = {key: value for key, value in stored.items() if key != "deterministic"}
    assert asdict(stored_config(older)) == stored | {"run_dir": None}


def test_the_docs_list_every_key():
    assert markdown_table() in (Path(__file__).parents[2] / "docs/configuration.md").read_text()


def test_an_evaluation_budget_in_frames_replaces_a_presets_number_of_games():
    assert settings("preset=quick", "eval.frames=5000")["eval.episodes"] is None


@pytest.mark.parametrize(("game", "preset"), [("CartPole-v1", "control"), ("MinAtar/Breakout-v1", "minatar")])
def test_an_atari_preset_on_another_game_names_that_games_own(game, preset):
    with pytest.raises(DistrlError, match=f"use preset={preset}"):
        compose_config([f"game={game}", "preset=smoke"])
