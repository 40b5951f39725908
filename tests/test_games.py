import pytest

from distrl.configs.compose import compose_config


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
