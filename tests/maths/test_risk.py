import pytest
import torch

from distrl.maths import Particles, risk

GAMBLE = Particles(torch.tensor([10.0, -4.0, 0.0]), torch.tensor([0.5, 0.1, 0.4]))


@pytest.mark.parametrize(("level", "expected"), [(0.05, -4), (0.2, -2), (0.6, 1), (1, 4.6)])
def test_cvar_by_hand(level, expected):
    assert risk.cvar(GAMBLE, level).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("level", "expected"), [(0.5, 4.6), (0.1, 0.14 / 0.5), (0.9, 4.46 / 0.5)])
def test_expectile_by_hand(level, expected):
    assert risk.expectile(GAMBLE, level).item() == pytest.approx(expected, abs=1e-5)


def test_negative_weights_are_dropped():
    signed = Particles(torch.tensor([-9.0, 1.0, 3.0]), torch.tensor([-0.2, 0.6, 0.6]))
    assert risk.cvar(signed, 0.5).item() == pytest.approx(1)
