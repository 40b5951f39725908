"""The sorted losses against sums over every pair."""

import pytest
import torch
from torch.testing import assert_close

from distrl.maths import Particles, expectile, levels, quantile
from distrl.maths.particles import equally_weighted


def huber(u, kappa):
    return u**2 / 2 if abs(u) <= kappa else kappa * (abs(u) - kappa / 2)


LOSSES = {
    "quantile": (lambda *a: quantile.loss(*a, kappa=0), abs),
    "huber": (lambda *a: quantile.loss(*a, kappa=1), lambda u: huber(u, 1)),
    "narrow huber": (lambda *a: quantile.loss(*a, kappa=0.3), lambda u: huber(u, 0.3)),
    "expectile": (expectile.loss, lambda u: u**2),
    "expectile by sorting": (expectile.loss_by_sorting, lambda u: u**2),
}


def by_loops(predictions, taus, target, penalty):
    losses = []
    for row, values, weights in zip(predictions, *target, strict=True):
        total = 0
        for prediction, tau in zip(row, taus, strict=True):
            for value, weight in zip(values, weights, strict=True):
                u = value - prediction
                total = total + weight * abs(tau - float(u < 0)) * penalty(u)
        losses.append(total)
    return torch.stack(losses)


@pytest.mark.parametrize("name", LOSSES)
def test_values_and_gradients_match_a_triple_loop(name):
    loss, penalty = LOSSES[name]
    predictions = torch.randn(3, 4, 5, dtype=torch.float64, requires_grad=True)  # Batch, actions, statistics.
    target = Particles(2 * torch.randn(3, 4, 7).double(), torch.rand(3, 4, 7).double().softmax(-1))
    taus = levels.midpoints(5)

    fast = loss(predictions, taus, target)
    rows = Particles(*(tensor.flatten(0, 1) for tensor in target))
    slow = by_loops(predictions.flatten(0, 1), taus, rows, penalty).view(3, 4)

    assert_close(fast, slow)
    assert_close(*(torch.autograd.grad(each.sum(), predictions)[0] for each in (fast, slow)))


@pytest.mark.parametrize("name", LOSSES)
def test_float32_keeps_its_accuracy_at_large_returns(name):
    loss, _ = LOSSES[name]
    predictions, values = 100 + torch.randn(8, 200), 100 + torch.randn(8, 200)
    results = []
    for dtype in (torch.float32, torch.float64):
        point = predictions.to(dtype).requires_grad_()
        value = loss(point, levels.midpoints(200).to(dtype), equally_weighted(values.to(dtype)))
        results.append((value.double(), torch.autograd.grad(value.sum(), point)[0].double()))
    assert_close(*results, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "count", "expected_loss", "expected_gradient"),
    [
        # Predictions 0, targets −1 and 3. Quantile: Σ_k ((1 − τ) + 3τ)/2, with slope (1 − 2τ)/2.
        ("quantile", 1, 1.0, [0.0]),
        ("quantile", 2, 2.0, [0.25, -0.25]),
        # Huber: Σ_k (0.5(1 − τ) + 2.5τ)/2, with the same slope.
        ("huber", 1, 0.75, [0.0]),
        ("huber", 2, 1.5, [0.25, -0.25]),
        # Expectile: Σ_k ((1 − τ) + 9τ)/2, with slope (1 − τ) − 3τ.
        ("expectile", 1, 2.5, [-1.0]),
        ("expectile", 2, 5.0, [0.0, -2.0]),
    ],
)
def test_sum_over_statistics_and_mean_over_particles(name, count, expected_loss, expected_gradient):
    predictions = torch.zeros(count, requires_grad=True)
    target = equally_weighted(torch.tensor([-1.0, 3.0]))
    loss = LOSSES[name][0](predictions, levels.midpoints(count).float(), target)
    assert loss.item() == pytest.approx(expected_loss)
    assert torch.autograd.grad(loss, predictions)[0].tolist() == pytest.approx(expected_gradient)


@pytest.mark.parametrize(("name", "expected"), [("quantile", 2.303), ("expectile", 2.040)])
def test_the_upper_level_learns_the_upper_tail(name, expected):
    """Exp(1) has 0.9 quantile ln 10, and its 0.9 expectile solves 8·exp(−e) = e − 1."""
    sample = equally_weighted(-(1 - levels.midpoints(2000)).log())
    point = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    for _ in range(200):
        loss = LOSSES[name][0](point, torch.tensor([0.9]).double(), sample)
        point.data -= 0.5 * torch.autograd.grad(loss, point)[0]
    assert point.item() == pytest.approx(expected, abs=0.01)


def test_levels():
    assert levels.midpoints(4).tolist() == [0.125, 0.375, 0.625, 0.875]
    assert_close(levels.evenly_spaced(11, 0.01), torch.linspace(0.01, 0.99, 11, dtype=torch.float64))
    assert levels.evenly_spaced(11, 0.01)[5] == levels.evenly_spaced(1, 0.01)[0] == 0.5
