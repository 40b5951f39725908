import numpy as np
import pytest
import torch
from scipy.optimize import brentq, isotonic_regression
from torch.testing import assert_close

from distrl.maths import expectile, levels, particles

TAUS = levels.evenly_spaced(11, 0.01)
NORMAL = torch.special.ndtri(levels.midpoints(4000))
SAMPLES = {
    "normal": NORMAL,
    "two modes": torch.cat([0.3 * NORMAL - 2, 0.3 * NORMAL + 2]),
    "log-normal": NORMAL.exp(),
    "a rare reward": (torch.arange(100) == 0).double(),
}


def expectiles_by_root_finding(values, weights):
    def condition(point, tau):
        return np.sum(weights * np.where(values > point, tau, 1 - tau) * (values - point))

    found = [brentq(condition, values.min() - 1, values.max() + 1, args=(tau,)) for tau in TAUS.tolist()]
    return torch.tensor(found, dtype=torch.float64)


def impute_step_by_step(expectiles):
    centre, taus = expectiles[5], np.delete(TAUS.numpy(), 5)
    x = np.r_[
        np.sort(np.minimum(expectiles[:5] - centre, 0)), np.sort(np.maximum(expectiles[6:] - centre, 0))
    ]
    integral = taus * x / (2 * taus - 1)
    widths = np.diff(x) + 1e-12
    cdf = isotonic_regression(np.clip(np.diff(integral) / widths, 0, 1), weights=widths).x.clip(0.001, 0.999)
    weights = np.diff(np.r_[0, cdf, 1])
    values = np.r_[x[0] - integral[0] / cdf[0], x[1:-1], x[-1] + (integral[-1] - x[-1]) / (1 - cdf[-1])]
    return values - values @ weights + centre, weights


@pytest.mark.parametrize("name", SAMPLES)
def test_real_expectiles_are_matched_exactly(name):
    sample = particles.equally_weighted(SAMPLES[name])
    expectiles = expectiles_by_root_finding(*(tensor.numpy() for tensor in sample))
    assert_close(expectile.expectiles_of(sample, TAUS), expectiles)

    imputed = expectile.impute(expectiles, TAUS)

    assert_close(expectiles_by_root_finding(*(tensor.numpy() for tensor in imputed)), expectiles)
    assert expectile.residual(expectiles, TAUS, imputed).abs().max() < 1e-9


@pytest.mark.parametrize("noise", [0.01, 0.2, 5.0])
def test_noisy_outputs_match_the_steps_done_one_by_one(noise):
    clean = expectile.expectiles_of(particles.equally_weighted(NORMAL), TAUS)
    rows = clean + noise * torch.randn(100, 11).double()
    for row, *imputed in zip(rows, *expectile.impute(rows, TAUS), strict=True):
        assert_close(
            [tensor.numpy() for tensor in imputed], impute_step_by_step(row.numpy()), atol=1e-7, rtol=0
        )


@pytest.mark.parametrize("count", [1, 3, 11, 51])
def test_any_input_gives_a_distribution_with_the_middle_expectile_as_mean(count):
    rows = torch.cat([torch.randn(50, count), torch.full((1, count), 3.0), 1e4 * torch.randn(9, count)])
    rows = rows.double().view(6, 10, count)
    imputed = expectile.impute(rows, levels.midpoints(count))
    assert (imputed.weights >= 0).all()
    assert_close(imputed.weights.sum(-1), torch.ones(6, 10).double())
    assert_close(particles.mean(imputed), rows[..., count // 2])


@pytest.mark.parametrize("offset", [-0.001, 0.001])
def test_one_expectile_beside_the_mean_does_not_spoil_the_rest(offset):
    clean = expectile.expectiles_of(particles.equally_weighted(NORMAL), TAUS)
    moved = clean.clone()
    moved[4] = clean[5] + offset
    assert (expectile.expectiles_of(expectile.impute(moved, TAUS), TAUS) - clean).abs().max() < 0.07


def test_an_even_count_is_refused():
    with pytest.raises(ValueError, match="odd"):
        expectile.impute(torch.zeros(4), levels.midpoints(4))
