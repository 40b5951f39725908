import math

import pytest
import torch
from torch.testing import assert_close

from distrl.maths import Particles, categorical

SUPPORT = torch.linspace(-10, 10, 51, dtype=torch.float64)


def project_by_loop(values, weights):
    """Algorithm 1 of Bellemare et al. 2017, with the case of a value exactly on an atom put right."""
    masses = torch.zeros_like(SUPPORT)
    for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
        position = (min(max(value, -10), 10) + 10) / 0.4
        lower = min(math.floor(position), 49)
        masses[lower] += weight * (lower + 1 - position)
        masses[lower + 1] += weight * (position - lower)
    return masses


def test_projection_matches_a_loop():
    values, weights = 8 * torch.randn(3, 4, 7).double(), torch.rand(3, 4, 7).double().softmax(-1)
    expected = torch.stack(list(map(project_by_loop, values.flatten(0, 1), weights.flatten(0, 1))))
    assert_close(categorical.project(Particles(values, weights), SUPPORT), expected.view(3, 4, 51))


def test_a_target_on_an_atom_keeps_its_mass_and_mean():
    masses = categorical.project(Particles(SUPPORT[:, None], torch.ones(51, 1).double()), SUPPORT)
    assert_close(masses, torch.eye(51).double())


def test_targets_beyond_both_ends_land_on_the_ends():
    masses = categorical.project(Particles(torch.tensor([-99.0, 99.0]), torch.tensor([0.25, 0.75])), SUPPORT)
    assert masses.tolist() == [0.25, *[0] * 49, 0.75]


def test_an_uneven_support_keeps_the_mean():
    masses = categorical.project(Particles(torch.tensor([2.0]), torch.ones(1)), torch.tensor([0.0, 1.0, 5.0]))
    assert masses.tolist() == [0, 0.75, 0.25]


def test_losses_by_hand():
    target = torch.tensor([0.0, 0.25, 0.75])
    logits = torch.tensor([0.25, 0.25, 0.5]).log() + 3
    assert categorical.cross_entropy(logits, target).item() == pytest.approx(1.25 * math.log(2))
    # The CDFs differ by 0.5, 0.75 and 0, on atoms 2 apart.
    cramer = categorical.squared_cramer(torch.tensor([0.5, 0.5, 0.0]), target, torch.tensor([0.0, 2.0, 4.0]))
    assert cramer.item() == 2 * (0.25 + 0.5625)


def test_projection_broadcasts_its_particles_and_keeps_its_precision_under_autocast():
    values, weights, support = torch.randn(4, 1), torch.rand(4, 7), torch.linspace(-3, 3, 9)
    expected = categorical.project(Particles(values, weights.sum(1, keepdim=True)), support)
    with torch.autocast("cpu"):
        torch.testing.assert_close(categorical.project(Particles(values, weights), support), expected)
