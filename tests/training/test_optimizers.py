import pytest
import torch
from torch.testing import assert_close

from distrl.configs.compose import compose_config
from distrl.configs.schema import OptimizerConfig
from distrl.training.optimizers import SGD, Adam, CenteredRMSProp, RAdam
from tests.support import CARTPOLE, network_of, same_tensors, step_until, trainer_for


@pytest.mark.parametrize("scale", [1e-4, 1.0])
def test_rmsprop_is_dqns_with_epsilon_inside_the_root(scale):
    weights, expected, mean, square = torch.zeros(4, 6, dtype=torch.float64)
    optimizer = CenteredRMSProp(weights, compose_config(["agent=dqn"]).optimizer)
    for gradient in scale * torch.randn(5, 6, dtype=torch.float64):
        mean, square = 0.95 * mean + 0.05 * gradient, 0.95 * square + 0.05 * gradient**2
        expected = expected - 2.5e-4 * gradient / (square - mean**2 + 0.01 / 32**2).sqrt()
        optimizer.step(gradient)
    assert_close(weights, expected, rtol=1e-10, atol=0)


@pytest.fixture(params=["fused", "as on a GPU"])
def either_adam(request, monkeypatch):
    if request.param != "fused":
        monkeypatch.setattr(Adam, "_fused_step", Adam._plain_step)


def test_adam_is_torchs(either_adam):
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


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_a_dead_units_averages_never_turn_subnormal_and_the_weights_do_not_notice(name):
    def train(zeroing):
        overrides = [
            "agent=dqn",
            f"optimizer.name={name}",
            f"optimizer.{'beta2' if name == 'adam' else 'decay'}=0.9",
        ]
        with trainer_for(*CARTPOLE, *overrides) as trainer:
            optimizer, subnormals = trainer.learner.groups.optimizers["network"], 0
            if not zeroing:
                optimizer.zero_negligible_averages = lambda: None
            step_until(trainer, 150)
            trainer.weights.online.head.hidden[0].bias.data[:8] = -1000
            for _ in range(900):
                trainer.learner.update()
                state = torch.cat([averages.flatten() for averages in optimizer.state_dict().values()])
                subnormals += int(((state != 0) & (state.abs() < torch.finfo().tiny)).sum())
            return subnormals, network_of(trainer)

    (subnormals, weights), (plain_subnormals, plain_weights) = train(zeroing=True), train(zeroing=False)
    assert subnormals == 0 < plain_subnormals
    assert same_tensors(weights, plain_weights)


def test_radam_is_pytorchs(either_adam):
    ours, theirs = torch.ones(50), torch.ones(50, requires_grad=True)
    optimizer = RAdam(ours, OptimizerConfig(name="radam", lr=0.1, eps=1e-3, max_grad_norm=None))
    reference = torch.optim.RAdam([theirs], lr=0.1, eps=1e-3)
    for _ in range(30):  # The first five steps are not adaptive.
        theirs.grad = 0.01 * torch.randn(50)
        optimizer.step(theirs.grad.clone())
        reference.step()
        torch.testing.assert_close(ours, theirs.detach())
