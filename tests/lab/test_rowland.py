"""The lemmas and theorems of Rowland et al. (2019), on the maths that the agents train with."""

import math
from itertools import pairwise

import pytest
import torch

from distrl.lab.tabular import updates
from distrl.lab.tabular.distributions import quantiles_of, wasserstein
from distrl.lab.tabular.examples import ending_with, random_distributions, random_mdp
from distrl.lab.tabular.mdp import MDP, START, Branch, true_values, uniform_policy
from distrl.lab.tabular.operators import distributional_backup, iterate
from distrl.maths.categorical import project
from distrl.maths.levels import midpoints
from distrl.maths.particles import Particles, equally_weighted

TOLERANCE = 1e-10


def evenly(low, high, count):
    return torch.linspace(low, high, count, dtype=torch.float64)


def random_particles(generator, low=-1.0, high=1.0, count=12):
    values = low + (high - low) * torch.rand(100, count, dtype=torch.float64, generator=generator)
    return Particles(values, random_distributions(values.shape, generator))


def cdrl_statistics(particles, support):
    """E[h(Z)] for each pair of neighbouring atoms, where h falls linearly from 1 to 0 between them."""
    values, weights = particles
    columns = []
    for low, high in pairwise(support):
        h = torch.where(values <= low, 1.0, torch.where(values >= high, 0.0, (high - values) / (high - low)))
        columns.append((weights * h).sum(-1))
    return torch.stack(columns, -1)


def exact_returns(mdp, policy, backups):
    """The returns over this many steps, with no approximation."""
    returns = equally_weighted(torch.zeros(*mdp.shape, 1, dtype=torch.float64))
    for _ in range(backups):
        returns = distributional_backup(mdp, policy, returns)
    return returns


def fork(discount, *branches):
    """One action. The start leads, with no reward, to each (probability, outcomes) branch."""
    start = [Branch(probability, 0, state) for state, (probability, _) in enumerate(branches, 1)]
    return MDP.from_outcomes([[start], *([outcomes] for _, outcomes in branches)], discount)


def true_and_learnt(rule, mdp):
    """The statistics [S, K] of a two-step MDP with one action."""
    policy = uniform_policy(mdp)
    return rule.statistics_of(exact_returns(mdp, policy, 2))[:, 0], iterate(rule, mdp, policy, 2)[:, 0]


def test_lemma_3_2_projection_keeps_cdrl_statistics(generator):
    support = torch.randn(6, dtype=torch.float64, generator=generator).sort().values
    particles = random_particles(generator, -4, 4)
    masses = project(particles, support)
    statistics = cdrl_statistics(particles, support)
    assert (cdrl_statistics(Particles(support, masses), support) - statistics).abs().max() < TOLERANCE
    assert (masses.cumsum(-1)[:, :-1] - statistics).abs().max() < TOLERANCE  # So they fix the masses.


def test_lemma_4_2_moments_are_bellman_closed(generator):
    mdp = random_mdp(4, 2, 0.9, generator)
    policy, powers = random_distributions(mdp.shape, generator), range(5)
    moments = [torch.full(mdp.shape, float(k == 0), dtype=torch.float64) for k in powers]
    for _ in range(4):
        following = [(policy * moment).sum(-1)[mdp.next_state] for moment in moments]
        terms = [
            sum(
                math.comb(k, m) * mdp.reward ** (k - m) * mdp.discount**m * following[m] for m in range(k + 1)
            )
            for k in powers
        ]
        moments = [(mdp.probability * term).sum(-1) for term in terms]
    values, weights = exact_returns(mdp, policy, 4)
    for k in powers:
        assert ((weights * values**k).sum(-1) - moments[k]).abs().max() < TOLERANCE


def test_lemma_4_4_cdrl_statistics_are_not_bellman_closed():
    """An instance of Theorem 4.3: equal statistics at the next state, and unequal ones before it."""
    rule = updates.Categorical(evenly(0, 2, 3))
    narrow, _ = true_and_learnt(rule, fork(0.625, (1, [Branch(1, 1.5, None)])))
    wide, _ = true_and_learnt(rule, fork(0.625, (1, ending_with(evenly(1, 2, 2)))))
    assert (narrow[1] - wide[1]).abs().max() < TOLERANCE
    assert narrow[START].tolist() == pytest.approx([1 / 16, 15 / 16, 0])
    assert wide[START].tolist() == pytest.approx([3 / 16, 11 / 16, 2 / 16])


@pytest.mark.parametrize("count", [2, 5, 10])
def test_lemma_4_4_quantiles_are_not_bellman_closed(count):
    discount, rule = 0.9, updates.Quantiles(midpoints(count))

    def quantiles(rewards):
        mdp = fork(discount, (0.5, ending_with(rewards)), (0.5, ending_with(rewards + 1 / count)))
        return rule.statistics_of(exact_returns(mdp, uniform_policy(mdp), 2))[:, 0]

    # An odd number of points for each quantile puts the uniform distribution's quantiles among them.
    uniform, discrete = quantiles(midpoints(21 * count)), quantiles(midpoints(count))
    assert (uniform[1:] - discrete[1:]).abs().max() < TOLERANCE
    assert uniform[START, 0] == pytest.approx(discount / count, rel=0.03)
    assert discrete[START, 0] == pytest.approx(discount / (2 * count))  # The paper's 3γ/2K is the upper one.


