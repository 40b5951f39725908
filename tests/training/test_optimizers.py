import pytest
import torch
from torch.testing import assert_close

from distrl.configs.compose import compose_config
from distrl.configs.schema import OptimizerConfig
from distrl.training.optimizers import SGD, Adam, CenteredRMSProp


@pytest.mark.parametrize("scale", [1e-4, 1.0])
def test_rmsprop_is_dqns_with_epsilon_inside_the_root(scale):
    weights, expected, mean, square = torch.zeros(4, 6, dtype=torch.float64)
    optimizer = CenteredRMSProp(weights, compose_config(["agent=dqn"]).optimizer)
    for gradient in scale * torch.randn(5, 6, dtype=torch.float64):
        mean, square = 0.95 * mean + 0.05 * gradient, 0.95 * square + 0.05 * gradient**2
        expected = expected - 2.5e-4 * gradient / (square - mean**2 + 0.01 / 32**2).sqrt()
        optimizer.step(gradient)
    assert_close(weights, expected, rtol=1e-10, atol=0)


def test_adam_is_torchs():
    weights, expected = torch.zeros(6), torch.zeros(6)
    ours, torchs = Adam(weights, OptimizerConfig()), torch.optim.Adam([expected], lr=5e-5, eps=0.01 / 32)
    for gradient in 1e-3 * torch.randn(5, 6):
        ours.step(gradient.clone())
        expected.grad = gradient
        torchs.step()
    assert_close(weights, expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize(("gradient", "step"), [([30, 40], [-6, -8]), ([3, 4], [-3, -4]), ([0, 0], [0, 0])])
def test_clipping_shortens_only_long_gradients(gradient, step):
    weights = torch.zeros(2)
    SGD(weights, OptimizerConfig(lr=1)).step(torch.tensor(gradient).float())
    assert weights.tolist() == pytest.approx(step)
