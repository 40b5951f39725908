from dataclasses import replace

import gymnasium
import pytest
from ale_py import roms

from distrl.configs.compose import compose_config
from distrl.configs.games import ATARI_GAMES
from distrl.configs.resuming import differences, job_over
from distrl.errors import DistrlError
from distrl.stored.sweep_folder import SweepFolder, SweepIndex
from distrl.sweeps.planning.variants import compose_variants, name_variants
from tests.sweeps.support import read_request


@pytest.mark.parametrize(
    ("overrides", "sticky"),
    [
        ("game=ALE/Breakout-v5", 0.25),
        ("game=Breakout-v0", 0.25),
        ("game=BreakoutNoFrameskip-v0", 0.25),
        ("game=BreakoutNoFrameskip-v4 agent=btr", 0),
        ("game=breakout agent=btr", 0.25),
        ("game=breakout", 0),
        ("game=MountainCar-v0", 0),
        ("game=ALE/Breakout-v5 preset=paper", 0),
        ("game=BreakoutNoFrameskip-v4 preset=sticky", 0.25),
        ("game=ALE/Breakout-v5 env.sticky_actions=0.1", 0.1),
    ],
)
def test_an_ids_sticky_actions_are_the_default_and_what_is_typed_wins(overrides, sticky):
    assert compose_config(overrides.split()).env.sticky_actions == sticky


def test_a_run_begun_before_that_keeps_its_own_and_a_newer_one_is_another_run():
    stored, wanted = compose_config(["game=breakout"]), compose_config(["game=ALE/Breakout-v5"])
    for one, other in ((stored, wanted), (wanted, stored)):
        assert [key for key, *_ in differences(one, job_over(one, other))] == ["env.sticky_actions"]
    for given in (stored.given, None):  # Formats 2 and 1.
        resumed = job_over(replace(stored, first_format=2, given=given), wanted)
        assert resumed.env.sticky_actions == 0 and resumed.first_format == 2


def test_the_games_are_the_emulators_single_player_ones():
    shipped = {spec.kwargs["game"] for name, spec in gymnasium.registry.items() if name.startswith("ALE/")}
    assert set(ATARI_GAMES) == shipped
    for game in set(roms.get_all_rom_ids()) - shipped:
        with pytest.raises(DistrlError, match="two players"):
            compose_config([f"game={game}"])


@pytest.mark.parametrize(
    ("spelling", "game", "preset"),
    [
        ("Air Raid", "air_raid", "paper"),
        ("PooyanNoFrameskip-v4", "pooyan", "paper"),
        ("Pooyan-v4", "pooyan", "paper"),
        ("ALE/Blackjack-v5", "blackjack", "paper"),
        ("ale_py:ALE/Pong-v5", "pong", "paper"),
        ("Blackjack-v1", "Blackjack-v1", "control"),
        ("MinAtar/Breakout-v1", "MinAtar/Breakout-v1", "minatar"),
        ("my.games:Pong-v0", "my.games:Pong-v0", "control"),
        ("mine:DeterministicMaze", "mine:DeterministicMaze", "control"),
    ],
)
def test_a_spelling_gives_its_game_and_usual_preset(spelling, game, preset):
    config = compose_config([f"game={spelling}"])
    assert (config.game, config.preset) == (game, preset)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        (
            [],
            {
                "dqn,env.sticky_actions=0.25": ["pong", "alien"],
                "dqn,env.sticky_actions=0.0": ["qbert", "krull"],
            },
        ),
        (["preset=sticky"], {"dqn": ["pong", "alien", "qbert", "krull"]}),
    ],
)
def test_in_a_sweep_each_game_follows_its_id(more, expected, tmp_path):
    overrides = ["games=[ALE/Pong-v5,Alien-v0,qbert,Krull-v4]", "agents=dqn", *more]
    request = read_request(overrides, {"seeds": "1", "sweep_dir": str(tmp_path)})
    named = name_variants(compose_variants(request), request, SweepIndex(), SweepFolder(tmp_path))
    assert {name: variant.games for name, variant in named} == expected