def test_lemma_b1_cramer_projection_in_wasserstein(generator):
    rule = updates.Categorical(evenly(-1, 1, 6))

    def projected(particles):
        return rule.impute(rule.statistics_of(particles))

    first, second = random_particles(generator, -2, 2), random_particles(generator, -2, 2)
    assert (wasserstein(projected(first), projected(second)) <= wasserstein(first, second) + TOLERANCE).all()
    inside, bound = random_particles(generator, count=2), 2 / (2 * 5)
    assert wasserstein(projected(inside), inside).max() <= bound
    midway = equally_weighted(torch.zeros(1, dtype=torch.float64))
    assert wasserstein(projected(midway), midway) == pytest.approx(bound)


@pytest.mark.parametrize("count", [4, 32])
def test_lemma_b2_quantile_projection_in_wasserstein(generator, count):
    def projected(particles):
        return equally_weighted(quantiles_of(particles, midpoints(count)))

    first, second, width = random_particles(generator), random_particles(generator), 2
    assert wasserstein(projected(first), first).max() <= width / count
    slack = wasserstein(projected(first), projected(second)) - wasserstein(first, second)
    assert slack.max() <= 2 * width / count


def long_run(generator):
    """An MDP with γ = 0.5, its policy, and returns that are within `shortfall` of the true ones."""
    mdp, backups = random_mdp(4, 1, 0.5, generator), 9
    return mdp, uniform_policy(mdp), exact_returns(mdp, uniform_policy(mdp), backups), 2 * 0.5**backups


@pytest.mark.parametrize("atoms", [5, 21])
def test_theorem_4_6_cdrl_is_approximately_closed(generator, atoms):
    mdp, policy, returns, shortfall = long_run(generator)
    rule = updates.Categorical(evenly(-2, 2, atoms))
    learnt = cdrl_statistics(rule.impute(iterate(rule, mdp, policy, 50)), rule.support)
    error = (learnt - cdrl_statistics(returns, rule.support)).abs().mean(-1).max()
    assert error + shortfall / 4 <= 0.5 / (2 * (1 - 0.5) * (atoms - 1))


@pytest.mark.parametrize("count", [64, 256])
def test_theorem_4_7_qdrl_is_approximately_closed(generator, count):
    mdp, policy, returns, shortfall = long_run(generator)
    rule = updates.Quantiles(midpoints(count))
    error = (iterate(rule, mdp, policy, 50) - rule.statistics_of(returns)).abs().mean(-1).max()
    assert error + shortfall <= 2 * (5 - 2 * 0.5) / ((1 - 0.5) ** 2 * count)


def error_in_the_mean(rule, generator):
    mdp = random_mdp(4, 2, 0.5, generator)
    policy = random_distributions(mdp.shape, generator)
    return (rule.mean(iterate(rule, mdp, policy, 40)) - true_values(mdp, policy)).abs().max()


def test_lemma_4_8_cdrl_learns_the_mean_if_its_support_holds_every_return(generator):
    assert error_in_the_mean(updates.Categorical(evenly(-2, 2, 4)), generator) < TOLERANCE
    assert error_in_the_mean(updates.Categorical(evenly(-0.3, 0.3, 4)), generator) > 0.01


@pytest.mark.parametrize("count", [1, 3, 50])
def test_lemma_4_8_qdrl_prefers_the_worse_action(count):
    rare = 1 / (4 * count)
    actions = [[Branch(1 - rare, 0, None), Branch(rare, 1, None)], [Branch(1, rare / 2, None)]]
    mdp, rule = MDP.from_outcomes([actions], 1), updates.Quantiles(midpoints(count))
    assert true_values(mdp, uniform_policy(mdp))[START].tolist() == pytest.approx([rare, rare / 2])
    assert rule.mean(iterate(rule, mdp, uniform_policy(mdp), 1))[START].tolist() == pytest.approx(
        [0, rare / 2]
    )


@pytest.mark.parametrize("count", [3, 11])
def test_edrl_in_closed_form_learns_the_mean(generator, count):
    assert error_in_the_mean(updates.ClosedFormExpectiles(midpoints(count)), generator) < TOLERANCE


def test_edrl_with_scipy_is_nearer_the_mean_than_naive(generator, record_property):
    same = generator.clone_state()
    error = error_in_the_mean(updates.ScipyExpectiles(midpoints(11)), generator)
    record_property("scipy_error_in_the_mean", float(error))
    assert error < error_in_the_mean(updates.NaiveExpectiles(midpoints(11)), same) / 2


@pytest.mark.parametrize("depth", [4, 6, 9])
def test_lemma_c1_one_cdrl_statistic_stays_wrong_however_many_atoms(depth):
    m, spacing = 2, 2.0**-depth
    rule, discount = updates.Categorical(evenly(0, 1, 2**depth + 1)), 2**m / (2**m + 1)
    reward = 1 / 2 + 2.0 ** -(m + 1) + 1.5 * spacing
    true, learnt = true_and_learnt(rule, fork(discount, (1, [Branch(1, reward, None)])))
    up_to_half = slice(2 ** (depth - 1) + 1)
    assert true[START, up_to_half].sum() == pytest.approx(0, abs=TOLERANCE)
    assert learnt[START, up_to_half].sum() == pytest.approx(1 / (2 * (2**m + 1)))


@pytest.mark.parametrize("count", [3, 11, 101])
def test_lemma_c2_one_quantile_stays_wrong_however_many_quantiles(count):
    discount, epsilon = 0.9, 1e-4
    rare = 1 / (2 * count) - epsilon
    up, down = ([Branch(rare, 0, None), Branch(1 - rare, reward, None)] for reward in (1, -1))
    mdp = fork(discount, (0.5 - epsilon, up), (0.5 + epsilon, down))
    true, learnt = true_and_learnt(updates.Quantiles(midpoints(count)), mdp)
    assert true[START, count // 2] == 0
    assert learnt[START, count // 2] == pytest.approx(-discount)
