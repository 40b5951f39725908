"""The propositions of Lyle et al. (2019), on the maths that the agents train with."""

import math

import pytest
import torch

from distrl.lab.tabular.couplings import Coupling
from distrl.lab.tabular.examples import random_distributions, random_mdp
from distrl.lab.tabular.updates import Categorical, CdfGradient, PmfGradient, descend, masses_of
from distrl.maths.categorical import project
from distrl.maths.particles import Particles, mean

TOLERANCE = 1e-10
PROJECTED = [
    Coupling.projected_operator,
    Coupling.optimality_operator,
    Coupling.projected_mixture,
    Coupling.cdf_gradient,
    Coupling.linear_cdf,
]


def tensor(*values):
    return torch.tensor(values, dtype=torch.float64)


def gaps(rule, generator, bound=5.0, atoms=9):
    """With γ = 0.8 and rewards in ±1, every return lies within ±5."""
    mdp = random_mdp(4, 2, 0.8, generator)
    support = torch.linspace(-bound, bound, atoms, dtype=torch.float64)
    found = list(rule(Coupling(mdp, random_distributions(mdp.shape, generator), support, 60, 0.3, generator)))
    assert len(found) >= 4
    return found


def test_proposition_1_projection_keeps_the_mean(generator):
    support = torch.randn(7, dtype=torch.float64, generator=generator).sort().values
    share = torch.rand(50, 20, dtype=torch.float64, generator=generator)
    particles = Particles(support[0].lerp(support[-1], share), random_distributions((50, 20), generator))
    assert (project(particles, support) @ support - mean(particles)).abs().max() < TOLERANCE


def test_proposition_2_exact_operator(generator):
    assert max(gaps(Coupling.exact_operator, generator)) < TOLERANCE


def test_proposition_3_projected_operator(generator):
    assert max(gaps(Coupling.projected_operator, generator)) < TOLERANCE


def test_corollary_1_optimality_operator(generator):
    assert max(gaps(Coupling.optimality_operator, generator)) < TOLERANCE


def test_proposition_4_exact_mixture(generator):
    assert max(gaps(Coupling.exact_mixture, generator)) < TOLERANCE


def test_proposition_5_projected_mixture(generator):
    assert max(gaps(Coupling.projected_mixture, generator)) < TOLERANCE


def test_proposition_6_cdf_gradient_with_atoms_not_one_apart(generator):
    assert max(gaps(Coupling.cdf_gradient, generator, atoms=5)) < TOLERANCE


def test_proposition_8_linear_cdf(generator):
    assert max(gaps(Coupling.linear_cdf, generator, atoms=11)) < TOLERANCE


@pytest.mark.parametrize("rule", PROJECTED)
def test_equivalence_needs_a_support_that_holds_every_target(rule):
    assert max(gaps(rule, torch.Generator().manual_seed(0), bound=0.5)) > 0.01


@pytest.mark.parametrize("step_size", [0.01, 0.3, 1.0])
def test_proposition_7_counterexample(step_size):
    support, masses = tensor(0, 1, 2), tensor(1, 1, 1) / 3
    target = Particles(support, tensor(0.5, 0, 0.5))  # Its mean is 1 too, so SARSA would not move.
    assert CdfGradient(support).update(masses, target, step_size) @ support == pytest.approx(1, abs=TOLERANCE)

    updated = PmfGradient(support).update(masses, target, step_size)
    # Our step is the paper's α′ = α / 2c, over the largest curvature ‖C‖².
    papers_step = step_size / 2 / torch.linalg.matrix_norm(torch.ones(3, 3).double().tril(), 2) ** 2
    torch.testing.assert_close(updated, masses - papers_step * tensor(0, 1 / 3, 0))
    assert updated @ support == pytest.approx(1 - papers_step / 3)


def test_proposition_9_counterexample():
    rule, features = Categorical(tensor(-1, 0, 1)), tensor(1, 2)
    weights, target = tensor(-math.log(2), math.log(2) / 2), Particles(tensor(0), tensor(1))

    def masses(weights):
        return masses_of(torch.cat([(weights * features).sigmoid(), tensor(1)]))

    assert rule.mean(masses(weights)) == pytest.approx(0, abs=TOLERANCE)  # No TD error: Q stays at 0.
    updated = descend(lambda weights: rule.cramer_loss(masses(weights), target), weights, 1.0)
    torch.testing.assert_close(updated - weights, tensor(-2 / 27, 4 / 27))
    assert rule.mean(masses(updated)) == pytest.approx(-0.046, abs=0.001)


@pytest.mark.parametrize("rule", [Coupling.pmf_gradient, Coupling.softmax])
def test_propositions_7_and_9_on_random_mdps(rule, generator):
    assert max(gaps(rule, generator)) > 0.01
