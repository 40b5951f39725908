import gymnasium
import pytest
from ale_py import roms

from distrl.benchmark.planning.request import read_request
from distrl.benchmark.planning.variants import compose_variants
from distrl.configs.compose import compose_config
from distrl.errors import DistrlError
from distrl.games import ATARI_GAMES


@pytest.mark.parametrize(
    ("overrides", "notices"),
    [
        ("game=ALE/Breakout-v5", 1),
        ("game=Breakout-v0", 1),
        ("game=BreakoutNoFrameskip-v0", 1),
        ("game=BreakoutNoFrameskip-v4", 0),
        ("game=breakout", 0),
        ("game=MountainCar-v0", 0),
        ("game=ALE/Breakout-v5 preset=sticky", 0),
        ("game=ALE/Breakout-v5 env.sticky_actions=0.1", 0),
    ],
)
def test_an_id_that_means_sticky_actions_elsewhere_gets_a_notice(overrides, notices, capsys):
    compose_config(overrides.split())
    assert capsys.readouterr().err.count("preset=sticky") == notices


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


@pytest.mark.parametrize(("preset", "notices"), [("paper", 1), ("sticky", 0)])
def test_a_sweep_gets_that_notice_once(preset, notices, capsys):
    overrides = ["games=[ALE/Pong-v5,Breakout-v0]", "agents=dqn,c51", f"preset={preset}"]
    compose_variants(read_request(overrides, {"seeds": "1", "sweep_dir": "unused"}))
    assert capsys.readouterr().err.count("preset=sticky") == notices
