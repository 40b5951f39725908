"""The lab's problems, truths and learners, each against an independent answer."""

import pytest
import torch
from scipy import stats

from distrl.lab.experiments.keys import EpisodeSettings
from distrl.lab.experiments.lyle.q_learning import q_learning
from distrl.lab.tabular import examples, updates
from distrl.lab.tabular.distributions import huber_quantiles_of, quantiles_of, wasserstein
from distrl.lab.tabular.mdp import (
    MDP,
    START,
    Branch,
    Experience,
    expected_backup,
    greedy_policy,
    sampled_returns,
    trajectories,
    true_values,
    uniform_policy,
)
from distrl.lab.tabular.operators import bootstrap, iterate
from distrl.lab.tabular.sampled import sarsa, update_tables
from distrl.maths import quantile
from distrl.maths.levels import midpoints
from distrl.maths.particles import Particles, equally_weighted

TRUE_CHAIN_EXPECTILES = [-1.91, -1.04, -0.64, -0.34, -0.11, 0.11, 0.32, 0.54, 0.77]  # 200,000 rollouts.
SUPPORT = torch.linspace(-1, 1, 5, dtype=torch.float64)


def random_particles(generator, count=9):
    values = 2 * torch.randn(count, dtype=torch.float64, generator=generator)
    return Particles(values, examples.random_distributions((count,), generator))


def test_the_15_chain_has_its_known_value_and_expectiles():
    chain = examples.n_chain(15)
    policy = examples.forward_policy(chain)
    values = true_values(chain, policy)
    assert values[START, 0] == pytest.approx(-0.10829, abs=1e-5)
    assert torch.equal(greedy_policy(values), policy)
    returns = sampled_returns(chain, policy, 10_000, torch.Generator().manual_seed(0))[START]
    expectiles = updates.NaiveExpectiles(midpoints(9)).statistics_of(equally_weighted(returns))
    assert expectiles.tolist() == pytest.approx(TRUE_CHAIN_EXPECTILES, abs=0.06)


@pytest.mark.parametrize(("reward", "variance"), [("uniform", 1 / 3), ("gaussian", 1)])
def test_random_goal_rewards(reward, variance):
    chain = examples.n_chain(2, reward)
    first = torch.zeros(20_000, dtype=torch.long)
    rewards, discounts, _ = chain.step(first, first, torch.Generator().manual_seed(0))
    assert (discounts == 0).double().mean() == pytest.approx(0.95, abs=0.01)
    assert rewards[discounts == 0].mean() == pytest.approx(0, abs=0.03)
    assert rewards[discounts == 0].var() == pytest.approx(variance, rel=0.03)


def test_naive_expectiles_collapse_on_the_chain_and_imputed_ones_do_not():
    chain = examples.n_chain(15)
    naive, imputed = (
        iterate(rule(midpoints(9)), chain, examples.forward_policy(chain), 300)[START, 0].tolist()
        for rule in (updates.NaiveExpectiles, updates.ClosedFormExpectiles)
    )
    collapsed = [-1.845, -1.618, -1.512, -1.444, -1.390, -1.343, -1.296, -1.244, -1.163]
    assert naive == pytest.approx(collapsed, abs=0.002)
    assert (torch.tensor(imputed) - torch.tensor(TRUE_CHAIN_EXPECTILES)).abs().mean() < 0.1


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("CDRL", [0.632, 0.730]),
        ("QDRL", [0.889, 0.961]),
        ("EDRL (SciPy)", [1, 0.85]),
        ("EDRL (closed form)", [1, 0.85]),
    ],
)
def test_five_state_values(method, expected):
    mdp, rule = examples.five_state(), updates.compared(torch.tensor([0, 0.5, 1]).double())[method]
    assert rule.mean(iterate(rule, mdp, uniform_policy(mdp), 2))[START].tolist() == pytest.approx(
        expected, abs=0.001
    )


@pytest.mark.parametrize(
    ("mdp", "steps"), [(examples.gridworld(12, 0.9), 22), (examples.three_state(0.9), 2)]
)
def test_shortest_path_to_the_goal(mdp, steps):
    values = torch.zeros(mdp.shape, dtype=torch.float64)
    for _ in range(30):
        values = expected_backup(mdp, greedy_policy(values), values)
    assert values[START].max() == pytest.approx(0.9 ** (steps - 1))


def test_sampled_returns_have_the_true_values(generator):
    mdp = examples.random_mdp(3, 3, 0.5, generator)
    policy = examples.random_distributions(mdp.shape, generator)
    values = true_values(mdp, policy)
    torch.testing.assert_close(expected_backup(mdp, policy, values), values)
    returns = sampled_returns(mdp, policy, 5_000, generator)
    torch.testing.assert_close(returns.mean(-1), (policy * values).sum(-1), atol=0.04, rtol=0)


def test_wasserstein_agrees_with_scipy(generator):
    first, second = random_particles(generator), random_particles(generator, 4)
    expected = stats.wasserstein_distance(first.values, second.values, first.weights, second.weights)
    assert wasserstein(first, second) == pytest.approx(expected)


@pytest.mark.parametrize("kappa", [0, 1])
def test_exact_quantiles_minimise_the_agents_loss(generator, kappa):
    particles, taus = random_particles(generator), midpoints(5)
    best = huber_quantiles_of(particles, taus, kappa) if kappa else quantiles_of(particles, taus)
    least = quantile.loss(best, taus, particles, kappa)
    for nudge in 1e-3 * torch.cat([torch.eye(5), -torch.eye(5)]):
        assert quantile.loss(best + nudge, taus, particles, kappa) > least


def test_huber_imputation_nearly_recovers_the_statistics_and_naive_does_not():
    taus = midpoints(5)
    imputing, naive = updates.ImputedHuberQuantiles(taus, 1.0), updates.Quantiles(taus, 1.0)
    statistics = naive.statistics_of(equally_weighted(torch.special.ndtri(midpoints(200))))
    assert (imputing.statistics_of(imputing.impute(statistics)) - statistics).abs().max() < 0.05
    assert (naive.statistics_of(naive.impute(statistics)) - statistics).abs().max() > 0.1


@pytest.mark.parametrize(
    "rule",
    [
        updates.Expected(),
        updates.Categorical(SUPPORT),
        updates.Quantiles(midpoints(3)),
        updates.NaiveExpectiles(midpoints(3)),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_sampled_updates_settle_on_the_exact_statistics(rule):
    mdp = MDP.from_outcomes([[examples.ending_with(midpoints(50))]], 1)
    experience = trajectories(mdp, uniform_policy(mdp), 30, 200, torch.Generator().manual_seed(0))
    learnt = sarsa(rule, experience, 0.05)[:, -50:].mean((0, 1))
    torch.testing.assert_close(
        learnt, iterate(rule, mdp, uniform_policy(mdp), 1)[START, 0], atol=0.03, rtol=0
    )


def test_learning_in_batches_equals_learning_one_at_a_time(generator):
    mdp, rule = examples.random_mdp(6, 2, 0.9, generator), updates.Expected()
    experience = trajectories(mdp, uniform_policy(mdp), 2, 150, generator)
    tables = rule.zero_table(2, *mdp.shape)
    one_at_a_time = [
        update_tables(rule, tables, torch.arange(2), Experience(*step), 0.3)
        for step in zip(*(column.T for column in experience), strict=True)
    ]
    assert torch.equal(sarsa(rule, experience, 0.3), torch.stack(one_at_a_time, 1))


def test_an_episodes_end_has_mass_one_whatever_follows_it():
    improper = Particles(SUPPORT.expand(2, -1), torch.full((2, 5), 0.1, dtype=torch.float64))
    target = bootstrap(improper, torch.ones(2), torch.tensor([0, 0.9]))
    assert target.weights.sum(-1).tolist() == pytest.approx([1, 0.5])


def test_cdf_updates_play_exactly_as_q_learning_and_pmf_updates_do_not():
    mdp, settings = (
        examples.gridworld(5, 0.9),
        EpisodeSettings(episodes=30, seeds=8, epsilon=0.3, step_size=0.5),
    )
    expected, cdf, pmf = (
        q_learning(rule, mdp, settings).episode_steps
        for rule in (updates.Expected(), updates.CdfGradient(SUPPORT), updates.PmfGradient(SUPPORT))
    )
    assert cdf == expected != pmf
    assert sum(run[-1] for run in expected) < sum(run[0] for run in expected) / 2


def test_an_endless_episode_is_cut():
    mdp = MDP.from_outcomes([[[Branch(1, 0, START)]]], 0.9)
    played = q_learning(updates.Expected(), mdp, EpisodeSettings(episodes=4, seeds=1, max_episode_steps=7))
    assert played.episode_steps == [[7] * 4]
